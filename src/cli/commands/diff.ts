import { type AddCommand, examples, JOB_HELP } from '../command.ts';
import { cliCaller, jobs } from '../jobs.ts';
import { paint } from '../output.ts';
import { patchLines, patchStyle } from '../patch.ts';

async function diff(name: string): Promise<void> {
  const record = await jobs.check(name, cliCaller());
  const patch = await jobs.diff(record.id, cliCaller());
  if (!process.stdout.isTTY) return void process.stdout.write(patch);
  const lines = patchLines(record, patch);
  process.stdout.write(`${lines.map((line) => paint(patchStyle(line), line)).join('\n')}\n`);
}

export const addDiff: AddCommand = (program) => {
  program
    .command('diff')
    .description('print what a job has written as a patch, landed or not, also while it runs')
    .argument('<job>', JOB_HELP)
    .addHelpText('after', examples('diff last', 'diff k3f9 > work.patch'))
    .action(diff);
};
