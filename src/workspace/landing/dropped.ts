import type { SnapshotStore } from '../snapshots/store.ts';
import { type Entry, entriesOf, type Patch, readBlob } from '../snapshots/trees.ts';

// After a clash, a follow-up finds the user's version of a file, and has to make all of its edits to that file again.

/** Whether some edit of `earlier` would still go into `current` without a clash, and so is missing from it. */
async function lacksEdits(store: SnapshotStore, current: Entry, earlier: Entry): Promise<boolean> {
  if (!current.lines || !earlier.lines) return false;
  const blobs = [current.after, earlier.before, earlier.after];
  const [ours, base, theirs] = await Promise.all(blobs.map((blob) => readBlob(store, blob)));
  if (!ours || !base || !theirs) return false;
  const merged = await store.withFiles([ours, base, theirs], (files) =>
    store.git(['merge-file', '--stdout', '--ours', ...files]),
  );
  return !merged.equals(ours);
}

/** Those of `paths` in which `patch` lacks edits of the patches that had clashed. */
export async function droppedFrom(
  store: SnapshotStore,
  patch: Patch,
  paths: string[],
  clashed: Patch[],
): Promise<string[]> {
  if (paths.length === 0) return [];
  const written = await entriesOf(store, patch);
  const earlier = (await Promise.all(clashed.map((each) => entriesOf(store, each)))).flat();
  const dropped: string[] = [];
  for (const path of new Set(paths)) {
    const [now, then] = [written, earlier].map((entries) => entries.findLast((entry) => entry.path === path));
    if (!now || (then && (await lacksEdits(store, now, then)))) dropped.push(path);
  }
  return dropped;
}
