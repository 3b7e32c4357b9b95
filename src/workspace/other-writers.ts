import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { isInside, listFolder } from '../system/files.ts';
import type { SnapshotStore } from './snapshots/store.ts';
import { type Patch, splitMerge } from './snapshots/trees.ts';
import { isRunning, type Ledger, readLedger, type Work } from './work.ts';

// Who else wrote in the project while a job was writing in place. All of this happens under the project's lock.

interface OtherWriters {
  /** What landed, or was applied or undone, since the job was last measured. */
  landings: Patch[];
  /** The other jobs that wrote in place in its folder. Their writes cannot be told from its own. */
  writers: string[];
}

/** The name under which users have it stored. */
const FOLDER = 'company';

export const otherWritersOf = (store: SnapshotStore, jobId: string): OtherWriters =>
  store.read<OtherWriters>(FOLDER, jobId) ?? { landings: [], writers: [] };

function update(store: SnapshotStore, jobId: string, change: (others: OtherWriters) => Partial<OtherWriters>): void {
  const others = otherWritersOf(store, jobId);
  store.write(join(FOLDER, jobId), { ...others, ...change(others) });
}

export const unregisterWriter = (store: SnapshotStore, jobId: string): void =>
  rmSync(store.path(FOLDER, jobId), { force: true });

/** The open runs in place, but for those of the jobs above this one: what a job delegates is its own work. */
const othersInPlace = (store: SnapshotStore, { jobId, ancestors }: Work): Ledger[] =>
  listFolder(store.path(FOLDER))
    .filter((other) => other !== jobId && !ancestors?.includes(other))
    .flatMap((other) => readLedger(store, other) ?? [])
    .filter(({ session }) => session);

export function registerWriter(store: SnapshotStore, work: Work): void {
  const others = othersInPlace(store, work)
    .filter(isRunning)
    .filter(({ work: { folder } }) => isInside(folder, work.folder) || isInside(work.folder, folder))
    .map((other) => other.work.jobId);
  for (const other of others) update(store, other, ({ writers }) => ({ writers: [...writers, work.jobId] }));
  update(store, work.jobId, () => ({ landings: [], writers: others }));
}

export function announceLanding(store: SnapshotStore, work: Work, { before, after }: Patch): void {
  for (const other of othersInPlace(store, work)) {
    update(store, other.work.jobId, ({ landings }) => ({ landings: [...landings, { before, after }] }));
  }
}

/** Moves the start of a run in place past what others have landed, so that it does not count as the run's. */
export async function skipLandings(store: SnapshotStore, jobId: string, start: string): Promise<string> {
  let tree = start;
  for (const landing of otherWritersOf(store, jobId).landings) tree = (await splitMerge(store, tree, landing)).tree;
  return tree;
}

export const forgetLandings = (store: SnapshotStore, jobId: string): void =>
  update(store, jobId, () => ({ landings: [] }));
