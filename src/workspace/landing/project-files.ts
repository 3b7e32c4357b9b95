import { createHash } from 'node:crypto';
import {
  chmodSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  renameSync,
  rmdirSync,
  rmSync,
  type Stats,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { ifPresent, isInside, listFolder } from '../../system/files.ts';
import { parentsOf } from '../owns.ts';
import { storableSize } from '../snapshots/scan.ts';
import type { Blob, Entry } from '../snapshots/trees.ts';

// The only code that writes into the user's project. Git's own checkout is not used: it overwrites ignored files.

const SYMLINK = '120000';
const EXECUTABLE = '100755';
const TEMPORARY = '.crewmesh-landing';

const statsOf = (path: string): Stats | undefined => ifPresent(() => lstatSync(path));

/** The topmost parent that is a file or a symlink. Nothing is ever read or written through it. */
const blockerOf = (root: string, path: string): string | undefined =>
  parentsOf(path).findLast((parent) => statsOf(join(root, parent))?.isDirectory() === false);

/** Whether the disk has `blob` at `path`; for no blob, whether it has no file there. */
function holds(root: string, path: string, blob: Blob | undefined): boolean {
  const file = join(root, path);
  const stats = blockerOf(root, path) ? undefined : statsOf(file);
  if (!stats || stats.isDirectory()) return !blob;
  if (!blob || storableSize(file) === undefined) return false;
  // The executable bit is not compared, because some file systems do not keep it.
  if (stats.isSymbolicLink() !== (blob.mode === SYMLINK)) return false;
  const content = stats.isSymbolicLink() ? readlinkSync(file, 'buffer') : readFileSync(file);
  return createHash('sha1').update(`blob ${content.length}\0`).update(content).digest('hex') === blob.id;
}

function filesUnder(root: string, folder: string): string[] {
  return readdirSync(join(root, folder), { withFileTypes: true }).flatMap((entry) =>
    entry.isDirectory() ? filesUnder(root, `${folder}/${entry.name}`) : `${folder}/${entry.name}`,
  );
}

/** The entries that cannot be written without destroying something that the patch does not know of. */
export function obstructed(root: string, entries: Entry[]): Entry[] {
  const leaving = new Set(entries.filter(({ after }) => !after).map(({ path }) => path));
  return entries.filter(({ path, before, after }) => {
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

function write(file: string, blob: Blob, content: Buffer): void {
  const present = statsOf(file);
  const temporary = join(dirname(file), TEMPORARY);
  mkdirSync(dirname(file), { recursive: true });
  try {
    if (blob.mode === SYMLINK) symlinkSync(content, temporary);
    else {
      writeFileSync(temporary, content, { flag: 'wx', mode: blob.mode === EXECUTABLE ? 0o777 : 0o666 });
      if (present?.isFile()) chmodSync(temporary, permissionsFor(blob, present.mode));
    }
    if (present?.isDirectory()) rmSync(file, { recursive: true });
    renameSync(temporary, file);
  } catch (error) {
    rmSync(temporary, { force: true });
    throw error;
  }
}

/** Where a landing happens. The working directory stays, even when it is left empty. */
interface Place {
  root: string;
  folder: string;
}

/**
 * Turns each path that holds its `before` into its `after`, one atomic step a file. None may be obstructed. Running it
 * again after a crash finishes the rest.
 */
export function writeFiles({ root, folder }: Place, entries: Entry[], contents: Map<string, Buffer>): void {
  const reachable = (): Entry[] => entries.filter(({ path }) => !blockerOf(root, path));
  for (const { path, before, after } of reachable()) {
    const leftover = join(root, dirname(path), TEMPORARY);
    if (storableSize(leftover) !== undefined) rmSync(leftover);
    if (!after && holds(root, path, before)) rmSync(join(root, path));
  }
  for (const { path, before, after } of entries) {
    const content = after && contents.get(after.id);
    if (content && !blockerOf(root, path) && holds(root, path, before)) write(join(root, path), after, content);
  }
  const emptied = new Set(reachable().flatMap(({ path, after }) => (after ? [] : parentsOf(path))));
  for (const parent of [...emptied].sort().reverse()) {
    const path = join(root, parent);
    if (!isInside(path, folder) && listFolder(path).length === 0) ifPresent(() => rmdirSync(path));
  }
}
