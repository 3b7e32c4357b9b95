import type { LocalWorker } from '../../config/schema.ts';
import { briefing } from '../../sandbox/briefing.ts';
import type { View } from '../../sandbox/view.ts';
import { head } from '../../system/text.ts';
import type { Emit } from '../agent.ts';
import { asSections, projectInstructions } from '../instructions.ts';

const ROLE = `You are a coding worker. Do the task with the tools; nobody will answer questions in your reply.
Paths are relative to the working directory. Read a file before you judge or change it, unless the task shows it.
When you have finished, reply without a tool call: the answer, or briefly what you changed and what is left.`;

/** Small models otherwise answer with the code, or call the function that they were asked to write. */
const WRITING = 'Code in your reply changes nothing. To create or change a file, call write_file with its whole text.';

interface Circumstances {
  view: View;
  worker: LocalWorker;
  hasShell: boolean;
  contextTokens?: number;
}

/** What tasks share comes first, so that the server's prefix cache serves them all. */
export function systemPrompt({ view, worker, hasShell, contextTokens }: Circumstances, emit: Emit): string {
  const whole = asSections(projectInstructions(view.folder, [])).join('\n\n');
  // About a quarter of the context.
  const instructions = head(whole, Math.min(contextTokens ?? 32_768, 65_536));
  if (instructions.length < whole.length) {
    emit({ type: 'note', text: `Only the first ${instructions.length} characters of the project's instructions fit.` });
  }
  return [ROLE, worker.systemPrompt, instructions, briefing(view, hasShell), view.rights.write && WRITING]
    .filter(Boolean)
    .join('\n\n');
}
