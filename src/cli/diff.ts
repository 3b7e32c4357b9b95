import { type AddCommand, examples } from './command.ts';
import { print } from './output.ts';

async function diff(id: string): Promise<void> {
  const patch = await (await import('../jobs/kept.ts')).diffJob(id);
  if (process.stdout.isTTY) print(patch.toString().trimEnd() || `${id} changed nothing.`);
  else process.stdout.write(patch);
}

export const addDiff: AddCommand = (program) => {
  program
    .command('diff')
    .description('print what a job wrote, landed or not, as a patch')
    .argument('<job>')
    .addHelpText('after', examples('diff job_k3f9x2ab', 'diff job_k3f9x2ab > work.patch'))
    .action(diff);
};
