import { rmSync } from 'node:fs';
import { CrewError } from '../../system/errors.ts';
import { announceLanding } from '../other-writers.ts';
import { including, rebuildSnapshot, type Snapshot, takeSnapshot } from '../snapshots/snapshot.ts';
import type { SnapshotStore } from '../snapshots/store.ts';
import { type Entry, entriesOf, merge, type Patch, reversed, withEntries } from '../snapshots/trees.ts';
import { readLedger, saveLedger, type Work } from '../work.ts';
import { clearStaging, obstructed, stage, unwritten, writeFiles } from './project-files.ts';

/** Written before the first file and removed after the last, so that anyone can finish a landing that was cut short. */
interface Journal extends Patch {
  /** The job's work if the patch ends up in the project, and if it does not. */
  done: Work;
  notDone: Work;
}

const JOURNAL = 'landing.json';
const MERGE_TRIES = 3;

function conclude(store: SnapshotStore, journal: Journal, hasLanded: boolean): void {
  const work = hasLanded ? journal.done : journal.notDone;
  const session = readLedger(store, work.jobId)?.session;
  if (hasLanded) announceLanding(store, work, journal);
  saveLedger(store, { work, session: session && { ...session, measurable: false } });
  rmSync(store.path(JOURNAL), { force: true });
  clearStaging(store.root);
}

/** Takes back what was written, except in files that someone has changed since. */
async function rollBack(store: SnapshotStore, journal: Journal): Promise<void> {
  const entries = await entriesOf(store, reversed(journal));
  await stage(store, entries);
  writeFiles(journal.notDone, entries);
  conclude(store, journal, false);
}

/** Merges the entries that are still to be written with what their files hold by now. Says whether they fitted. */
async function catchUp(store: SnapshotStore, journal: Journal, missed: Entry[]): Promise<boolean> {
  const rest = { before: journal.before, after: await withEntries(store, journal.before, missed) };
  for (let tries = 0; tries < MERGE_TRIES; tries++) {
    const now = await including(
      store,
      await takeSnapshot(store),
      missed.map(({ path }) => path),
    );
    const merged = await merge(store, now.tree, [rest]);
    if ('conflicts' in merged) break;
    const entries = await entriesOf(store, { before: now.tree, after: merged.tree });
    await stage(store, entries);
    if (writeFiles(journal.done, entries).length === 0) return true;
  }
  return false;
}

/** Ends a landing that has begun, with all of it written or none. `write` gives the entries that it did not write. */
async function finish(store: SnapshotStore, journal: Journal, write: () => Entry[]): Promise<Entry[]> {
  let missed: Entry[];
  try {
    missed = write();
    if (missed.length > 0 && (await catchUp(store, journal, missed))) missed = [];
  } catch (error) {
    await rollBack(store, journal);
    throw error;
  }
  if (missed.length > 0) await rollBack(store, journal);
  else conclude(store, journal, true);
  return missed;
}

/** Writes all of a patch into the project, or none of it and gives the paths in the way. The caller holds the lock. */
export async function landPatch(store: SnapshotStore, journal: Journal): Promise<string[]> {
  const entries = await entriesOf(store, journal);
  let inTheWay: Entry[] | undefined;
  try {
    await stage(store, entries);
    const found = obstructed(store.root, entries);
    if (found.length === 0) store.write(JOURNAL, journal, { flush: true });
    inTheWay = found;
  } finally {
    if (inTheWay?.length !== 0) clearStaging(store.root);
  }
  if (inTheWay.length === 0) inTheWay = await finish(store, journal, () => writeFiles(journal.done, entries));
  return inTheWay.map(({ path }) => path);
}

/** Runs `work` under the project's lock, after finishing or rolling back a landing whose process died. */
export function withProject<T>(store: SnapshotStore, work: () => Promise<T>, signal?: AbortSignal): Promise<T> {
  return store.lock(async () => {
    const journal = store.read<Journal>(JOURNAL);
    if (journal) {
      const entries = await entriesOf(store, journal);
      await finish(store, journal, () => unwritten(store.root, entries)).catch((error: unknown) => {
        // Once it is rolled back, why it could not be finished is no concern of this caller's.
        if (store.read(JOURNAL)) throw error;
      });
    }
    return work();
  }, signal);
}

/** Where git fails, as on a file that a power cut damaged, mends the store and tries once more. Takes the lock for that. */
export async function mending<T>(store: SnapshotStore, work: () => Promise<T>, signal?: AbortSignal): Promise<T> {
  try {
    return await work();
  } catch (error) {
    if (!(error instanceof CrewError) || error.code !== 'machine') throw error;
    await store.lock(() => rebuildSnapshot(store), signal);
    return work();
  }
}

export const withSnapshot = <T>(
  store: SnapshotStore,
  work: (now: Snapshot) => Promise<T>,
  signal?: AbortSignal,
): Promise<T> => mending(store, () => withProject(store, async () => work(await takeSnapshot(store)), signal), signal);
