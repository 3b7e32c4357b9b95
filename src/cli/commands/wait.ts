import { type AddCommand, examples, JOB_HELP, wholeNumber } from '../command.ts';

export const addWait: AddCommand = (program) => {
  program
    .command('wait')
    .description('wait for jobs and print their answers')
    .argument('<jobs...>', JOB_HELP)
    .option('--any', 'return when the first ends')
    .option('--timeout-ms <ms>', 'ends the wait, not the job', wholeNumber)
    .option('--json', 'print JSON')
    .addHelpText('after', examples('wait last', 'wait k3f9 p0d7 --any'))
    .action(async (ids, options) => (await import('../waiting.ts')).waitAndPrint(ids, options));
};
