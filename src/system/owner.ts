import { randomUUID } from 'node:crypto';
import { ASK_USER, advice } from './advice.ts';
import { CrewError } from './errors.ts';
import { listFolder, makePrivateFolder, removeTree } from './files.ts';
import { lazy } from './lazy.ts';
import { stateFolder } from './locations.ts';
import { commandOf, findProcess, isAlive } from './process-table.ts';

// An owner is a crewmesh process that runs jobs. Its folder lists what it has started, so that if it dies the next
// crewmesh process can clean up after it.

export const ownerId = lazy(() => `${process.pid}-${findProcess(process.pid)?.started}`);

/** A name that starts with this owner's id, and that no other call gives. */
export const ownedName = (): string => `${ownerId()}.${randomUUID().slice(-12)}`;

/** Takes an owner's id, or any name that starts with one. */
export function isOwnerAlive(id: string): boolean {
  const [pid, started = ''] = id.split(/[-.]/);
  return isAlive({ pid: Number(pid), started });
}

/** A crewmesh process that someone is waiting for. */
export interface Holder {
  pid: number;
  isSuspended: boolean;
  /** Such as "process 4242 (crewmesh run), which is suspended". */
  description: string;
}

/** Takes an owner's id, or any name that starts with one. */
export function describeOwner(id: string): Holder {
  const pid = Number.parseInt(id, 10);
  if (pid === process.pid) return { pid, isSuspended: false, description: `other work of this process (${pid})` };
  const isSuspended = findProcess(pid)?.isSuspended ?? false;
  const description = `process ${pid} (${commandOf(pid) || 'crewmesh'})${isSuspended ? ', which is suspended' : ''}`;
  return { pid, isSuspended, description };
}

/** The error for a wait on `holder` that was given up. */
export function heldUpBy({ pid, isSuspended, description }: Holder): CrewError {
  return new CrewError(
    'busy',
    `Gave up waiting for ${description}.`,
    isSuspended
      ? advice`${ASK_USER} resume it with \`fg\` in its terminal or \`kill -CONT ${pid}\`, then try again.`
      : advice`Try again later. ${ASK_USER} end that process if it is stuck.`,
  );
}

export const ownersFolder = (...parts: string[]): string => stateFolder('owners', ...parts);

/** What is still listed there is for the next process to clean up after. */
function removeIfSettled(): void {
  const isSettled = ['jobs', 'processes'].every((list) => listFolder(ownersFolder(ownerId(), list)).length === 0);
  if (isSettled) removeTree(ownersFolder(ownerId()));
}

const removeOnExit = lazy(() => process.once('exit', removeIfSettled));

/** A private folder that is removed when this process ends, or by the next one if it dies. */
export function ownFolder(...parts: string[]): string {
  removeOnExit();
  return makePrivateFolder(ownersFolder(ownerId(), ...parts));
}
