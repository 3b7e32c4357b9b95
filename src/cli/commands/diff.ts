import { type AddCommand, examples, JOB_HELP } from '../command.ts';
import { paint } from '../output.ts';

async function diff(id: string): Promise<void> {
  const { patchLines, patchOf, patchStyle } = await import('../patch.ts');
  const patch = await patchOf(id);
  if (!process.stdout.isTTY) return void process.stdout.write(patch);
  const lines = patchLines(id, patch);
  process.stdout.write(`${lines.map((line) => paint(patchStyle(line), line)).join('\n')}\n`);
}

export const addDiff: AddCommand = (program) => {
  program
    .command('diff')
    .description('print what a job wrote, landed or not, as a patch')
    .argument('<job>', JOB_HELP)
    .addHelpText('after', examples('diff last', 'diff k3f9 > work.patch'))
    .action(diff);
};
