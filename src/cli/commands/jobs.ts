import { Option } from 'commander';
import { listJobs, STATUS_FILTERS, type StatusFilter } from '../../jobs/store/list.ts';
import { type AddCommand, examples, type JsonOption, wholeNumber } from '../command.ts';
import { print, printJson } from '../output.ts';

async function jobs(options: JsonOption & { status?: StatusFilter; limit: number; all?: boolean }): Promise<void> {
  const { projectOf } = await import('../../jobs/plan/paths.ts');
  const { listLine } = await import('../../replies/headline.ts');
  const { cliCaller, jobJson } = await import('../job-output.ts');
  const records = await listJobs({ ...options, project: options.all ? undefined : projectOf(cliCaller()) });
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
    .action(jobs);
};
