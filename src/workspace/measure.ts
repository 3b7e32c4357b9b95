import { posix } from 'node:path';
import { Copy } from './copy/copy.ts';
import { withOriginals } from './large-files.ts';
import { skipLandings } from './other-writers.ts';
import { namedByOwns, ownedFiles } from './owned-ignored.ts';
import { ignoredByProject } from './snapshots/ignore-rules.ts';
import { coveredBy, record, type Scan, scan } from './snapshots/scan.ts';
import type { Checkout, SnapshotStore } from './snapshots/store.ts';
import { entriesOf, pathsOf, writeEntries, writeTree } from './snapshots/trees.ts';
import { type Changeset, copyNameOf, fromFolder, type Ledger, type Work } from './work.ts';

export interface Measured {
  changeset: Changeset;
  /** What is in the folder, but is no part of the changeset or of the project's snapshot. */
  ignored: string[];
}

/** Where a run works. In place, the index holds how the project stood at the start; in a copy, how it was last seen. */
export const checkoutOf = (store: SnapshotStore, work: Work): Checkout =>
  work.isolated
    ? new Copy(store, copyNameOf(work))
    : { folder: store.root, index: store.path('jobs', `${work.jobId}.index`) };

/** Brings an index up to date with those of a scan's findings that are the job's work. */
async function recordScan(
  store: SnapshotStore,
  { work, session }: Required<Ledger>,
  present: Checkout,
  changeset: Changeset,
  found: Scan,
): Promise<Measured> {
  // Once the job has edited a .gitignore, its own rules no longer say what the project ignores.
  const touched = [
    ...found.added,
    ...found.modified,
    ...found.deleted,
    ...(work.isolated ? await pathsOf(store, [changeset]) : []),
  ];
  const hasOwnRules = work.isolated && touched.some((path) => posix.basename(path) === '.gitignore');
  const isIgnored = coveredBy([...session.ignored, ...(hasOwnRules ? await ignoredByProject(store, found.added) : [])]);
  // In place, an agent can write only in the working directory. Changes elsewhere are someone else's.
  const isOurs = (path: string): boolean => work.isolated || !fromFolder(work, path).startsWith('../');
  const ignored = [...found.ignored, ...found.added.filter(isIgnored)].filter(isOurs);
  const named = await namedByOwns(store, work, ignored, session.owns);
  await record(store, present, {
    ...found,
    added: [
      ...found.added.filter((path) => isOurs(path) && !isIgnored(path)),
      ...ownedFiles(present.folder, work, named, session.owns),
    ],
    modified: found.modified.filter(isOurs),
    deleted: found.deleted.filter(isOurs),
  });
  return {
    changeset: { ...changeset, after: await writeTree(store, present.index) },
    ignored: ignored.filter((path) => !named.includes(path)),
  };
}

/**
 * The last run as its folder shows it now. For a run in place, the caller holds the project's lock. With `isPeek` it
 * changes nothing, so any process may ask while the job runs; otherwise the caller saves the result.
 */
export async function measureChangeset(
  store: SnapshotStore,
  ledger: Required<Ledger>,
  changeset: Changeset,
  { isPeek = false } = {},
): Promise<Measured> {
  const { isolated, jobId } = ledger.work;
  const { folder, index: start } = checkoutOf(store, ledger.work);
  const { large, ignored } = ledger.session;
  const clones = new Copy(store, copyNameOf(ledger.work)).compareClones(large);
  const isLeftOut = (path: string): boolean => !large?.includes(path) || clones.unchanged.includes(path);
  const session = { ...ledger.session, ignored: ignored.filter(isLeftOut) };
  const before = await (isolated
    ? withOriginals(store, changeset.before, clones.changed)
    : skipLandings(store, jobId, changeset.before));
  return store.withIndex(start, async (index) => {
    const keep = (): void => (isPeek ? undefined : store.keepIndex(index, start));
    if (!isolated)
      await writeEntries(store, index, await entriesOf(store, { before: changeset.before, after: before }));
    const found = await scan(store, { folder, index });
    // The scan refreshed the index, which spares the next one from reading files again.
    keep();
    const measured = await recordScan(
      store,
      { ...ledger, session },
      { folder, index },
      { ...changeset, before },
      found,
    );
    if (isolated) keep();
    return measured;
  });
}
