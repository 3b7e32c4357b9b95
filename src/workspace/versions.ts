import { relative } from 'node:path';
import { CrewError } from '../system/errors.ts';
import { withSlashes } from '../system/files.ts';
import { lineOf, recordsOf, tryGit } from '../system/git.ts';
import { oneLine } from '../system/text.ts';
import { packagesOf } from './copy/packages.ts';
import { type Showing, type Version, versionOf } from './copy/version.ts';
import { withSnapshot } from './landing/landing.ts';
import { type Position, positionIn, reasonToHold } from './landing/position.ts';
import { importCommit } from './snapshots/import.ts';
import { usesSha1 } from './snapshots/repos.ts';
import { coveredBy } from './snapshots/scan.ts';
import { projectRoot, type Snapshot } from './snapshots/snapshot.ts';
import { SnapshotStore } from './snapshots/store.ts';
import { type Entry, entriesOf, type Patch, readBlob, withEntries } from './snapshots/trees.ts';
import { patchOf } from './stored-work.ts';
import { fromRoot, type Work } from './work.ts';

// The states of a project of which throw-away copies can be made. Get one once, and make any number of copies of it.

export interface VersionOptions {
  /** A job's rights will do. */
  showing: Showing;
  /** The jobs whose installed packages it has, where their work has landed. */
  packagesFrom?: string[];
  signal?: AbortSignal;
}

/** Runs `use` under the lock of the project that `folder` lies in, with a snapshot of it. */
export async function inProject<T>(
  folder: string,
  use: (store: SnapshotStore, now: Snapshot) => Promise<T>,
  signal?: AbortSignal,
  root = projectRoot(folder),
): Promise<T> {
  const store = new SnapshotStore(root);
  const isIgnored = (now: Snapshot): boolean =>
    root !== folder && coveredBy(now.ignored)(withSlashes(relative(root, folder)));
  const used = await withSnapshot(store, async (now) => !isIgnored(now) && { result: await use(store, now) }, signal);
  // A folder that the repo around it ignores is a project of its own.
  return used ? used.result : inProject(folder, use, signal, folder);
}

/** The project as it is now. */
export const projectVersion = (folder: string, { showing, packagesFrom, signal }: VersionOptions): Promise<Version> =>
  inProject(
    folder,
    async (store, now) => ({
      ...(await versionOf(store, now, folder, showing)),
      packages: packagesOf(store, packagesFrom),
    }),
    signal,
  );

/** A commit of the user's, with the dependencies and build output that the project has now. */
export const commitVersion = (folder: string, ref: string, { showing, signal }: VersionOptions): Promise<Version> =>
  inProject(
    folder,
    async (store, now) => {
      const [repo] = now.repos;
      const found = await tryGit(['rev-parse', '--verify', '--end-of-options', `${ref}^{commit}`], { cwd: store.root });
      if (!repo || found.code !== 0)
        throw new CrewError(
          'bad_input',
          `"${oneLine(ref)}" is no commit in ${store.root}.`,
          'Name a branch, tag or commit.',
        );
      if (!usesSha1(repo))
        throw new CrewError('refused', 'A commit of a SHA-256 repo cannot be copied.', 'Check it out first.');
      const commit = lineOf(found.stdout);
      return {
        ...(await versionOf(store, now, folder, showing)),
        commit,
        tree: await importCommit(store, now, repo, commit),
      };
    },
    signal,
  );

/** What the user has staged, with the dependencies and build output that the project has now. */
export const stagedVersion = (folder: string, { showing, signal }: VersionOptions): Promise<Version> =>
  inProject(
    folder,
    async (store, now) => {
      const [repo] = now.repos;
      if (!repo || !usesSha1(repo))
        throw new CrewError('refused', 'What is staged here cannot be copied.', 'Name HEAD instead.');
      return { ...(await versionOf(store, now, folder, showing)), tree: await importCommit(store, now, repo) };
    },
    signal,
  );

/** Where the user stands in git, for work that is to land after its job has ended. */
export const positionOf = (folder: string): Promise<Position | undefined> =>
  inProject(folder, async ({ root }, { repos: [repo] }) => repo && positionIn(root, repo));

export const reasonToHoldSince = (start: Position, folder: string): Promise<string | undefined> =>
  inProject(folder, async ({ root }, { repos: [repo] }) => repo && reasonToHold(root, repo, start));

/** The project as a job found it, or as it left it. The job may still be running. */
export async function workVersion(
  work: Work,
  side: keyof Patch,
  { showing, packagesFrom, signal }: VersionOptions,
): Promise<Version> {
  const store = new SnapshotStore(work.root);
  const patch = await patchOf(store, work, signal);
  const now = await withSnapshot(
    store,
    (snapshot) => versionOf(store, snapshot, work.folder, showing, patch && [patch]),
    signal,
  );
  const packages = packagesOf(store, packagesFrom, side === 'after' ? work.jobId : undefined);
  return { ...now, tree: patch?.[side] ?? now.tree, packages };
}

async function entriesAt(store: SnapshotStore, work: Work, paths: string[]): Promise<Entry[]> {
  const patch = await patchOf(store, work);
  const wanted = new Set(paths.map((path) => fromRoot(work, path)));
  return patch ? (await entriesOf(store, patch)).filter(({ path }) => wanted.has(path)) : [];
}

/**
 * `version` with some of the files that a job changed, as they were `before` or `after` that. A file that did not exist
 * on that side is removed. `paths` are in the job's working directory.
 */
export async function withFilesOf(version: Version, work: Work, side: keyof Patch, paths: string[]): Promise<Version> {
  const { store } = version;
  const entries = (await entriesAt(store, work, paths)).map((entry) => ({ path: entry.path, after: entry[side] }));
  return { ...version, tree: await withEntries(store, version.tree, entries) };
}

/** The project's files as a job found them, from the top. */
export async function filesBefore(work: Work): Promise<string[]> {
  const store = new SnapshotStore(work.root);
  const patch = await patchOf(store, work);
  return patch ? recordsOf(await store.git(['ls-tree', '-r', '-z', '--name-only', patch.before])) : [];
}

/** A file that a job changed. A side on which it does not exist is absent. */
export async function readChange(work: Work, path: string): Promise<{ before?: Buffer; after?: Buffer }> {
  const store = new SnapshotStore(work.root);
  const [entry] = await entriesAt(store, work, [path]);
  const [before, after] = await Promise.all([readBlob(store, entry?.before), readBlob(store, entry?.after)]);
  return { before, after };
}
