import { type AddCommand, examples } from '../command.ts';

export const addUndo: AddCommand = (program) => {
  program
    .command('undo')
    .description('take back what a job wrote, keeping later edits')
    .argument('<job>')
    .option('--json', 'print JSON')
    .addHelpText('after', examples('undo job_k3f9x2ab'))
    .action(async (id, options) => (await import('../move-work.ts')).moveWork('undo', id, options));
};
