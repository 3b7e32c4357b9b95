import { createHash } from 'node:crypto';
import {
  chmodSync,
  closeSync,
  cpSync,
  existsSync,
  lstatSync,
  mkdirSync,
  openSync,
  readdirSync,
  readlinkSync,
  readSync,
  renameSync,
  rmdirSync,
  rmSync,
  type Stats,
} from 'node:fs';
import { open } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import pLimit from 'p-limit';
import { errnoOf } from '../../system/errors.ts';
import { digest, ifPresent, isInside, listFolder, removeTree } from '../../system/files.ts';
import { parentsOf } from '../owns.ts';
import { buildIndex, IndexEntry } from '../snapshots/index-file.ts';
import { storableSize } from '../snapshots/scan.ts';
import type { SnapshotStore } from '../snapshots/store.ts';
import type { Blob, Entry } from '../snapshots/trees.ts';
import type { Place } from '../work.ts';

// The only code that writes into the user's project. Git's own checkout is not used: it overwrites ignored files.
// Every new file is first made in a staging folder, so that the landing itself is a quick row of renames.

const SYMLINK = '120000';
const EXECUTABLE = '100755';
const STAGING = '.crewmesh-landing';

const statsOf = (path: string): Stats | undefined => ifPresent(() => lstatSync(path));

/** The topmost parent that is a file or a symlink. Nothing is ever read or written through it. */
const blockerOf = (root: string, path: string): string | undefined =>
  parentsOf(path).findLast((parent) => statsOf(join(root, parent))?.isDirectory() === false);

function blobIdOf(file: string, stats: Stats): string {
  const hash = createHash('sha1').update(`blob ${stats.size}\0`);
  if (stats.isSymbolicLink()) return hash.update(readlinkSync(file, 'buffer')).digest('hex');
  const [descriptor, chunk] = [openSync(file, 'r'), Buffer.allocUnsafe(Math.min(stats.size + 1, 2 ** 20))];
  try {
    for (let read = readSync(descriptor, chunk); read > 0; read = readSync(descriptor, chunk))
      hash.update(chunk.subarray(0, read));
  } finally {
    closeSync(descriptor);
  }
  return hash.digest('hex');
}

/** Whether the disk has `blob` at `path`; for no blob, whether it has no file there. */
function holds(root: string, path: string, blob: Blob | undefined): boolean {
  const file = join(root, path);
  const stats = blockerOf(root, path) ? undefined : statsOf(file);
  if (!stats || stats.isDirectory()) return !blob;
  if (!blob || storableSize(file) === undefined) return false;
  // The executable bit is not compared, because some file systems do not keep it.
  return stats.isSymbolicLink() === (blob.mode === SYMLINK) && ifPresent(() => blobIdOf(file, stats)) === blob.id;
}

function filesUnder(root: string, folder: string): string[] {
  return readdirSync(join(root, folder), { withFileTypes: true }).flatMap((entry) =>
    entry.isDirectory() ? filesUnder(root, `${folder}/${entry.name}`) : `${folder}/${entry.name}`,
  );
}

/** The entries that cannot be written without destroying something that the patch does not know of. */
export function obstructed(root: string, entries: Entry[]): Entry[] {
  const leaving = new Set(entries.filter(({ after }) => !after).map(({ path }) => path));
  const leavingFolded = new Set([...leaving].map((path) => path.toLowerCase()));
  return entries.filter(({ path, before, after }) => {
    // On a disk that ignores case, what answers to a new name may be the file that leaves its old one.
    if (!before && leavingFolded.has(path.toLowerCase())) return false;
    if (!holds(root, path, before)) return !holds(root, path, after);
    if (!after) return false;
    const blocker = blockerOf(root, path);
    if (blocker) return !leaving.has(blocker);
    return statsOf(join(root, path))?.isDirectory() && !filesUnder(root, path).every((file) => leaving.has(file));
  });
}

/** A private file stays private: only whether it is executable comes from the job. */
function permissionsFor(blob: Blob, present: number): number {
  const isExecutable = blob.mode === EXECUTABLE;
  if (isExecutable === Boolean(present & 0o100)) return present & 0o777;
  return isExecutable ? (present & 0o777) | ((present & 0o444) >> 2) : present & 0o666;
}

const stagedName = ({ path, after }: Entry): string => digest(`${after?.mode}${after?.id}${path}`);

async function flush(file: string): Promise<void> {
  const handle = await open(file, 'r+');
  await handle.sync().finally(() => handle.close());
}

/** Makes the new files in the staging folder, where a full disk or a power cut harms nothing. */
export async function stage(store: SnapshotStore, entries: Entry[]): Promise<void> {
  const files = entries.flatMap((entry) =>
    entry.after ? IndexEntry.of(`${STAGING}/${stagedName(entry)}`, entry.after) : [],
  );
  if (files.length === 0) return;
  files.sort((a, b) => (a.path < b.path ? -1 : 1));
  await store.withIndex(buildIndex(files), (index) =>
    store.git(['checkout-index', '-a', '-f'], { folder: store.root, index }),
  );
  const limit = pLimit(8);
  await Promise.all(files.map(({ path, mode }) => mode === SYMLINK || limit(() => flush(join(store.root, path)))));
}

export const clearStaging = (root: string): void => removeTree(join(root, STAGING));

/** Those of a landing's entries that may not have been written when its process died. */
export function unwritten(root: string, entries: Entry[]): Entry[] {
  if (!statsOf(join(root, STAGING))?.isDirectory()) return entries;
  return entries.filter((entry) => !entry.after || statsOf(join(root, STAGING, stagedName(entry))));
}

function moveIn(staged: string, file: string, blob: Blob): void {
  const present = statsOf(file);
  mkdirSync(dirname(file), { recursive: true });
  if (present?.isFile() && blob.mode !== SYMLINK) chmodSync(staged, permissionsFor(blob, present.mode));
  if (present?.isDirectory()) rmSync(file, { recursive: true });
  try {
    renameSync(staged, file);
  } catch (error) {
    if (errnoOf(error) !== 'EXDEV') throw error;
    // The file is on a volume that is mounted inside the project.
    const beside = join(dirname(file), STAGING);
    cpSync(staged, beside, { verbatimSymlinks: true });
    renameSync(beside, file);
    rmSync(staged);
  }
}

/** The working directory stays, and so does a folder that is about to be filled again. */
function removeEmptied({ root, folder }: Place, deleted: Entry[], written: Entry[]): void {
  const needed = new Set(written.flatMap(({ path }) => parentsOf(path)));
  const emptied = new Set(deleted.flatMap(({ path }) => (blockerOf(root, path) ? [] : parentsOf(path))));
  for (const parent of [...emptied].sort().reverse()) {
    const path = join(root, parent);
    if (!needed.has(parent) && !isInside(path, folder) && existsSync(path) && listFolder(path).length === 0)
      rmdirSync(path);
  }
}

/** Turns each path from its `before` into its staged `after`. Gives those that someone has changed in the meantime. */
export function writeFiles(place: Place, entries: Entry[]): Entry[] {
  const { root } = place;
  const [deleted, written] = [entries.filter(({ after }) => !after), entries.filter(({ after }) => after)];
  const missed: Entry[] = [];
  for (const entry of [...deleted, ...written]) {
    const { path, before, after } = entry;
    if (obstructed(root, [entry]).length > 0) missed.push(entry);
    else if (after) moveIn(join(root, STAGING, stagedName(entry)), join(root, path), after);
    else if (holds(root, path, before)) rmSync(join(root, path));
    if (entry === deleted.at(-1)) removeEmptied(place, deleted, written);
  }
  return missed;
}
