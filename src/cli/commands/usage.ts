import { sumUsage, type UsageRow, type WorkerRow } from '../../jobs/index.ts';
import { cost, shortCount, whoWorks } from '../../replies/headline.ts';
import { oneLine, spelledOut } from '../../system/text.ts';
import { type AddCommand, examples, type JsonOption } from '../command.ts';
import { jobs } from '../jobs.ts';
import { print, printJson, withTilde } from '../output.ts';

const count = (tokens?: number): string => (tokens === undefined ? '-' : shortCount(tokens));

const share = (part: number, whole: number): string => (whole > 0 ? `${part}/${whole}` : '-');

function dayTable(rows: UsageRow[]): string[][] {
  const runs = rows.reduce((sum, row) => sum + row.runs, 0);
  return [
    ['day', 'agent', 'runs', 'in', 'out', 'cost', 'project'],
    ...[...rows, { ...sumUsage(rows), day: 'total', agent: '', project: '', runs }].map((row) => [
      row.day,
      row.agent,
      String(row.runs),
      count(row.inputTokens),
      count(row.outputTokens),
      cost(row) || '-',
      spelledOut(withTilde(row.project)),
    ]),
  ];
}

const workerTable = (rows: WorkerRow[]): string[][] => [
  ['worker', 'jobs', 'first try', 'undone', 'tokens/landed', 'cost'],
  ...rows.map((row) => [
    oneLine(whoWorks(row), 60),
    String(row.jobs),
    share(row.passedFirstTime, row.verified),
    share(row.undone, row.landed),
    count(row.tokensPerLanded),
    cost(row) || '-',
  ]),
];

async function usage({ json, workers: onlyWorkers }: JsonOption & { workers?: boolean }): Promise<void> {
  const { days, workers } = await jobs.usage();
  if (json) return printJson(onlyWorkers ? workers : days);
  if (days.length === 0) return print('No jobs yet.');
  const { aligned } = await import('../columns.ts');
  if (!onlyWorkers) print(`${aligned(dayTable(days), (column) => column >= 2 && column <= 5)}\n`);
  print(aligned(workerTable(workers), (column) => column >= 1));
}

const COLUMNS = `
For each worker:
  first try      the jobs that passed verify at once, of those with a verify
  undone         the jobs that were taken back, of those that landed
  tokens/landed  the tokens of all its writing jobs, for each that landed`;

export const addUsage: AddCommand = (program) => {
  program
    .command('usage')
    .description('tokens and cost by day and project, and how well each worker does')
    .option('--workers', 'only the workers; with --json, the workers instead of the days')
    .option('--json', 'print JSON')
    .addHelpText('after', COLUMNS)
    .addHelpText('after', examples('usage', 'usage --json', 'usage --workers --json'))
    .action(usage);
};
