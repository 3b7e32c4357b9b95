import { existsSync, lstatSync } from 'node:fs';
import { join } from 'node:path';
import { ifPresent } from '../../system/files.ts';
import { recordsOf, tryGit } from '../../system/git.ts';
import { parentsOf } from '../owns.ts';
import { userIndexOf } from '../snapshots/import.ts';
import { byPath, type IndexEntry } from '../snapshots/index-file.ts';
import type { Repo } from '../snapshots/repos.ts';
import type { SnapshotStore } from '../snapshots/store.ts';
import { type Entry, entriesOf, type Patch } from '../snapshots/trees.ts';

// `git reset --hard`, `git stash` or `git checkout HEAD -- .` in a copy takes the user's uncommitted work along with the
// agent's, and landing would then take it from the project too. Such a command leaves the copy's index in step with the
// file, which an edit does not.

/** A file system's clock runs behind ours by up to a tick. */
const CLOCK_TICK_MS = 20;

interface OwnRepo {
  /** The top of the copy. */
  tree: string;
  /** The user's, of which the copy has a replica. */
  repo: Repo;
  /** What HEAD was, and the time, when the agent began. */
  commit: string;
  since: number;
}

/** The copy's index, if git has written it since the agent began. */
function usedIndex({ tree, repo, since }: OwnRepo): Map<string, IndexEntry> | undefined {
  const gitDir = join(tree, '.git');
  try {
    const stats = lstatSync(join(gitDir, 'index'));
    return stats.isFile() && stats.mtimeMs >= since - CLOCK_TICK_MS
      ? byPath(userIndexOf({ ...repo, gitDir }))
      : undefined;
  } catch {
    // The agent may have left anything there.
    return undefined;
  }
}

/** Goes by time and size, since git may have converted the content, as with CRLF or LFS. */
function isAsGitLeftIt(file: string, { mtime, size }: IndexEntry): boolean {
  const stats = ifPresent(() => lstatSync(file));
  return stats !== undefined && stats.size % 2 ** 32 === size && Math.abs(stats.mtimeMs - mtime * 1000) < 0.01;
}

/** The changed files that the agent's git seems to have sent back to the last commit. */
export async function discardedByGit(store: SnapshotStore, patch: Patch, own: OwnRepo): Promise<string[]> {
  const { tree, commit } = own;
  const index = commit ? usedIndex(own) : undefined;
  if (!index) return [];
  const isByGit = ({ path, before, after }: Entry): boolean => {
    const indexed = index.get(path);
    if (before?.id === after?.id || parentsOf(path).some((parent) => existsSync(join(tree, parent, '.git'))))
      return false;
    return indexed ? isAsGitLeftIt(join(tree, path), indexed) : !after;
  };
  const suspects = (await entriesOf(store, patch)).filter(isByGit);
  if (suspects.length === 0) return [];

  const { stdout } = await tryGit(['ls-tree', '-r', '-z', commit], { cwd: store.root });
  const committed = new Map(
    recordsOf(stdout).map((record) => [record.slice(record.indexOf('\t') + 1), record.split(/\s/)[2]]),
  );
  const ofUser = byPath(userIndexOf(own.repo));
  const found = suspects.filter(({ path, before }) => {
    const id = committed.get(path);
    // To settle a conflict of the user's, the agent may well take the last commit's side.
    return index.get(path)?.id === id && before?.id !== id && !ofUser.get(path)?.isInConflict;
  });
  // `git rm` and `git mv` also remove a new file of the user's, but on purpose. Reset and stash leave ORIG_HEAD.
  const isAccident = found.some(({ after }) => after) || existsSync(join(tree, '.git', 'ORIG_HEAD'));
  return isAccident ? found.map(({ path }) => path) : [];
}
