import { type AddCommand, examples, type JsonOption } from '../command.ts';
import { jobs } from '../jobs.ts';
import { print, printJson } from '../output.ts';

async function usage({ json }: JsonOption): Promise<void> {
  const { cost, shortCount } = await import('../../replies/headline.ts');
  const { toWidth, widest } = await import('../columns.ts');
  const rows = await jobs.usage();
  if (json) return printJson(rows);
  if (rows.length === 0) return print('No jobs yet.');
  const count = (tokens?: number): string => (tokens === undefined ? '-' : shortCount(tokens));
  const table = [
    ['day', 'agent', 'runs', 'in', 'out', 'cost', 'project'],
    ...rows.map((row) => [
      row.day,
      row.agent,
      String(row.runs),
      count(row.inputTokens),
      count(row.outputTokens),
      cost(row) || '-',
      row.project,
    ]),
  ];
  const widths = table[0]?.map((_, column) => widest(table.map((cells) => cells[column] ?? ''))) ?? [];
  const isFigure = (column: number): boolean => column >= 2 && column <= 5;
  const aligned = (cell: string, column: number): string =>
    toWidth(cell, widths[column] ?? 0, isFigure(column) ? 'right' : 'left');
  print(table.map((cells) => cells.map(aligned).join('  ').trimEnd()).join('\n'));
}

export const addUsage: AddCommand = (program) => {
  program
    .command('usage')
    .description('tokens and cost by day, agent and project, as the agents reported them')
    .option('--json', 'print JSON')
    .addHelpText('after', examples('usage', 'usage --json'))
    .action(usage);
};
