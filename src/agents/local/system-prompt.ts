import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { LocalWorker } from '../../config/schema.ts';
import { projectFolders } from '../../system/files.ts';
import { head, someOf } from '../../system/text.ts';
import type { ConversationSetup, Emit } from '../agent.ts';
import { readablePath } from './tools/access.ts';
import { asShown, readTextBytes } from './tools/text-file.ts';

const ROLE = `You are a coding worker. Do the task with the tools; nobody will answer questions in your reply.
Paths are relative to the working directory. Read a file before you judge or change it.
When you have finished, reply without a tool call: the answer, or briefly what you changed and what is left.`;

/** Each folder's AGENTS.md, or else its CLAUDE.md. A symlink in their place cannot bring in what the tools would not. */
function projectInstructions(folder: string, emit: Emit): string {
  const folders = projectFolders(folder);
  const repo = { folder: folders[0] ?? folder, rights: { directories: [], files: [] } };
  const texts = folders.flatMap((each) => {
    const file = [join(each, 'AGENTS.md'), join(each, 'CLAUDE.md')].find(existsSync);
    try {
      return file ? asShown(readTextBytes(readablePath(repo, file))).trim() : [];
    } catch (error) {
      emit({ type: 'note', text: `${file} was left out: ${(error as Error).message}` });
      return [];
    }
  });
  return texts.join('\n\n');
}

/** What tasks share comes first, so that the server's prefix cache serves them all. */
export function systemPrompt(
  { folder, rights }: ConversationSetup,
  worker: LocalWorker,
  contextTokens: number | undefined,
  emit: Emit,
): string {
  const whole = projectInstructions(folder, emit);
  // About a quarter of the context.
  const instructions = head(whole, Math.min(contextTokens ?? 32_768, 65_536));
  if (instructions.length < whole.length) {
    emit({ type: 'note', text: `Only the first ${instructions.length} characters of the project's instructions fit.` });
  }
  return [
    ROLE,
    worker.systemPrompt,
    instructions && `The project's instructions:\n${instructions}`,
    !rights.write && 'This task is read-only: you cannot change files.',
    rights.owns && `You may change only: ${someOf(rights.owns, 50)}`,
    rights.directories.length > 0 && `You may also read: ${rights.directories.join(', ')}`,
  ]
    .filter(Boolean)
    .join('\n\n');
}
