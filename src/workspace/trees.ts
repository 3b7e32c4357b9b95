import { asRecords, gitFailed, lineOf, recordsOf, tryGit } from './git.ts';
import { parentsOf } from './owns.ts';
import type { Shadow } from './shadow.ts';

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
}

const blobOf = (mode = '', id = ''): Blob | undefined => (mode === '000000' ? undefined : { mode, id });

export async function entriesOf(shadow: Shadow, { before, after }: Patch): Promise<Entry[]> {
  if (before === after) return [];
  const output = await shadow.git(['diff-tree', '-r', '-z', '--no-renames', before, after]);
  return [...output.toString().matchAll(/:(\d+) (\d+) (\w+) (\w+) \w\0([^\0]+)\0/g)].map(
    ([, oldMode, newMode, oldId, newId, path = '']) => ({
      path,
      before: blobOf(oldMode, oldId),
      after: blobOf(newMode, newId),
    }),
  );
}

/** Lines added and removed, by path. Binary files are left out. */
export async function lineCounts(
  shadow: Shadow,
  { before, after }: Patch,
): Promise<Map<string, { added: number; removed: number }>> {
  if (before === after) return new Map();
  const records = recordsOf(await shadow.git(['diff-tree', '-r', '-z', '--no-renames', '--numstat', before, after]));
  return new Map(
    records.flatMap((record) => {
      const [, added, removed, path] = /^(\d+)\t(\d+)\t(.+)$/s.exec(record) ?? [];
      return path ? [[path, { added: Number(added), removed: Number(removed) }]] : [];
    }),
  );
}

/** Sets each path of an index to its `after`. */
export async function writeEntries(shadow: Shadow, index: string, entries: Entry[]): Promise<void> {
  if (entries.length === 0) return;
  const records = entries.map(({ path, after }) => `${after?.mode ?? 0} ${after?.id ?? '0'.repeat(40)}\t${path}`);
  await shadow.git(['update-index', '-z', '--index-info'], { index, input: asRecords(records) });
}

export const writeTree = async (shadow: Shadow, index: string): Promise<string> =>
  lineOf(await shadow.git(['write-tree'], { index }));

export const commitOf = async (shadow: Shadow, tree: string, parent?: string): Promise<string> =>
  lineOf(await shadow.git(['commit-tree', '-m', 'The project at the start', ...(parent ? ['-p', parent] : []), tree]));

type Merge = { tree: string } | { conflicts: string[] };

async function mergeOne(shadow: Shadow, onto: string, { before, after }: Patch): Promise<Merge> {
  if (onto === before) return { tree: after };
  if (before === after) return { tree: onto };
  const base = await commitOf(shadow, before);
  const sides = await Promise.all([onto, after].map((tree) => commitOf(shadow, tree, base)));
  const args = ['merge-tree', '--write-tree', '--name-only', '--no-messages', '-z', ...sides];
  const output = await tryGit(args, shadow.call());
  const [tree, ...conflicts] = recordsOf(output.stdout);
  if (!tree) throw gitFailed(args[0], output);
  // Git names a file that is in a folder's way after its commit.
  return output.code === 0 ? { tree } : { conflicts: conflicts.map((path) => path.replace(/~[0-9a-f]{40}$/, '')) };
}

/** Merges patches onto a tree, in order. Writes no file. */
export async function merge(shadow: Shadow, onto: string, patches: Patch[]): Promise<Merge> {
  let result: Merge = { tree: onto };
  for (const patch of patches) {
    if ('conflicts' in result) break;
    result = await mergeOne(shadow, result.tree, patch);
  }
  return result;
}

const withEntries = (shadow: Shadow, tree: string, entries: Entry[]): Promise<string> =>
  shadow.withIndex(undefined, async (index) => {
    await shadow.git(['read-tree', tree], { index });
    await writeEntries(shadow, index, entries);
    return writeTree(shadow, index);
  });

/** Merges the files of a patch that fit onto a tree, and gives the others as a patch of their own. */
export async function splitMerge(
  shadow: Shadow,
  onto: string,
  patch: Patch,
): Promise<{ tree: string; clashing?: Patch }> {
  let merged = await mergeOne(shadow, onto, patch);
  if ('tree' in merged) return merged;
  const { before } = patch;
  const entries = await entriesOf(shadow, patch);
  let fitting = entries;
  while ('conflicts' in merged) {
    const conflicts = new Set(merged.conflicts);
    const rest = fitting.filter(({ path }) => ![path, ...parentsOf(path)].some((each) => conflicts.has(each)));
    // After a rename, git names a path that the patch does not have.
    if (rest.length === fitting.length) return { tree: onto, clashing: patch };
    fitting = rest;
    merged = await mergeOne(shadow, onto, { before, after: await withEntries(shadow, before, fitting) });
  }
  const fits = new Set(fitting);
  const clashing = entries.filter((entry) => !fits.has(entry));
  return { tree: merged.tree, clashing: { before, after: await withEntries(shadow, before, clashing) } };
}

/** The contents of blobs, by id. */
export async function readBlobs(shadow: Shadow, ids: string[]): Promise<Map<string, Buffer>> {
  const contents = new Map<string, Buffer>();
  if (ids.length === 0) return contents;
  const output = await shadow.git(['cat-file', '--batch'], { input: `${ids.join('\n')}\n` });
  for (let offset = 0; offset < output.length; ) {
    const start = output.indexOf('\n', offset) + 1;
    const [id = '', , size] = output.toString('latin1', offset, start).split(' ');
    if (!size) throw new Error(`The snapshots in ${shadow.path()} are damaged: ${id} is missing`);
    contents.set(id, output.subarray(start, start + Number(size)));
    offset = start + Number(size) + 1;
  }
  return contents;
}
