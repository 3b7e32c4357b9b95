import { Option } from 'commander';
import { projectOf, STATUS_FILTERS, type StatusFilter } from '../../jobs/index.ts';
import { type AddCommand, examples, type JsonOption, wholeNumber } from '../command.ts';
import { cliCaller, jobs } from '../jobs.ts';
import { print, printJson } from '../output.ts';

async function list(options: JsonOption & { status?: StatusFilter; limit: number; all?: boolean }): Promise<void> {
  const { listLine } = await import('../../replies/headline.ts');
  const { jobJson } = await import('../job-output.ts');
  const records = await jobs.list(cliCaller(), {
    ...options,
    project: options.all ? undefined : projectOf(cliCaller()),
  });
  if (options.json) printJson(records.map(jobJson));
  else if (process.stdout.isTTY && records.length > 0) {
    const { tableLines, treeOf } = await import('../job-table.ts');
    process.stdout.write(`${tableLines(treeOf(records), process.stdout.columns || 80).join('\n')}\n`);
  } else print(records.map(listLine).join('\n') || `No jobs${options.all ? '' : ' here; --all shows every project'}.`);
}

export const addJobs: AddCommand = (program) => {
  program
    .command('jobs')
    .description("list this project's jobs, latest first")
    .addOption(new Option('--status <status>', 'default: all').choices(STATUS_FILTERS))
    .option('--limit <count>', 'at most this many', wholeNumber, 20)
    .option('--all', 'of every project')
    .option('--json', 'print JSON')
    .addHelpText('after', examples('jobs', 'jobs --status failed --all'))
    .action(list);
};
