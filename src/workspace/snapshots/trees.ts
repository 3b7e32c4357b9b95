import { asRecords, gitFailed, lineOf, recordsOf, tryGit } from '../../system/git.ts';
import { parentsOf } from '../owns.ts';
import type { SnapshotStore } from './store.ts';

/** A file or symlink as git stores it. */
export interface Blob {
  mode: string;
  id: string;
}

/** Two tree ids. */
export interface Patch {
  before: string;
  after: string;
}

/** One path of a patch. A side on which it does not exist is absent. */
export interface Entry {
  path: string;
  before?: Blob;
  after?: Blob;
  /** Absent for a binary file. */
  lines?: { added: number; removed: number };
}

const blobOf = (mode = '', id = ''): Blob | undefined => (mode === '000000' ? undefined : { mode, id });

async function compare(store: SnapshotStore, { before, after }: Patch): Promise<Entry[]> {
  const records = recordsOf(
    await store.git(['diff-tree', '-r', '-z', '--no-renames', '--raw', '--numstat', before, after]),
  );
  // Two records for each path, and then one for each with its lines.
  const count = records.length / 3;
  return Array.from({ length: count }, (_, at) => {
    const [oldMode, newMode, oldId, newId] = records[2 * at]?.slice(1).split(' ') ?? [];
    const [, added, removed] = /^(\d+)\t(\d+)/.exec(records[2 * count + at] ?? '') ?? [];
    return {
      path: records[2 * at + 1] ?? '',
      before: blobOf(oldMode, oldId),
      after: blobOf(newMode, newId),
      lines: added ? { added: Number(added), removed: Number(removed) } : undefined,
    };
  });
}

export async function entriesOf(store: SnapshotStore, patch: Patch): Promise<Entry[]> {
  if (patch.before === patch.after) return [];
  const key = patch.before + patch.after;
  const entries = store.comparisons.get(key) ?? (await compare(store, patch));
  store.comparisons.set(key, entries);
  return entries;
}

export async function pathsOf(store: SnapshotStore, patches: Patch[]): Promise<string[]> {
  const entries = await Promise.all(patches.map((patch) => entriesOf(store, patch)));
  return entries.flat().map(({ path }) => path);
}

/** How many lines differ. Not a number for a binary file. */
export const distanceOf = ({ lines }: Entry): number => (lines ? lines.added + lines.removed : Number.NaN);

/** The new path of each file that a patch renames, by its old one. */
export async function renamesIn(store: SnapshotStore, { before, after }: Patch): Promise<Map<string, string>> {
  const output = await store.git(['diff-tree', '-r', '-z', '-M', '--diff-filter=R', '--name-status', before, after]);
  return new Map(
    [...String(output).matchAll(/R\d+\0([^\0]+)\0([^\0]+)\0/g)].map(([, from = '', to = '']) => [from, to]),
  );
}

export const reversed = ({ before, after }: Patch): Patch => ({ before: after, after: before });

/** Sets each path of an index to its `after`. */
export async function writeEntries(store: SnapshotStore, index: string, entries: Entry[]): Promise<void> {
  if (entries.length === 0) return;
  const records = entries.map(({ path, after }) => `${after?.mode ?? 0} ${after?.id ?? '0'.repeat(40)}\t${path}`);
  await store.git(['update-index', '-z', '--index-info'], { index, input: asRecords(records) });
}

export const writeTree = async (store: SnapshotStore, index: string): Promise<string> =>
  lineOf(await store.git(['write-tree'], { index }));

const commitOf = async (store: SnapshotStore, tree: string, parent?: string): Promise<string> =>
  lineOf(await store.git(['commit-tree', '-m', 'A snapshot', ...(parent ? ['-p', parent] : []), tree]));

type Merge = { tree: string } | { conflicts: string[] };

async function mergeOne(store: SnapshotStore, onto: string, { before, after }: Patch): Promise<Merge> {
  if (onto === before) return { tree: after };
  if (before === after || onto === after) return { tree: onto };
  const base = await commitOf(store, before);
  const sides = await Promise.all([onto, after].map((tree) => commitOf(store, tree, base)));
  const args = ['merge-tree', '--write-tree', '--name-only', '--no-messages', '-z', ...sides];
  const output = await tryGit(args, store.call());
  const [tree, ...conflicts] = recordsOf(output.stdout);
  if (!tree) throw gitFailed(args[0], output);
  // Git names a file that is in a folder's way after its commit.
  return output.code === 0 ? { tree } : { conflicts: conflicts.map((path) => path.replace(/~[0-9a-f]{40}$/, '')) };
}

/** Merges patches onto a tree, in order. Writes no file. */
export async function merge(store: SnapshotStore, onto: string, patches: Patch[]): Promise<Merge> {
  let result: Merge = { tree: onto };
  for (const patch of patches) {
    if ('conflicts' in result) break;
    result = await mergeOne(store, result.tree, patch);
  }
  return result;
}

/** A tree with each of these paths set to its `after`. */
export const withEntries = (store: SnapshotStore, tree: string, entries: Entry[]): Promise<string> =>
  store.withIndex(undefined, async (index) => {
    await store.git(['read-tree', tree], { index });
    await writeEntries(store, index, entries);
    return writeTree(store, index);
  });

/** Merges the files of a patch that fit onto a tree, and gives the others as a patch of their own. */
export async function splitMerge(
  store: SnapshotStore,
  onto: string,
  patch: Patch,
): Promise<{ tree: string; clashing?: Patch }> {
  let merged = await mergeOne(store, onto, patch);
  if ('tree' in merged) return merged;
  const { before } = patch;
  const entries = await entriesOf(store, patch);
  let fitting = entries;
  while ('conflicts' in merged) {
    const conflicts = new Set(merged.conflicts);
    const rest = fitting.filter(({ path }) => ![path, ...parentsOf(path)].some((each) => conflicts.has(each)));
    // After a rename, git names a path that the patch does not have.
    if (rest.length === fitting.length) return { tree: onto, clashing: patch };
    fitting = rest;
    merged = await mergeOne(store, onto, { before, after: await withEntries(store, before, fitting) });
  }
  const fits = new Set(fitting);
  const clashing = entries.filter((entry) => !fits.has(entry));
  return { tree: merged.tree, clashing: { before, after: await withEntries(store, before, clashing) } };
}

export const readBlob = async (store: SnapshotStore, blob: Blob | undefined): Promise<Buffer | undefined> =>
  blob && store.git(['cat-file', 'blob', blob.id]);
