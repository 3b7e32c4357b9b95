import { randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Sandbox } from '../../sandbox/sandbox.ts';
import { bashPath, confiningScript, isSavedOutput, runningScript } from '../process/view.ts';
import { readRules } from './rules.ts';
import { isWritingTool } from './tools.ts';

// Claude Code asks before each call that touches a file, and takes a changed command as the answer. So its commands run
// in our sandbox, the one that `verify` runs in. Its own would fill the project with placeholder files.

/** Left to itself it would not ask about these, or not about every call. */
export const ASKED_TOOLS = ['Bash', 'Read', 'Grep', 'Glob'];

export interface ToolInput {
  command?: string;
  file_path?: string;
  notebook_path?: string;
  path?: string;
}

type Approval =
  { behavior: 'allow'; updatedInput: ToolInput; updatedPermissions?: object[] } | { behavior: 'deny'; message: string };

export const refused = (why: string): Approval => ({ behavior: 'deny', message: `Refused: ${why}.` });

/** Claude Code's own shell is not confined, so it gets the path of a script and never a word of the model's. */
function confined(text: string, sandbox: Sandbox, scratch: string): string {
  const script = join(scratch, `${randomUUID()}.sh`);
  writeFileSync(script, confiningScript(sandbox, [bashPath(), '-c', text]), { mode: 0o600 });
  return runningScript(script);
}

/** A search passes over the files that deny rules name, and an answer may replace the session's rules. */
function hidingUpdate({ withheld }: Sandbox): object {
  const rules = withheld.flatMap(({ path, isFolder }) => readRules(path, isFolder));
  return { type: 'replaceRules', destination: 'session', behavior: 'deny', rules };
}

interface Asker {
  sandbox: Sandbox;
  scratch: string;
  /** Claude Code's folder of conversations, and this one's id. */
  projects: string;
  sessionId: string;
}

export function approve(tool: string, input: ToolInput, { sandbox, scratch, projects, sessionId }: Asker): Approval {
  const allowed = { behavior: 'allow', updatedInput: input } as const;
  // Only the servers that we named are loaded.
  if (tool.startsWith('mcp__')) return allowed;
  if (tool === 'Bash') {
    return { ...allowed, updatedInput: { ...input, command: confined(input.command ?? '', sandbox, scratch) } };
  }
  if (isWritingTool(tool)) {
    const { refusal } = sandbox.write((tool === 'NotebookEdit' ? input.notebook_path : input.file_path) ?? '');
    return refusal ? refused(refusal) : allowed;
  }
  if (!ASKED_TOOLS.includes(tool)) return refused('this task may not use that tool');
  const path = (tool === 'Read' ? input.file_path : input.path) ?? '.';
  if (isSavedOutput(path, projects, join(sessionId, 'tool-results'))) return allowed;
  const { refusal } = sandbox.read(path);
  if (refusal) return refused(refusal);
  return tool === 'Read' ? allowed : { ...allowed, updatedPermissions: [hidingUpdate(sandbox)] };
}
