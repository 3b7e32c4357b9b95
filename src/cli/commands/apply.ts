import { type AddCommand, examples } from '../command.ts';

export const addApply: AddCommand = (program) => {
  program
    .command('apply')
    .description('land the work of a job that did not land, merged with later edits')
    .argument('<job>')
    .option('--json', 'print JSON')
    .addHelpText('after', examples('apply job_k3f9x2ab'))
    .action(async (id, options) => (await import('../move-work.ts')).moveWork('apply', id, options));
};
