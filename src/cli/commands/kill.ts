import { type AddCommand, examples, JOB_HELP, type JsonOption } from '../command.ts';
import { cliCaller, jobs } from '../jobs.ts';
import { print, printJson } from '../output.ts';

async function kill(id: string, { json }: JsonOption): Promise<void> {
  const { headline } = await import('../../replies/headline.ts');
  const { jobJson } = await import('../job-output.ts');
  const record = await jobs.kill(id, cliCaller());
  if (json) printJson(jobJson(record));
  else print(headline(record));
}

export const addKill: AddCommand = (program) => {
  program
    .command('kill')
    .description('stop a job and all that it started')
    .argument('<job>', JOB_HELP)
    .option('--json', 'print JSON')
    .addHelpText('after', examples('kill last'))
    .action(kill);
};
