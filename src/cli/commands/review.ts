import { type AddCommand, examples, type JsonOption } from '../command.ts';
import { cliCaller, jobs } from '../jobs.ts';

type ReviewOptions = JsonOption & { agent?: string[]; agents?: string[] } & Record<string, unknown>;

async function review({ json, agent = [], agents = [], ...flags }: ReviewOptions): Promise<void> {
  const { printWhenEnded, startInBackground } = await import('../waiting.ts');
  const { parseArguments } = await import('../../mcp/arguments.ts');
  const { reviewInput } = await import('../../mcp/tools/review.ts');

  const names = [...agent, ...agents].flatMap((name) => name.split(',')).filter(Boolean);
  const { background, ...request } = parseArguments(reviewInput, { ...flags, agents: names });
  if (background) return startInBackground('review', request, { json });
  await printWhenEnded(await jobs.review(request, cliCaller()), { json });
}

const EXIT_CODES = `
Exit codes: 0 nothing was reproduced; 1 a finding was reproduced, or the review failed;
2 refused, as when nothing has changed; 3 a report was unreadable, or no sandbox could run a proof.`;

export const addReview: AddCommand = (program) => {
  const command = program.command('review');
  command
    .description('have agents review your changes, and run their proofs')
    .option('--diff <ref>', "a ref, A..B, A...B, staged or a job's id (default: this branch's changes)")
    .option('--files <paths...>', 'review these files, such as a plan')
    .option('--focus <text>', 'what to look at most')
    .option('--agents <names...>', 'agents or profiles (default: every vendor that is ready)')
    .addOption(command.createOption('--agent <names...>').hideHelp())
    .option('--working-directory <path>', 'review only the changes under this folder')
    .option('--background', 'print the job id and return at once')
    .option('--json', 'print JSON')
    .addHelpText('after', EXIT_CODES)
    .addHelpText(
      'after',
      examples('review', 'review --diff staged --agents codex gemini', 'review --files PLAN.md --focus "data loss"'),
    )
    .action(review);
};
