import { projectOf } from '../../jobs/index.ts';
import { type AddCommand, examples, wholeNumber } from '../command.ts';
import { cliCaller } from '../jobs.ts';

async function watch({ all, limit }: { all?: boolean; limit: number }): Promise<void> {
  const scope = { project: all ? undefined : projectOf(cliCaller()), limit };
  const isInteractive = process.stdin.isTTY && process.stdout.isTTY && process.env.TERM !== 'dumb';
  if (isInteractive) await (await import('../watch/view.ts')).showLiveView(scope);
  else await (await import('../watch/lines.ts')).printChanges(scope);
}

const KEYS = `
Keys: ↑ ↓ choose, enter answer (or log, while it runs), l log, d diff,
a apply, u undo, m message, x kill, esc back, q quit.
In a pipe it prints a line for each change.`;

export const addWatch: AddCommand = (program) => {
  program
    .command('watch')
    .description("follow this project's jobs live")
    .option('--all', 'of every project')
    .option('--limit <count>', 'the ended jobs to show', wholeNumber, 200)
    .addHelpText('after', KEYS)
    .addHelpText('after', examples('watch', 'watch --all', 'watch | tee jobs.log'))
    .action(watch);
};
