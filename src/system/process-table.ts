import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { parse } from 'node:path';
import { orNothing } from './files.ts';
import { lazy } from './lazy.ts';
import { oneLine } from './text.ts';

export interface ProcessEntry {
  pid: number;
  parent: number;
  group: number;
  /** Tells this process from a later one with the same pid. */
  started: string;
  /** Stopped by a signal, as by Ctrl-Z. */
  isSuspended: boolean;
}

export type ProcessId = Pick<ProcessEntry, 'pid' | 'started'>;

/** A process may end, or belong to someone else, between two reads. */
const readProc = (path: string): string => orNothing(() => readFileSync(`/proc/${path}`, 'latin1')) ?? '';

const bootId = lazy(() => readProc('sys/kernel/random/boot_id').slice(0, 8));

function fromProc(pid: number): ProcessEntry[] {
  const stat = readProc(`${pid}/stat`);
  const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  if (!stat || fields[0] === 'Z' || fields[0] === 'X') return [];
  const started = `${bootId()}x${fields[19]}`;
  return [{ pid, parent: Number(fields[1]), group: Number(fields[2]), started, isSuspended: fields[0] === 'T' }];
}

const ps = (args: string[]): string =>
  orNothing(() => execFileSync('/bin/ps', args, { encoding: 'utf8', env: { LC_ALL: 'C', TZ: 'UTC' } })) ?? '';

function fromPs(selection: string[]): ProcessEntry[] {
  const table = ps([...selection, '-o', 'pid=,ppid=,pgid=,state=,lstart=']);
  return [...table.matchAll(/^\s*(\d+)\s+(\d+)\s+(\d+)\s+([^Z\s])\S*\s+(.+)$/gm)].map(
    ([, pid, parent, group, state, start]) => ({
      pid: Number(pid),
      parent: Number(parent),
      group: Number(group),
      started: (start ?? '').replace(/\W/g, ''),
      isSuspended: state === 'T',
    }),
  );
}

/** Windows gives no start time without a slow PowerShell call, so only the pid is known there. */
function fromSignal(pid: number): ProcessEntry[] {
  try {
    process.kill(pid, 0);
    return [{ pid, parent: 0, group: 0, started: 'unknown', isSuspended: false }];
  } catch {
    return [];
  }
}

/** A live process; a zombie counts as gone. */
export function findProcess(pid: number): ProcessEntry | undefined {
  if (process.platform === 'win32') return fromSignal(pid)[0];
  return (process.platform === 'linux' ? fromProc(pid) : fromPs(['-p', String(pid)]))[0];
}

export const isAlive = ({ pid, started }: ProcessId): boolean => findProcess(pid)?.started === started;

/** These are often most of the table, and one read names them all. In a container, process 2 is an ordinary one. */
const kernelThreads = (): Set<string> =>
  new Set(readProc('2/stat').startsWith('2 (kthreadd) ') ? readProc('2/task/2/children').split(' ') : []);

export function listProcesses(): ProcessEntry[] {
  if (process.platform !== 'linux') return fromPs(['-ax']);
  const kernel = kernelThreads();
  return readdirSync('/proc').flatMap((name) =>
    /^\d+$/.test(name) && !kernel.has(name) ? fromProc(Number(name)) : [],
  );
}

const ticksOf = ({ started }: ProcessId): number => Number(started.split('x')[1]);

/** Whether a process was started with `NAME=value` in its environment, and not before `origin`. Known on Linux only. */
export const inherited = (entry: ProcessId, variable: string, origin: ProcessId): boolean =>
  !(ticksOf(entry) < ticksOf(origin)) && readProc(`${entry.pid}/environ`).includes(`${variable}\0`);

/** A Node script and its first argument, such as "crewmesh run". Later arguments may hold a prompt. Empty on Windows. */
export function commandOf(pid: number): string {
  const words =
    process.platform === 'linux'
      ? readProc(`${pid}/cmdline`).split('\0')
      : ps(['-p', String(pid), '-o', 'args=']).split(/\s+/);
  const [script = '', first = ''] = words.slice(1).filter((word) => !word.startsWith('-'));
  return oneLine(`${parse(script).name} ${first}`, 40);
}
