import { finished } from 'node:stream/promises';
import { CrewError } from '../system/errors.ts';
import { startProcess } from '../system/processes.ts';
import { head, plain, tail } from '../system/text.ts';
import { sandboxWorks } from './abilities.ts';
import { type Blame, blameSandbox } from './diagnosis.ts';
import type { Rights } from './rights.ts';
import { openSandbox, type Sandbox } from './sandbox.ts';
import type { View } from './view.ts';

export interface ShellResult {
  code: number | null;
  timedOut: boolean;
  sandboxed: boolean;
  /** Stdout and stderr as they came, without colour codes. Of a long one, the start and the end. */
  output: string;
  /** Set where it failed, and the sandbox seems to be the cause. */
  blame?: Blame;
}

export const NO_SHELL_NOTE = 'It had no shell, as no sandbox works here; `crewmesh doctor` says how to get one.';

const KEPT_CHARS = 60_000;

export const shellIsAvailable = async (rights: Rights): Promise<boolean> =>
  rights.shell && (rights.allow.shell || (await sandboxWorks()));

/** Keeps the start and the end of an output of any length, in bounded memory. */
function boundedOutput(keepChars: number): { add(chunk: string): void; text(): string } {
  const atStart = Math.floor(keepChars / 3);
  const atEnd = keepChars - atStart;
  let [start, end, length] = ['', '', 0];
  return {
    add(chunk: string): void {
      length += chunk.length;
      const taken = end ? '' : head(chunk, atStart - start.length);
      start += taken;
      end += chunk.slice(taken.length);
      // Cutting copies the text, so it is done seldom.
      if (end.length > 2 * atEnd) end = tail(end, atEnd);
    },
    text(): string {
      end = tail(end, atEnd);
      const leftOut = length - start.length - end.length;
      return plain(leftOut > 0 ? `${start}\n[… ${leftOut} characters left out …]\n${end}` : start + end);
    },
  };
}

interface Limits {
  signal: AbortSignal;
  timeoutMs: number;
  /** How much of the output is kept. */
  keepChars?: number;
}

/** Runs one command in a view as it is now. */
export async function runShell(
  command: string,
  { signal, timeoutMs, keepChars, ...view }: View & Limits,
): Promise<ShellResult> {
  return runIn(await openSandbox(view), command, { signal, timeoutMs, keepChars });
}

/** Runs a command and leaves no process. An abort ends it like the time limit does, with a `code` of null. */
export async function runIn(sandbox: Sandbox, command: string, limits: Limits): Promise<ShellResult> {
  const { signal, timeoutMs, keepChars = KEPT_CHARS } = limits;
  const { view, confines: sandboxed } = sandbox;
  if (signal.aborted) return { code: null, timedOut: false, sandboxed, output: '' };
  const child = startProcess(sandbox.shell(command));
  child.stdin.end();
  const output = boundedOutput(keepChars);
  for (const stream of [child.stdout.setEncoding('utf8'), child.stderr]) stream.on('data', output.add);

  let timedOut = false;
  const timer = setTimeout(() => {
    timedOut = true;
    child.stop();
  }, timeoutMs);
  signal.addEventListener('abort', child.stop);
  const [{ code, error }] = await Promise.all([
    child.exited,
    finished(child.stdout, { writable: false }).catch(() => {}),
  ]);
  clearTimeout(timer);
  signal.removeEventListener('abort', child.stop);
  if (error) {
    const happened = `A command could not start in ${view.folder} (${error.message}).`;
    throw new CrewError('machine', happened, 'Check that the folder still exists.');
  }
  const result = { code: timedOut || signal.aborted ? null : code, timedOut, sandboxed, output: output.text() };
  return { ...result, blame: sandboxed && result.code !== 0 ? blameSandbox(result.output, sandbox) : undefined };
}
