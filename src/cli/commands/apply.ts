import { type AddCommand, examples, JOB_HELP } from '../command.ts';

export const addApply: AddCommand = (program) => {
  program
    .command('apply')
    .description('land the work of a job that did not land, merged with later edits')
    .argument('<job>', JOB_HELP)
    .option('--json', 'print JSON')
    .addHelpText('after', examples('apply last'))
    .action(async (id, options) => (await import('../move-work.ts')).moveWork('apply', id, options));
};
