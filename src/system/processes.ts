import { spawn } from 'node:child_process';
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Readable, Writable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { listFolder } from './files.ts';
import { ownedName, ownFolder } from './owner.ts';
import { findProcess } from './process-table.ts';
import { endTree, TREE_VARIABLE, type Tree } from './process-tree.ts';
import { tail } from './text.ts';

/** What a host set for itself. In a child these log it out, change its tools, or reach the host's own inbox. */
export const HOST_VARIABLES =
  /^(CREWMESH_.*|CLAUDECODE|CLAUDE_PROJECT_DIR|CLAUDE_CODE_(ENTRYPOINT|SESSION_ID|MESSAGING_.*|EFFORT_LEVEL|SIMPLE|SAFE_MODE|SKIP_PROMPT_HISTORY)|GEMINI_CLI|GEMINI_CLI_TRUST_WORKSPACE)$/;

/** Windows' `Path` becomes `PATH`, or a caller that sets one would pass on both. */
export const withoutHostVariables = (env = process.env): NodeJS.ProcessEnv =>
  Object.fromEntries(
    Object.entries(env).flatMap(([name, value]) =>
      HOST_VARIABLES.test(name) ? [] : [[name === 'Path' ? 'PATH' : name, value]],
    ),
  );

/** Never goes through a shell. */
export interface Command {
  file: string;
  args: string[];
  cwd?: string;
  /** Default: ours, without the host's variables. */
  env?: NodeJS.ProcessEnv;
  /** Asks it to end, before it is forced to. Default: SIGTERM. */
  stopSignal?: NodeJS.Signals;
}

export interface Exit {
  code: number | null;
  signal: NodeJS.Signals | null;
  /** Set where it could not be started at all. */
  error?: Error;
}

export interface Child {
  stdin: Writable;
  stdout: Readable;
  stderr: Readable;
  /** Settles once the process and everything it left behind have ended. Never rejects. */
  exited: Promise<Exit>;
  isRunning(): boolean;
  /** The end of what it wrote to stderr. */
  stderrTail(): string;
  /** Ends the whole tree. May be called at any time, and more than once. */
  stop(): Promise<void>;
}

/** Leaves a note from which `endAbandoned` can end the tree if we die. Gives the way to remove it. */
function noteTree(tree: Tree): () => void {
  try {
    const note = join(ownFolder('processes'), [tree.pid, tree.started, tree.mark].join('_'));
    writeFileSync(note, '');
    return () => rmSync(note, { force: true });
  } catch {
    // A full disk should not cost the answer.
    return () => {};
  }
}

/** Starts an agent or a user's command: anything that may run long or start processes of its own. */
export function startProcess({ file, args, cwd, env = withoutHostVariables(), stopSignal }: Command): Child {
  const mark = ownedName();
  const child = spawn(file, args, {
    cwd,
    env: { ...env, [TREE_VARIABLE]: mark },
    detached: process.platform !== 'win32',
    windowsHide: true,
  });
  const tree = child.pid ? { pid: child.pid, started: findProcess(child.pid)?.started ?? '', mark } : undefined;
  const removeNote = tree && noteTree(tree);
  let stderr = '';
  let running = true;
  let ending: Promise<void> | undefined;
  const end = (): Promise<void> => {
    running = false;
    ending ??= tree ? endTree(tree, true, stopSignal).then(removeNote) : Promise.resolve();
    return ending;
  };

  // A child that stops reading is reported by its exit, not by a broken pipe.
  child.stdin.on('error', () => {});
  child.stderr.setEncoding('utf8').on('data', (chunk: string) => {
    stderr = tail(stderr + chunk, 16_000);
  });
  const stderrClosed = new Promise((resolve) => child.stderr.once('close', resolve));
  const exited = new Promise<Exit>((resolve) => {
    child.on('error', (error) => resolve({ code: null, signal: null, error }));
    child.once('exit', (code, signal) => resolve({ code, signal }));
  }).then(async (exit) => {
    await end();
    // A process that we could not find may hold the pipes open for ever.
    setTimeout(
      () => [child.stdout, child.stderr].map((stream) => stream.readableEnded || stream.push(null)),
      2000,
    ).unref();
    await stderrClosed;
    return exit;
  });

  return {
    stdin: child.stdin,
    stdout: child.stdout,
    stderr: child.stderr,
    exited,
    isRunning: () => running,
    stderrTail: () => stderr,
    stop: end,
  };
}

export interface Output {
  code: number | null;
  stdout: Buffer;
  stderr: string;
}

/**
 * Runs a short helper that starts nothing lasting, such as git or a version check. Rejects if it cannot start. It is
 * stopped once its stdout has passed `maxBytes`.
 */
export async function runProcess(
  { file, args, cwd, env = withoutHostVariables() }: Command,
  {
    input,
    timeoutMs,
    maxBytes = Infinity,
  }: { input?: string | Uint8Array; timeoutMs?: number; maxBytes?: number } = {},
): Promise<Output> {
  const child = spawn(file, args, { cwd, env, timeout: timeoutMs, windowsHide: true });
  const closed = new Promise<number | null>((resolve, reject) => child.on('error', reject).once('close', resolve));
  child.stdin.on('error', () => {}).end(input);
  const chunks: Buffer[] = [];
  let bytes = 0;
  child.stdout.on('data', (chunk: Buffer) => {
    chunks.push(chunk);
    bytes += chunk.length;
    if (bytes > maxBytes) child.kill();
  });
  const [code, stderr] = await Promise.all([closed, text(child.stderr)]);
  return { code, stdout: Buffer.concat(chunks), stderr };
}

/** Ends what a dead owner had started. */
export async function endAbandoned(ownerFolder: string): Promise<void> {
  const trees = listFolder(join(ownerFolder, 'processes')).map((note): Tree => {
    const [pid, started = '', mark = ''] = note.split('_');
    return { pid: Number(pid), started, mark };
  });
  await Promise.all(trees.map((tree) => endTree(tree)));
}
