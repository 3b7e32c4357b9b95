import { type AddCommand, examples, JOB_HELP } from '../command.ts';

export const addUndo: AddCommand = (program) => {
  program
    .command('undo')
    .description('take back what a job wrote, keeping later edits')
    .argument('<job>', JOB_HELP)
    .option('--json', 'print JSON')
    .addHelpText('after', examples('undo last'))
    .action(async (id, options) => (await import('../move-work.ts')).moveWork('undo', id, options));
};
