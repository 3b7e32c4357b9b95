import { lineOf, recordsOf } from '../system/git.ts';
import type { ChangedClone } from './copy/mirror.ts';
import { addToIndex } from './snapshots/scan.ts';
import type { SnapshotStore } from './snapshots/store.ts';
import { writeEntries, writeTree } from './snapshots/trees.ts';

// Storing the user's large untracked files would slow every job, so a copy has clones of them. Such a file joins the
// job's changeset only once the job has changed it.

/** The tree `before`, with these files as the job found them. */
export async function withOriginals(store: SnapshotStore, before: string, changed: ChangedClone[]): Promise<string> {
  if (changed.length === 0) return before;
  const list = ['--literal-pathspecs', 'ls-tree', '-z', '--name-only', before, ...changed.map(({ path }) => path)];
  const known = recordsOf(await store.git(list));
  const missing = changed.filter(({ path }) => !known.includes(path));
  if (missing.length === 0) return before;
  return store.withIndex(undefined, async (index) => {
    await store.git(['read-tree', before], { index });
    // An original that the user has changed since is gone. This stands in for it, so that the two changes clash.
    const id = lineOf(await store.git(['hash-object', '-w', '--stdin'], { input: '\0' }));
    const standIns = missing.map(({ path }) => ({ path, after: { mode: '100644', id } }));
    await writeEntries(store, index, standIns);
    const intact = missing.filter(({ hasOriginal }) => hasOriginal).map(({ path }) => path);
    await addToIndex(store, { folder: store.root, index }, intact);
    return writeTree(store, index);
  });
}
