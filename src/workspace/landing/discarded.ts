import { existsSync, lstatSync } from 'node:fs';
import { join, posix } from 'node:path';
import { ifPresent, orNothing } from '../../system/files.ts';
import { recordsOf, tryGit } from '../../system/git.ts';
import { CHECKED_OUT, removedByGit } from '../copy/git-traces.ts';
import { borrowing, userIndexOf } from '../snapshots/import.ts';
import { byPath, type IndexEntry } from '../snapshots/index-file.ts';
import { type Repo, repoOf } from '../snapshots/repos.ts';
import type { SnapshotStore } from '../snapshots/store.ts';
import { distanceOf, type Entry, entriesOf, type Patch, renamesIn } from '../snapshots/trees.ts';

// `git reset --hard`, `stash`, `restore` or `clean` in a copy can take the user's uncommitted work along with the agent's,
// and landing would then take it from the project too. A task may also remove that work on purpose, by an edit. So a file
// counts only if git has had a hand in it, and it is now more like the last commit than like the user's.

/** A file system's clock runs behind ours by up to a tick. */
const CLOCK_TICK_MS = 20;

interface OwnRepos {
  /** The top of the copy. */
  tree: string;
  /** The user's, of which the copy has replicas. */
  repos: Repo[];
  /** What the project's HEAD was, and the time, when the agent began. */
  commit?: string;
  since: number;
}

/** An entry, with its path in its repo and what that repo's index in the copy has there. */
interface Suspect extends Entry {
  name: string;
  indexed?: IndexEntry;
}

const hasLeft = ({ tree }: OwnRepos, repo: Repo | undefined, name: string): boolean =>
  existsSync(join(tree, repo?.path ?? '', '.git', name));

/** The changes that may be git's doing. Starts no process. */
function suspectsAmong(entries: Entry[], repo: Repo, own: OwnRepos): Suspect[] {
  const { tree, since } = own;
  const gitDir = join(tree, repo.path, '.git');
  const isRecent = (time: number): boolean => time >= since - CLOCK_TICK_MS;
  // The agent may have left anything there.
  const stats = orNothing(() => lstatSync(join(gitDir, 'index')));
  const hasCheckedOut = hasLeft(own, repo, CHECKED_OUT);
  if (stats && !hasCheckedOut && !isRecent(stats.mtimeMs) && entries.every(({ after }) => after)) return [];
  const index = byPath((stats?.isFile() && orNothing(() => userIndexOf({ ...repo, gitDir }))) || []);
  const isAsStaged = ({ before, indexed }: Suspect): boolean =>
    indexed?.id === before?.id || (indexed !== undefined && indexed.mtime > 0 && !isRecent(indexed.mtime * 1000));
  return entries
    .map((entry) => ({ ...entry, name: repo.path ? posix.relative(repo.path, entry.path) : entry.path }))
    .map((entry) => ({ ...entry, indexed: index.get(entry.name) }))
    .filter((suspect) => hasCheckedOut || !isAsStaged(suspect));
}

/** Goes by time and size, since git may have converted the content, as with CRLF or LFS. */
function isAsGitLeftIt(file: string, { mtime, size }: IndexEntry): boolean {
  const stats = ifPresent(() => lstatSync(file));
  return stats !== undefined && stats.size % 2 ** 32 === size && Math.abs(stats.mtimeMs - mtime * 1000) < 0.01;
}

/** Those of these text files that are, in `tree`, more like `commit` than they are like the user's. */
async function moreLike(
  store: SnapshotStore,
  { repo, commit, tree }: { repo: Repo; commit: string; tree: string },
  suspects: Suspect[],
): Promise<Suspect[]> {
  if (suspects.length === 0) return [];
  const compare = ['--literal-pathspecs', 'diff-tree', '-r', '-z', '--numstat', '--ignore-cr-at-eol'];
  const args = [...compare, commit, `${tree}:${repo.path}`, '--', ...suspects.map(({ name }) => name)];
  const { code, stdout } = await tryGit(args, store.call({ env: borrowing(repo) }));
  const distances = new Map(
    recordsOf(stdout)
      .map((record) => record.split('\t'))
      .map(([added, removed, ...name]) => [name.join('\t'), Number(added) + Number(removed)]),
  );
  return suspects.filter((suspect) => code === 0 && (distances.get(suspect.name) ?? 0) < distanceOf(suspect));
}

async function discardedIn(store: SnapshotStore, patch: Patch, repo: Repo, own: OwnRepos): Promise<Entry[]> {
  const entries = (await entriesOf(store, patch)).filter(
    ({ path, before, after }) => before?.id !== after?.id && repoOf(own.repos, path) === repo,
  );
  const suspects = entries.length > 0 ? suspectsAmong(entries, repo, own) : [];
  if (suspects.length === 0) return [];

  const ask = async (...args: string[]): Promise<Buffer> =>
    (await tryGit(args, { cwd: join(store.root, repo.path) })).stdout;
  // Before the first commit git prints nothing, and every file is the user's work.
  const commit =
    (repo.path ? undefined : own.commit) ?? String(await ask('rev-parse', '-q', '--verify', 'HEAD')).trim();
  const records = recordsOf(await ask('ls-tree', '-r', '-z', commit));
  const committed = new Map(records.map((record) => [record.slice(record.indexOf('\t') + 1), record.split(/\s/)[2]]));
  const ofUser = byPath(userIndexOf(repo));
  // To settle a conflict of the user's, the agent may well take the last commit's side.
  const isUsersWork = ({ name, before }: Suspect): boolean =>
    before?.id !== committed.get(name) && !ofUser.get(name)?.isInConflict;
  const wasRemoved = removedByGit(join(own.tree, repo.path, '.git'));
  const uncommitted = suspects.filter((suspect) => isUsersWork(suspect) && (suspect.after || wasRemoved(suspect.name)));
  const isAsCommitted = ({ path, name, after, indexed }: Suspect): boolean =>
    after?.id === committed.get(name) ||
    (indexed !== undefined && indexed.id === committed.get(name) && isAsGitLeftIt(join(own.tree, path), indexed));
  // `git add` and `commit` change the index too, but no file. Reset and stash leave ORIG_HEAD.
  const hasWritten = hasLeft(own, repo, CHECKED_OUT) || hasLeft(own, repo, 'ORIG_HEAD');
  const edited = uncommitted
    .filter((suspect) => !isAsCommitted(suspect) && committed.has(suspect.name) && suspect.after && suspect.lines)
    .filter(({ name, indexed }) => hasWritten || indexed?.id === committed.get(name));
  return [
    ...uncommitted.filter(isAsCommitted),
    ...(await moreLike(store, { repo, commit, tree: patch.after }, edited)),
  ];
}

/** The changed files from which the agent's git seems to have taken the user's uncommitted work. */
export async function discardedByGit(store: SnapshotStore, patch: Patch, own: OwnRepos): Promise<string[]> {
  const found: Entry[] = [];
  for (const repo of own.repos) found.push(...(await discardedIn(store, patch, repo, own)));
  const renamed = found.some(({ after }) => !after) ? await renamesIn(store, patch) : undefined;
  return found.map(({ path }) => path).filter((path) => !renamed?.has(path));
}

/** Of the files that lacked the user's work in an earlier run's `tree`, those that the agent has not restored. */
export async function stillDiscarded(
  store: SnapshotStore,
  patch: Patch,
  earlier: { tree: string; discarded: string[] },
  own: OwnRepos,
): Promise<string[]> {
  if (earlier.discarded.length === 0) return [];
  const steps = [
    ...(await entriesOf(store, { ...patch, after: earlier.tree })),
    ...(await entriesOf(store, { ...patch, before: earlier.tree })),
  ];
  // It may have edited the file after restoring it. That leaves it nearer to the user's than either is to the earlier.
  const isRestored = (entry: Entry): boolean =>
    hasLeft(own, repoOf(own.repos, entry.path), CHECKED_OUT) &&
    steps.some((step) => step.path === entry.path && distanceOf(entry) < distanceOf(step));
  const entries = await entriesOf(store, patch);
  return entries
    .filter((entry) => earlier.discarded.includes(entry.path) && !isRestored(entry))
    .map(({ path }) => path);
}
