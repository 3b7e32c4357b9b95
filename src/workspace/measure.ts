import { skipLandings } from './company.ts';
import { Copy } from './copy.ts';
import { ignoredByProject } from './ignore-rules.ts';
import { coveredBy, record, scan } from './scan.ts';
import type { Checkout, Shadow } from './shadow.ts';
import { entriesOf, writeEntries, writeTree } from './trees.ts';
import { fromFolder, type Run, type Session, type Work } from './work.ts';

/** Where a run works, with the index of how that folder stood at its start. */
export const checkoutOf = (shadow: Shadow, { jobId, isolated }: Work): Checkout =>
  isolated ? new Copy(shadow, jobId) : { folder: shadow.root, index: shadow.path('jobs', `${jobId}.index`) };

interface Present extends Checkout {
  /** Whether it differs from the run's start. */
  changed: boolean;
  /** What is in the folder, but not in the index. */
  ignored: string[];
}

/** Lends an index that holds the run's folder as it is now. */
export function withPresent<T>(
  shadow: Shadow,
  { work, session }: { work: Work; session: Session },
  use: (present: Present) => Promise<T>,
): Promise<T> {
  const start = checkoutOf(shadow, work);
  return shadow.withIndex(start.index, async (index) => {
    const present = { folder: start.folder, index };
    const found = await scan(shadow, present);
    // The scan refreshed the index, which spares the next one from reading files again.
    shadow.keepIndex(index, start.index);
    // The job may have edited a .gitignore, so its own rules do not decide.
    const byProject = work.isolated ? await ignoredByProject(shadow, found.added) : [];
    const isIgnored = coveredBy([...session.ignored, ...byProject]);
    // In place, an agent can write only in the working directory. Changes elsewhere are someone else's.
    const isOurs = (path: string): boolean => work.isolated || !fromFolder(work, path).startsWith('../');
    const changed = await record(shadow, present, {
      ...found,
      added: found.added.filter((path) => isOurs(path) && !isIgnored(path)),
      modified: found.modified.filter(isOurs),
      deleted: found.deleted.filter(isOurs),
    });
    return use({ ...present, changed, ignored: [...found.ignored, ...found.added.filter(isIgnored)].filter(isOurs) });
  });
}

/** Makes `tree` the start of a run in place. */
async function moveStart(shadow: Shadow, work: Work, run: Run, tree: string): Promise<void> {
  const start = checkoutOf(shadow, work).index;
  await shadow.withIndex(start, async (index) => {
    await writeEntries(shadow, index, await entriesOf(shadow, { before: run.before, after: tree }));
    shadow.keepIndex(index, start);
  });
}

/** The run as its folder shows it now. For a run in place, the caller holds the project's lock. */
export async function measureRun(
  shadow: Shadow,
  ledger: { work: Work; session: Session },
  run: Run,
): Promise<{ run: Run; ignored: string[] }> {
  const before = ledger.work.isolated ? run.before : await skipLandings(shadow, ledger.work.jobId, run.before);
  if (before !== run.before) await moveStart(shadow, ledger.work, run, before);
  return withPresent(shadow, ledger, async ({ index, changed, ignored }) => ({
    run: { ...run, before, after: changed ? await writeTree(shadow, index) : before },
    ignored,
  }));
}
