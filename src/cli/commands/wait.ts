import { type AddCommand, examples, wholeNumber } from '../command.ts';

export const addWait: AddCommand = (program) => {
  program
    .command('wait')
    .description('wait for jobs and print their answers')
    .argument('<jobs...>')
    .option('--any', 'return when the first ends')
    .option('--timeout-ms <ms>', 'ends the wait, not the job', wholeNumber)
    .option('--json', 'print JSON')
    .addHelpText('after', examples('wait job_k3f9x2ab', 'wait job_k3f9x2ab job_p0d7c1zz --any'))
    .action(async (ids, options) => (await import('../waiting.ts')).waitAndPrint(ids, options));
};
