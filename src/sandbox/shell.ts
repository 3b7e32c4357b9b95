import { finished } from 'node:stream/promises';
import { CrewError } from '../system/errors.ts';
import { type Command, startProcess } from '../system/processes.ts';
import { findProgram } from '../system/programs.ts';
import { head, plain, tail } from '../system/text.ts';
import type { Rights } from './rights.ts';
import { confineIf, sandboxWorks, type View } from './sandbox.ts';

export interface ShellResult {
  code: number | null;
  timedOut: boolean;
  sandboxed: boolean;
  /** Stdout and stderr as they came, without colour codes. Of a long one, the start and the end. */
  output: string;
}

export const NO_SHELL_NOTE = 'It had no shell, as no sandbox works here; `crewmesh doctor` says how to get one.';

const KEPT_AT_START = 20_000;
const KEPT_AT_END = 40_000;

export const shellIsAvailable = async (rights: Rights): Promise<boolean> =>
  rights.shell && (rights.allow.shell || (await sandboxWorks()));

/** The command travels in a variable, so that it is never quoted and does not show in the list of processes. */
function shellArguments(): string[] {
  if (process.platform === 'win32') return [process.env.ComSpec ?? 'cmd.exe', '/d', '/s', '/c', '%CREWMESH_COMMAND%'];
  return [findProgram('bash')?.file ?? '/bin/sh', '-c', 'exec 2>&1; eval "unset CREWMESH_COMMAND; $CREWMESH_COMMAND"'];
}

function shellCommand(text: string, view: View, sandboxed: boolean): Command {
  const command = confineIf(sandboxed, shellArguments(), view);
  return { ...command, env: { ...command.env, NO_COLOR: '1', CREWMESH_COMMAND: text } };
}

/** Keeps the start and the end of an output of any length, in bounded memory. */
function boundedOutput(): { add(chunk: string): void; text(): string } {
  let [start, end, length] = ['', '', 0];
  return {
    add(chunk: string): void {
      length += chunk.length;
      const taken = end ? '' : head(chunk, KEPT_AT_START - start.length);
      start += taken;
      end = tail(end + chunk.slice(taken.length), KEPT_AT_END);
    },
    text(): string {
      const leftOut = length - start.length - end.length;
      return plain(leftOut > 0 ? `${start}\n[… ${leftOut} characters left out …]\n${end}` : start + end);
    },
  };
}

/**
 * Runs a command in the sandbox where there is one, else bare but without keys, and leaves no process. An abort ends
 * it like the time limit does, with a `code` of null.
 */
export async function runShell(
  command: string,
  { signal, timeoutMs, ...view }: View & { signal: AbortSignal; timeoutMs: number },
): Promise<ShellResult> {
  const sandboxed = await sandboxWorks();
  if (signal.aborted) return { code: null, timedOut: false, sandboxed, output: '' };
  const child = startProcess(shellCommand(command, view, sandboxed));
  child.stdin.end();
  const output = boundedOutput();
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
  return { code: timedOut || signal.aborted ? null : code, timedOut, sandboxed, output: output.text() };
}
