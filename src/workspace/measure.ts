import { Copy } from './copy/copy.ts';
import { skipLandings } from './other-writers.ts';
import { ignoredByProject } from './snapshots/ignore-rules.ts';
import { coveredBy, record, scan } from './snapshots/scan.ts';
import type { Checkout, SnapshotStore } from './snapshots/store.ts';
import { entriesOf, writeEntries, writeTree } from './snapshots/trees.ts';
import { type Activity, type Changeset, fromFolder, type Work } from './work.ts';

/** Where a run works, with the index of how that folder stood at its start. */
export const checkoutOf = (store: SnapshotStore, { jobId, isolated }: Work): Checkout =>
  isolated ? new Copy(store, jobId) : { folder: store.root, index: store.path('jobs', `${jobId}.index`) };

interface Present extends Checkout {
  /** Whether it differs from the run's start. */
  changed: boolean;
  /** What is in the folder, but not in the index. */
  ignored: string[];
}

/** Lends an index that holds the run's folder as it is now. */
export function withPresent<T>(
  store: SnapshotStore,
  { work, session }: { work: Work; session: Activity },
  use: (present: Present) => Promise<T>,
): Promise<T> {
  const start = checkoutOf(store, work);
  return store.withIndex(start.index, async (index) => {
    const present = { folder: start.folder, index };
    const found = await scan(store, present);
    // The scan refreshed the index, which spares the next one from reading files again.
    store.keepIndex(index, start.index);
    // The job may have edited a .gitignore, so its own rules do not decide.
    const byProject = work.isolated ? await ignoredByProject(store, found.added) : [];
    const isIgnored = coveredBy([...session.ignored, ...byProject]);
    // In place, an agent can write only in the working directory. Changes elsewhere are someone else's.
    const isOurs = (path: string): boolean => work.isolated || !fromFolder(work, path).startsWith('../');
    const changed = await record(store, present, {
      ...found,
      added: found.added.filter((path) => isOurs(path) && !isIgnored(path)),
      modified: found.modified.filter(isOurs),
      deleted: found.deleted.filter(isOurs),
    });
    return use({ ...present, changed, ignored: [...found.ignored, ...found.added.filter(isIgnored)].filter(isOurs) });
  });
}

/** Makes `tree` the start of a run in place. */
async function moveStart(store: SnapshotStore, work: Work, run: Changeset, tree: string): Promise<void> {
  const start = checkoutOf(store, work).index;
  await store.withIndex(start, async (index) => {
    await writeEntries(store, index, await entriesOf(store, { before: run.before, after: tree }));
    store.keepIndex(index, start);
  });
}

/** The run as its folder shows it now. For a run in place, the caller holds the project's lock. */
export async function measureChangeset(
  store: SnapshotStore,
  ledger: { work: Work; session: Activity },
  run: Changeset,
): Promise<{ run: Changeset; ignored: string[] }> {
  const before = ledger.work.isolated ? run.before : await skipLandings(store, ledger.work.jobId, run.before);
  if (before !== run.before) await moveStart(store, ledger.work, run, before);
  return withPresent(store, ledger, async ({ index, changed, ignored }) => ({
    run: { ...run, before, after: changed ? await writeTree(store, index) : before },
    ignored,
  }));
}
