import { type AddCommand, examples, JOB_HELP, type JsonOption } from '../command.ts';
import { cliCaller, jobs } from '../jobs.ts';
import { print, printJson } from '../output.ts';

async function show(id: string, { json }: JsonOption): Promise<void> {
  const { checkReply } = await import('../../replies/job-reply.ts');
  const { formatLog } = await import('../job-log.ts');
  const { printReply, resultJson } = await import('../job-output.ts');
  const record = await jobs.check(id, cliCaller());
  const log = jobs.log(record.id);
  if (json) return printJson({ ...resultJson(record), log });
  await printReply((options) => checkReply({ ...record, lastWords: undefined }, options));
  print(`\n${formatLog(log)}`);
}

export const addShow: AddCommand = (program) => {
  program
    .command('show')
    .description("print a job's status and log: who asked for what, and every step and message")
    .argument('<job>', JOB_HELP)
    .option('--json', 'print JSON')
    .addHelpText('after', examples('show last'))
    .action(show);
};
