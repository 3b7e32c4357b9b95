import { accessSync, constants, existsSync, lstatSync, readFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { ifPresent, listFolder } from '../../system/files.ts';
import { asRecords, gitFailed, tryGit } from '../../system/git.ts';
import { parentsOf } from '../owns.ts';
import { parseIndex } from './index-file.ts';
import type { Checkout, SnapshotStore } from './store.ts';
import { writeEntries } from './trees.ts';

/** How a folder differs from its index. */
export interface Scan {
  added: string[];
  modified: string[];
  deleted: string[];
  /** Files, and whole folders. */
  ignored: string[];
}

const PLACEHOLDER = { mode: '100644', id: 'e69de29bb2d1d6434b8b29ae775ad8c2e48c5391' };

/** From here on, one pack is written and read faster than a file for each object. */
const PACK_FROM = 200;

/** Git's time for one pack grows with the square of its objects. */
const MOST_PER_PACK = 10_000;

/** On a disk that ignores case, git still finds Button.js after it has become button.js. Gives such old spellings. */
function respelled({ folder, index }: Checkout, added: string[]): string[] {
  const answersTo = (spelling: string, path: string): boolean =>
    spelling !== path && existsSync(join(folder, spelling));
  const probe = added.find((path) => path.toUpperCase() !== path.toLowerCase());
  if (!probe || ![probe.toUpperCase(), probe.toLowerCase()].some((spelling) => answersTo(spelling, probe))) return [];
  const folded = new Set(added.map((path) => path.toLowerCase()));
  const isListed = (path: string): boolean => listFolder(join(folder, dirname(path))).includes(basename(path));
  return (ifPresent(() => parseIndex(readFileSync(index))) ?? [])
    .map(({ path }) => path)
    .filter((path) => folded.has(path.toLowerCase()) && ![path, ...parentsOf(path)].every(isListed));
}

export async function scan(store: SnapshotStore, checkout: Checkout): Promise<Scan> {
  const output = await store.git(
    ['status', '--porcelain', '-z', '--untracked-files=all', '--ignored=matching', '--no-renames'],
    checkout,
  );
  const text = output.toString();
  // The second letter compares the disk with the index.
  const pathsOf = (letters: string): string[] =>
    [...text.matchAll(new RegExp(`(?:^|\0).[${letters}] ([^\0]+)`, 'g'))].map(([, path = '']) => path);
  const added = pathsOf('?');
  // Only a nested repo is listed as a folder. With a path under it in the index, git takes it for a plain one.
  const nested = added.filter((path) => path.endsWith('/') && !path.includes('\uFFFD'));
  if (nested.length > 0) {
    const placeholders = nested.map((path) => ({ path: `${path}.crewmesh-placeholder`, after: PLACEHOLDER }));
    await writeEntries(store, checkout.index, placeholders);
    return scan(store, checkout);
  }
  const ignored = pathsOf('!').map((path) => path.replace(/\/$/, ''));
  const deleted = new Set([...pathsOf('D'), ...respelled(checkout, added)]);
  return { added, modified: pathsOf('MT').filter((path) => !deleted.has(path)), deleted: [...deleted], ignored };
}

/** Whether a path is one of `paths` or lies under one. */
export function coveredBy(paths: string[]): (path: string) => boolean {
  const known = new Set(paths);
  return (path) => known.size > 0 && [path, ...parentsOf(path)].some((each) => known.has(each));
}

/** The size of a symlink or a readable file; undefined for anything that git could not store. */
export function storableSize(path: string): number | undefined {
  try {
    const stats = lstatSync(path);
    if (stats.isFile()) accessSync(path, constants.R_OK);
    return stats.isFile() || stats.isSymbolicLink() ? stats.size : undefined;
  } catch {
    return undefined;
  }
}

export const dropFromIndex = (store: SnapshotStore, index: string, paths: string[]): Promise<void> =>
  writeEntries(
    store,
    index,
    paths.map((path) => ({ path })),
  );

async function addSome(store: SnapshotStore, checkout: Checkout, paths: string[], tries = 3): Promise<void> {
  const files = paths.filter((path) => storableSize(join(checkout.folder, path)) !== undefined);
  if (files.length === 0) return;
  const config: Record<string, string> = files.length < PACK_FROM ? {} : { 'core.bigFileThreshold': '1' };
  const output = await tryGit(
    ['update-index', '--add', '--remove', '--replace', '-z', '--stdin'],
    store.call({ ...checkout, config, input: asRecords(files) }),
  );
  if (output.code === 0) return;
  if (tries === 1) throw gitFailed('update-index', output);
  // A file that shrinks or vanishes while git reads it stops git.
  await addSome(store, checkout, paths, tries - 1);
}

/** Stores these files as they are on disk. Those that cannot be read are passed over. */
export async function addToIndex(store: SnapshotStore, checkout: Checkout, paths: string[]): Promise<void> {
  for (let at = 0; at < paths.length; at += MOST_PER_PACK)
    await addSome(store, checkout, paths.slice(at, at + MOST_PER_PACK));
}

/** Brings the index up to date with a scan. Says whether there was anything to do. */
export async function record(
  store: SnapshotStore,
  checkout: Checkout,
  { added, modified, deleted }: Scan,
): Promise<boolean> {
  await dropFromIndex(store, checkout.index, deleted);
  await addToIndex(store, checkout, [...modified, ...added]);
  return added.length + modified.length + deleted.length > 0;
}
