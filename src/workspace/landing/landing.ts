import { existsSync, rmSync } from 'node:fs';
import { writeAtomic } from '../../system/files.ts';
import { announceLanding } from '../other-writers.ts';
import { type Snapshot, takeSnapshot } from '../snapshots/snapshot.ts';
import type { SnapshotStore } from '../snapshots/store.ts';
import { type Entry, entriesOf, type Patch, readBlobs } from '../snapshots/trees.ts';
import { readLedger, saveLedger, type Work } from '../work.ts';
import { obstructed, writeFiles } from './project-files.ts';

/** Written before the first file and removed after the last, so that anyone can finish a landing that was cut short. */
interface Journal extends Patch {
  /** The job's work if the patch ends up in the project, and if it does not. */
  done: Work;
  notDone: Work;
}

const JOURNAL = 'landing.json';

const contentsFor = (store: SnapshotStore, entries: Entry[]): Promise<Map<string, Buffer>> =>
  readBlobs(store, [...new Set(entries.flatMap(({ after }) => after?.id ?? []))]);

function conclude(store: SnapshotStore, work: Work): void {
  const session = readLedger(store, work.jobId)?.session;
  saveLedger(store, { work, session: session && { ...session, measurable: false } });
  rmSync(store.path(JOURNAL), { force: true });
}

/** Takes back what was written, except in files that someone has changed since. */
async function rollBack(store: SnapshotStore, { before, after, notDone }: Journal): Promise<void> {
  const entries = await entriesOf(store, { before: after, after: before });
  const contents = await contentsFor(store, entries);
  const theirs = new Set(obstructed(store.root, entries));
  const ours = entries.filter((entry) => !theirs.has(entry));
  writeFiles(notDone, ours, contents);
  conclude(store, notDone);
}

/** Writes all of a patch into the project, or none of it and gives the paths in the way. The caller holds the lock. */
export async function landPatch(store: SnapshotStore, journal: Journal): Promise<string[]> {
  const entries = await entriesOf(store, journal);
  const contents = await contentsFor(store, entries);
  const inTheWay = obstructed(store.root, entries);
  if (inTheWay.length > 0) return inTheWay.map(({ path }) => path);
  writeAtomic(store.path(JOURNAL), JSON.stringify(journal));
  try {
    writeFiles(journal.done, entries, contents);
    // Someone may have saved a file in the moment since the check.
    inTheWay.push(...obstructed(store.root, entries));
  } catch (error) {
    await rollBack(store, journal);
    throw error;
  }
  if (inTheWay.length > 0) await rollBack(store, journal);
  else {
    announceLanding(store, journal.done, journal);
    conclude(store, journal.done);
  }
  return inTheWay.map(({ path }) => path);
}

/** Runs `work` under the project's lock, after finishing or rolling back a landing whose process died. */
export function withProject<T>(store: SnapshotStore, work: () => Promise<T>): Promise<T> {
  return store.lock(async () => {
    const journal = store.read<Journal>(JOURNAL);
    // A landing that cannot be finished, whatever the reason, leaves its journal or has been rolled back already.
    if (journal) await landPatch(store, journal).catch(() => {});
    if (journal && existsSync(store.path(JOURNAL))) await rollBack(store, journal);
    return work();
  });
}

export const withSnapshot = <T>(store: SnapshotStore, work: (now: Snapshot) => Promise<T>): Promise<T> =>
  withProject(store, async () => work(await takeSnapshot(store)));
