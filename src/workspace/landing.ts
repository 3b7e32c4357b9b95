import { existsSync, rmSync } from 'node:fs';
import { writeAtomic } from '../system/files.ts';
import { announceLanding } from './company.ts';
import { obstructed, writeFiles } from './project-files.ts';
import type { Shadow } from './shadow.ts';
import { type Snapshot, takeSnapshot } from './snapshot.ts';
import { type Entry, entriesOf, type Patch, readBlobs } from './trees.ts';
import { readLedger, saveLedger, type Work } from './work.ts';

/** Written before the first file and removed after the last, so that anyone can finish a landing that was cut short. */
interface Journal extends Patch {
  /** The job's work if the patch ends up in the project, and if it does not. */
  done: Work;
  notDone: Work;
}

const JOURNAL = 'landing.json';

const contentsFor = (shadow: Shadow, entries: Entry[]): Promise<Map<string, Buffer>> =>
  readBlobs(shadow, [...new Set(entries.flatMap(({ after }) => after?.id ?? []))]);

function conclude(shadow: Shadow, work: Work): void {
  const session = readLedger(shadow, work.jobId)?.session;
  saveLedger(shadow, { work, session: session && { ...session, measurable: false } });
  rmSync(shadow.path(JOURNAL), { force: true });
}

/** Takes back what was written, except in files that someone has changed since. */
async function rollBack(shadow: Shadow, { before, after, notDone }: Journal): Promise<void> {
  const entries = await entriesOf(shadow, { before: after, after: before });
  const contents = await contentsFor(shadow, entries);
  const theirs = new Set(obstructed(shadow.root, entries));
  const ours = entries.filter((entry) => !theirs.has(entry));
  writeFiles(notDone, ours, contents);
  conclude(shadow, notDone);
}

/** Writes all of a patch into the project, or none of it and gives the paths in the way. The caller holds the lock. */
export async function landPatch(shadow: Shadow, journal: Journal): Promise<string[]> {
  const entries = await entriesOf(shadow, journal);
  const contents = await contentsFor(shadow, entries);
  const inTheWay = obstructed(shadow.root, entries);
  if (inTheWay.length > 0) return inTheWay.map(({ path }) => path);
  writeAtomic(shadow.path(JOURNAL), JSON.stringify(journal));
  try {
    writeFiles(journal.done, entries, contents);
    // Someone may have saved a file in the moment since the check.
    inTheWay.push(...obstructed(shadow.root, entries));
  } catch (error) {
    await rollBack(shadow, journal);
    throw error;
  }
  if (inTheWay.length > 0) await rollBack(shadow, journal);
  else {
    announceLanding(shadow, journal.done, journal);
    conclude(shadow, journal.done);
  }
  return inTheWay.map(({ path }) => path);
}

/** Runs `work` under the project's lock, after finishing or rolling back a landing whose process died. */
export function withProject<T>(shadow: Shadow, work: () => Promise<T>): Promise<T> {
  return shadow.lock(async () => {
    const journal = shadow.read<Journal>(JOURNAL);
    // A landing that cannot be finished, whatever the reason, leaves its journal or has been rolled back already.
    if (journal) await landPatch(shadow, journal).catch(() => {});
    if (journal && existsSync(shadow.path(JOURNAL))) await rollBack(shadow, journal);
    return work();
  });
}

export const withSnapshot = <T>(shadow: Shadow, work: (now: Snapshot) => Promise<T>): Promise<T> =>
  withProject(shadow, async () => work(await takeSnapshot(shadow)));
