import { readFileSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { stagingEnvironment } from '../../sandbox/git-folders.ts';
import { ifPresent } from '../../system/files.ts';
import { git, lineOf, recordsOf, tryGit } from '../../system/git.ts';
import { buildIndex, byPath, type IndexEntry, parseIndex } from './index-file.ts';
import { type Repo, usesSha1 } from './repos.ts';
import type { Snapshot } from './snapshot.ts';
import type { SnapshotStore } from './store.ts';
import { type Entry, withEntries } from './trees.ts';

// Takes what the user's git has stored already. The objects are copied, so that no snapshot depends on their repo.

export const borrowing = ({ commonDir }: Repo): NodeJS.ProcessEnv => ({
  GIT_ALTERNATE_OBJECT_DIRECTORIES: JSON.stringify(join(commonDir, 'objects')),
});

const SUBMODULE_MODE = '160000';

const asLines = (ids: Iterable<string>): string => [...new Set(ids)].map((id) => `${id}\n`).join('');

async function importObjects(store: SnapshotStore, repo: Repo, ids: string[]): Promise<void> {
  if (ids.length === 0) return;
  const args = ['pack-objects', '-q', '--window=0', store.path('objects', 'pack', 'pack')];
  await store.git(args, { env: borrowing(repo), input: asLines(ids) });
}

/** What the user's index lists. Names that git left empty or that are not UTF-8 are left out. */
export function userIndexOf(repo: Repo): IndexEntry[] {
  const bytes = usesSha1(repo) ? ifPresent(() => readFileSync(join(repo.gitDir, 'index'))) : undefined;
  return bytes?.length ? parseIndex(bytes).filter(({ path }) => path && !path.includes('\uFFFD')) : [];
}

/** Whether a file is as the user's index has it, going by a snapshot's entry. Git may have converted its content. */
export const isAsIndexed = (file: IndexEntry, indexed: IndexEntry): boolean =>
  file.hasContentOf(indexed) || (file.mtime === indexed.mtime && file.size === indexed.size);

/** Writes a project's first index from the user's own, so that files which git knows need not be read. */
export async function seedIndex(store: SnapshotStore, repo: Repo, index: string): Promise<void> {
  // Git stores what a filter made of a file. Line ends and LFS show in the size, but another filter might not.
  if (!usesSha1(repo) || repo.config.some(([key]) => /^filter\.(?!lfs\.)/.test(key))) return;
  const { mtime } = statSync(join(repo.gitDir, 'index'));
  const entries = userIndexOf(repo).filter(({ isPlain }) => isPlain);
  const input = entries.map(({ id }) => `${id}\n`).join('');
  const [output, folders] = await Promise.all([
    store.git(['cat-file', '--buffer', '--batch-check=%(objectsize)'], { env: borrowing(repo), input }),
    // Most of the last commit's trees are the snapshot's too, and one pack is far faster to write than a file for each.
    tryGit(['ls-tree', '-r', '-d', '-z', 'HEAD'], { cwd: store.root }),
  ]);
  const sizes = lineOf(output).split('\n');
  const unconverted = entries.filter(({ size }, at) => String(size) === sizes[at]);
  const trees = recordsOf(folders.stdout).flatMap((record) => /^\d+ tree (\w+)/.exec(record)?.[1] ?? []);
  await importObjects(store, repo, [...unconverted.map(({ id }) => id), ...trees]);
  writeFileSync(index, buildIndex(unconverted));
  // Git reads a file again unless it is older than the index.
  utimesSync(index, mtime, mtime);
}

/** The tree of one of the user's commits, or else of their index. Submodules stay as they are now. */
export async function importCommit(store: SnapshotStore, now: Snapshot, repo: Repo, commit?: string): Promise<string> {
  const [indexed, present] = [byPath(userIndexOf(repo)), byPath(parseIndex(now.files))];
  const missing: Entry[] = [];
  const listing = commit ? ['ls-tree', '-r', '-z', commit] : ['ls-files', '--stage', '-z'];
  for (const record of recordsOf(await git(listing, { cwd: store.root, env: stagingEnvironment(store.root) }))) {
    const [, mode = '', id = '', path = ''] = /^(\d+) (?:[a-z]+ )?(\w+)(?: \d)?\t(.+)$/s.exec(record) ?? [];
    const [known, file] = [indexed.get(path), present.get(path)];
    const isPresent = known?.id === id && file?.mode === mode && isAsIndexed(file, known);
    if (mode !== SUBMODULE_MODE && !isPresent) missing.push({ path, after: { mode, id } });
    present.delete(path);
  }
  await importObjects(
    store,
    repo,
    missing.flatMap(({ after }) => after?.id ?? []),
  );
  const later = [...present.keys()].filter((path) => !now.repos.some((each) => path.startsWith(`${each.path}/`)));
  return withEntries(store, now.tree, [...later.map((path) => ({ path })), ...missing]);
}
