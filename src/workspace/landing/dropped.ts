import type { SnapshotStore } from '../snapshots/store.ts';
import { distanceOf, type Entry, entriesOf, type Patch, readBlob } from '../snapshots/trees.ts';

// After a clash, a follow-up finds the user's version of a file, and has to make all of its edits to that file again.

/**
 * Whether `current` leaves out an edit of `earlier` that did not clash, and puts nothing in its place. An agent that
 * writes as much as before, or at some new place in the file, may have done the same work in another way.
 */
async function lacksEdits(store: SnapshotStore, current: Entry, earlier: Entry): Promise<boolean> {
  if (!(distanceOf(current) < distanceOf(earlier))) return false;
  const blobs = [current.before, current.after, earlier.before, earlier.after];
  const [users, redone, base, first] = await Promise.all(blobs.map((blob) => readBlob(store, blob)));
  if (!users || !redone || !base || !first) return false;
  const withFirstEdits = (content: Buffer, winner: string): Promise<Buffer> =>
    store.withFiles([content, base, first], (files) => store.git(['merge-file', '--stdout', winner, ...files]));
  if ((await withFirstEdits(redone, '--ours')).equals(redone)) return false;
  return (await withFirstEdits(redone, '--theirs')).equals(await withFirstEdits(users, '--theirs'));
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
