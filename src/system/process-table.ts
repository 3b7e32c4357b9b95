import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';

export interface ProcessEntry {
  pid: number;
  parent: number;
  group: number;
  /** Tells this process from a later one with the same pid. */
  started: string;
}

export type ProcessId = Pick<ProcessEntry, 'pid' | 'started'>;

/** A process may end, or belong to someone else, between two reads. */
function orNothing(read: () => string): string {
  try {
    return read();
  } catch {
    return '';
  }
}

const readProc = (path: string): string => orNothing(() => readFileSync(`/proc/${path}`, 'latin1'));

let bootId: string | undefined;

function fromProc(pid: number): ProcessEntry[] {
  const stat = readProc(`${pid}/stat`);
  const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  if (!stat || fields[0] === 'Z' || fields[0] === 'X') return [];
  bootId ??= readProc('sys/kernel/random/boot_id').slice(0, 8);
  return [{ pid, parent: Number(fields[1]), group: Number(fields[2]), started: `${bootId}x${fields[19]}` }];
}

function fromPs(selection: string[]): ProcessEntry[] {
  const table = orNothing(() =>
    execFileSync('/bin/ps', [...selection, '-o', 'pid=,ppid=,pgid=,state=,lstart='], {
      encoding: 'utf8',
      env: { LC_ALL: 'C', TZ: 'UTC' },
    }),
  );
  return [...table.matchAll(/^\s*(\d+)\s+(\d+)\s+(\d+)\s+[^Z\s]\S*\s+(.+)$/gm)].map(
    ([, pid, parent, group, start]) => ({
      pid: Number(pid),
      parent: Number(parent),
      group: Number(group),
      started: (start ?? '').replace(/\W/g, ''),
    }),
  );
}

/** Windows gives no start time without a slow PowerShell call, so only the pid is known there. */
function fromSignal(pid: number): ProcessEntry[] {
  try {
    process.kill(pid, 0);
    return [{ pid, parent: 0, group: 0, started: 'unknown' }];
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

export function listProcesses(): ProcessEntry[] {
  if (process.platform !== 'linux') return fromPs(['-ax']);
  return readdirSync('/proc').flatMap((name) => (/^\d+$/.test(name) ? fromProc(Number(name)) : []));
}

/** Whether a process was started with `NAME=value` in its environment. Known on Linux only. */
export const startedWith = (pid: number, variable: string): boolean =>
  readProc(`${pid}/environ`).includes(`${variable}\0`);
