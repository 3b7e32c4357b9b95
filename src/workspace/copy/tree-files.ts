import {
  chmodSync,
  constants,
  lstatSync,
  lutimesSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  type Stats,
} from 'node:fs';
import { join } from 'node:path';
import { ifPresent, realPath, writeAtomic } from '../../system/files.ts';
import { lazy } from '../../system/lazy.ts';
import { pacer } from '../../system/pacer.ts';
import { byPath, type IndexEntry, parseIndex, sealIndex } from '../snapshots/index-file.ts';
import type { Checkout } from '../snapshots/store.ts';
import { throwAway } from './pool.ts';

// What git's checkout leaves undone in a copy.

/** Node sets times to the microsecond. */
const TIME_PRECISION = 3e-6;

/** Makes a folder, unless a symlink would take it elsewhere or a file is in its way. */
export function makeFolder(path: string): boolean {
  const present = ifPresent(() => lstatSync(path, { throwIfNoEntry: false }));
  if (realPath(path) !== path || (present && !present.isDirectory())) return false;
  return ifPresent(() => mkdirSync(path, { recursive: true }) ?? path) !== undefined;
}

const umask = lazy(() => process.umask());

/** Gives a file or folder the permissions of a new one. Git would reset only the executable bit. */
export function resetMode(path: string, { mode }: Stats): void {
  const usual = (mode & (constants.S_IFDIR | 0o100) ? 0o777 : 0o666) & ~umask();
  if ((mode & 0o777) !== usual) chmodSync(path, usual);
}

/**
 * Removes all that the index does not list, but for `spared`, and resets the permissions of the rest. Unlike
 * `git clean`, it misses no `.git` and no socket.
 */
export async function sweep({ folder, index }: Checkout, spared: string[], pool: string): Promise<void> {
  const listed = new Set(parseIndex(readFileSync(index)).map(({ path }) => path));
  const files = new Set([...listed, ...spared]);
  const folders = new Set(['']);
  for (const path of files) {
    for (
      let end = path.lastIndexOf('/');
      end > 0 && !folders.has(path.slice(0, end));
      end = path.lastIndexOf('/', end - 1)
    ) {
      folders.add(path.slice(0, end));
    }
  }
  const pace = pacer();
  chmodSync(folder, 0o700);
  const pending = [''];
  for (const parent of pending) {
    for (const entry of readdirSync(join(folder, parent), { withFileTypes: true })) {
      const path = parent ? `${parent}/${entry.name}` : entry.name;
      if (entry.isFile() ? listed.has(path) : entry.isDirectory() && folders.has(path))
        resetMode(`${folder}/${path}`, lstatSync(`${folder}/${path}`));
      if (files.has(path)) continue;
      if (!entry.isDirectory()) rmSync(join(folder, path));
      else if (folders.has(path)) pending.push(path);
      else {
        // Only a folder that can be written can be moved.
        chmodSync(join(folder, path), 0o700);
        void throwAway(pool, join(folder, path));
      }
    }
    await pace();
  }
}

/**
 * Build tools go by times. So a file that the user has too gets their time, which fits their build output, and any
 * other is stamped as new. So is one that has been saved in `project`, if that is given, since its index was made: the
 * output may have been built from that. Gives the paths that it stamped.
 */
export async function matchTimes(
  { folder, index }: Checkout,
  projectIndex: Buffer,
  project?: string,
): Promise<string[]> {
  const wasSaved = ({ path, mtime }: IndexEntry): boolean =>
    project !== undefined &&
    Math.abs((ifPresent(() => lstatSync(`${project}/${path}`).mtimeMs) ?? 0) / 1000 - mtime) >= 1;
  const bytes = readFileSync(index);
  const originals = byPath(parseIndex(projectIndex));
  const stamped: string[] = [];
  const pace = pacer();
  for (const entry of parseIndex(bytes)) {
    const original = originals.get(entry.path);
    await pace();
    const time = original?.hasContentOf(entry) && !wasSaved(original) ? original.mtime : Date.now() / 1000;
    if (Math.abs(entry.mtime - time) < TIME_PRECISION) continue;
    const file = `${folder}/${entry.path}`;
    lutimesSync(file, time, time);
    entry.setTimes(lstatSync(file, { bigint: true }));
    stamped.push(entry.path);
  }
  if (stamped.length > 0) writeAtomic(index, sealIndex(bytes));
  return stamped;
}
