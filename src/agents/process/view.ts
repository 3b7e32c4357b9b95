import { isAbsolute, join, relative, sep } from 'node:path';
import { openSandbox, type Sandbox, type View } from '../../sandbox/sandbox.ts';
import { isInside, realPath } from '../../system/files.ts';
import { TREE_VARIABLE } from '../../system/process-tree.ts';
import type { Command } from '../../system/processes.ts';
import { findProgram } from '../../system/programs.ts';
import { shellQuote } from '../../system/text.ts';
import type { ConversationSetup } from '../agent.ts';

// Claude Code and Gemini CLI need their home, keys and network, so they run outside the sandbox. Each of their tool
// calls is held to the job's view as it is in that turn, however long ago the CLI was started.

export const viewOf = ({ folder, rights, copy }: ConversationSetup): View => ({ folder, rights, copy });

export const sandboxOf = (setup: ConversationSetup): Promise<Sandbox> => openSandbox(viewOf(setup));

/** Gives the sandbox for each tool call of a turn. It is the same object for as long as it is current. */
export function turnSandbox(setup: ConversationSetup): () => Promise<Sandbox> {
  let opened: Promise<Sandbox> | undefined;
  return () => {
    opened = opened?.then((sandbox) => sandbox.current()) ?? sandboxOf(setup);
    return opened;
  };
}

/** With a mounted copy, the CLI finds the copy at the project's path, and the project nowhere. */
export const inCopy = async (cli: Command, setup: ConversationSetup): Promise<Command> =>
  setup.copy?.mounted ? (await sandboxOf(setup)).cli(cli) : cli;

/** A CLI saves a long tool result among its own files, in `subfolder` of a project's, and has the model read it there. */
export function isSavedOutput(path: string, projects: string, subfolder: string): boolean {
  const [root, real] = [realPath(projects), realPath(path)];
  return (
    isAbsolute(path) &&
    isInside(root, real) &&
    isInside(join(root, relative(root, real).split(sep)[0] ?? '', subfolder), real)
  );
}

export const bashPath = (): string => findProgram('bash')?.file ?? '/bin/bash';

/** A bash script that runs `argv`, followed by the script's own arguments, in the sandbox. */
export function confiningScript(sandbox: Sandbox, argv: string[]): string {
  const {
    file,
    args,
    cwd = '.',
    env = {},
  } = sandbox.command(argv, { insideCli: sandbox.view.copy?.mounted, joinOutput: true });
  const exports = Object.entries(env)
    .filter(([name]) => /^[A-Za-z_]\w*$/.test(name) && name !== TREE_VARIABLE)
    .map(([name, value = '']) => `export ${name}=${shellQuote(value)} 2>/dev/null`);
  return [...exports, `cd ${shellQuote(cwd)} && exec ${[file, ...args].map(shellQuote).join(' ')} "$@"\n`].join('\n');
}

/** A line of shell that runs such a script with none of the CLI's variables, but the one that marks its processes. */
export const runningScript = (path: string): string =>
  `/usr/bin/env -i ${TREE_VARIABLE}="$${TREE_VARIABLE}" ${shellQuote(bashPath())} --norc ${shellQuote(path)}`;
