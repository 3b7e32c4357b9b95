import { rmSync } from 'node:fs';
import { listFolder, makePrivateFolder } from './files.ts';
import { stateFolder } from './locations.ts';
import { findProcess, isAlive } from './process-table.ts';

// An owner is a crewmesh process that runs jobs. Its folder lists what it has started, so that if it dies the next
// crewmesh process can clean up after it.

let ownId: string | undefined;

export function ownerId(): string {
  ownId ??= `${process.pid}-${findProcess(process.pid)?.started}`;
  return ownId;
}

/** Takes an owner's id, or any name that starts with one. */
export function isOwnerAlive(id: string): boolean {
  const [pid, started = ''] = id.split(/[-.]/);
  return isAlive({ pid: Number(pid), started });
}

export const ownersFolder = (...parts: string[]): string => stateFolder('owners', ...parts);

let hasFolder = false;

/** What is still listed there is for the next process to clean up after. */
function removeIfSettled(): void {
  const isSettled = ['jobs', 'processes'].every((list) => listFolder(ownersFolder(ownerId(), list)).length === 0);
  if (isSettled) rmSync(ownersFolder(ownerId()), { recursive: true, force: true });
}

/** A private folder that is removed when this process ends, or by the next one if it dies. */
export function ownFolder(...parts: string[]): string {
  if (!hasFolder) process.once('exit', removeIfSettled);
  hasFolder = true;
  return makePrivateFolder(ownersFolder(ownerId(), ...parts));
}
