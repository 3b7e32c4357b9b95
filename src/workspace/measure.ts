import { Copy } from './copy.ts';
import { ignoredByProject } from './ignore-rules.ts';
import { coveredBy, record, scan } from './scan.ts';
import type { Checkout, Shadow } from './shadow.ts';
import { writeTree } from './trees.ts';
import { fromFolder, type Session, type Work } from './work.ts';

/** Where a run works, with the index of how that folder stood at its start. */
export const checkoutOf = (shadow: Shadow, { jobId, isolated }: Work): Checkout =>
  isolated ? new Copy(shadow, jobId) : { folder: shadow.root, index: shadow.path('jobs', `${jobId}.index`) };

/** Lends an index that holds the run's folder as it is now, and says whether that differs from its start. */
export function withPresent<T>(
  shadow: Shadow,
  { work, session }: { work: Work; session: Session },
  use: (present: Checkout, changed: boolean) => Promise<T>,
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
    return use(present, changed);
  });
}

/** The tree of the run's folder as it is now, or undefined where nothing has changed since its start. */
export const presentTree = (shadow: Shadow, ledger: { work: Work; session: Session }): Promise<string | undefined> =>
  withPresent(shadow, ledger, async ({ index }, changed) => (changed ? writeTree(shadow, index) : undefined));
