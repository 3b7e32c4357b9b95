import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { isWritable } from '../../sandbox/file-access.ts';
import { confineIf, sandboxWorks } from '../../sandbox/sandbox.ts';
import type { Command } from '../../system/processes.ts';
import { findProgram } from '../../system/programs.ts';
import { shellQuote } from '../../system/text.ts';
import type { ConversationSetup } from '../agent.ts';
import { isWritingTool } from './tools.ts';

// Claude Code asks before each write and each command, and takes a changed command as the answer. So its commands run
// in our sandbox, the one that `verify` runs in. Its own would fill the project with placeholder files.

export interface ToolInput {
  command?: string;
  file_path?: string;
  notebook_path?: string;
}

type Approval = { behavior: 'allow'; updatedInput: ToolInput } | { behavior: 'deny'; message: string };

function asScript({ file, args, cwd = '.', env = {} }: Command): string {
  const exports = Object.entries(env)
    .filter(([name]) => /^[A-Za-z_]\w*$/.test(name))
    .map(([name, value = '']) => `export ${name}=${shellQuote(value)}`);
  return [...exports, `cd ${shellQuote(cwd)} && exec ${[file, ...args].map(shellQuote).join(' ')}\n`].join('\n');
}

let scriptCount = 0;

/** Claude Code's own shell is not confined, so it gets the path of a script and never a word of the model's. */
async function confined(text: string, { folder, rights }: ConversationSetup, scratch: string): Promise<string> {
  const argv = [findProgram('bash')?.file ?? '/bin/sh', '-c', text];
  const command = confineIf(await sandboxWorks(), argv, { folder, rights });
  const script = join(scratch, `command-${++scriptCount}.sh`);
  writeFileSync(script, asScript(command), { mode: 0o600 });
  return `/usr/bin/env -i /bin/sh ${shellQuote(script)}`;
}

export async function approve(
  tool: string,
  input: ToolInput,
  { setup, scratch }: { setup: ConversationSetup; scratch: string },
): Promise<Approval> {
  if (tool === 'Bash') {
    const command = await confined(input.command ?? '', setup, scratch);
    return { behavior: 'allow', updatedInput: { ...input, command } };
  }
  // Only the servers that we named are loaded.
  if (tool.startsWith('mcp__')) return { behavior: 'allow', updatedInput: input };
  const path = tool === 'NotebookEdit' ? input.notebook_path : input.file_path;
  if (isWritingTool(tool) && path && isWritable(setup, path)) return { behavior: 'allow', updatedInput: input };
  return {
    behavior: 'deny',
    message: "Refused: that is outside the task's folder, or in git's or an agent's settings.",
  };
}
