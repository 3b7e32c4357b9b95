import { existsSync, rmSync } from 'node:fs';
import { CrewError } from '../system/errors.ts';
import { git } from '../system/git.ts';
import { ownerId } from '../system/owner.ts';
import { Copy } from './copy/copy.ts';
import type { Packages } from './copy/packages.ts';
import type { Site } from './copy/site.ts';
import { type Version, versionOf } from './copy/version.ts';
import { mending, withSnapshot } from './landing/landing.ts';
import { SnapshotStore } from './snapshots/store.ts';
import { commitVersion, type VersionOptions } from './versions.ts';
import { type Place, saveLedger } from './work.ts';

// A version that lasts: a review stays about the same code, in any process and whatever becomes of the project.

/** What came before a change: a tree of our own, or a commit of the user's, which is read only if it is needed. */
export type Base = { tree: string } | { commit: string };

/** As plain JSON. `forgetWork` lets go of it. */
export interface Pinned extends Place {
  jobId: string;
  tree: string;
  commit?: string;
  packages: Packages;
  base?: Base;
}

export function pinVersion(jobId: string, { store, folder, tree, commit, packages }: Version, base?: Base): Pinned {
  const place = { jobId, root: store.root, folder };
  // Tidying keeps the trees that a ledger names.
  const before = base && 'tree' in base ? base.tree : tree;
  saveLedger(store, { work: { ...place, isolated: true, runs: [{ before, after: tree, state: 'landed' }] } });
  return { ...place, tree, commit, packages, base };
}

export async function pinnedVersion(pinned: Pinned, { showing, signal }: VersionOptions): Promise<Version> {
  const { root, folder, tree, commit } = pinned;
  const store = new SnapshotStore(root);
  const now = await withSnapshot(store, (snapshot) => versionOf(store, snapshot, folder, showing), signal);
  // What a job has installed is kept only for a time.
  const packages = Object.entries(pinned.packages).filter(([, layers]) => layers.every((it) => existsSync(it.root)));
  return { ...now, tree, commit, packages: Object.fromEntries(packages) };
}

/** Undefined where it cannot be had, as before a repo's first commit. */
export async function baseVersion(base: Base, version: Version, signal?: AbortSignal): Promise<Version | undefined> {
  if ('tree' in base) return { ...version, tree: base.tree };
  return commitVersion(version.folder, base.commit, { showing: version.showing, signal }).catch((error: unknown) => {
    if (error instanceof CrewError && ['bad_input', 'refused'].includes(error.code)) return undefined;
    throw error;
  });
}

/** From `tree` to `version`, with paths from the top of the project. */
export const diffFrom = async (tree: string, { store, tree: after }: Version, maxBytes: number): Promise<string> =>
  String(
    await git(['diff-tree', '-p', '-M', tree, after], {
      ...store.call({ config: { 'core.quotePath': 'false' } }),
      maxBytes,
    }),
  );

/** Gives the way to read a version's files, by their paths from the top. A symlink is no file. */
export async function readerOf({ store, tree }: Version): Promise<(path: string) => Promise<Buffer> | undefined> {
  const listed = String(await store.git(['ls-tree', '-r', '-z', tree])).matchAll(/100\d+ blob (\w+)\t([^\0]+)/g);
  const ids = new Map([...listed].map(([, id, path]) => [path, id]));
  const contents = new Map<string, Promise<Buffer>>();
  return (path) => {
    const id = ids.get(path);
    if (id && !contents.has(id)) contents.set(id, store.git(['cat-file', 'blob', id]));
    return id ? contents.get(id) : undefined;
  };
}

/** A copy from which nothing lands. Nothing may be running in it when it is closed. */
export interface JobCopy {
  site: Site;
  close(): void;
}

/** For an agent, whose CLI finds its earlier conversation by the folder. So the copy has its job's name on every run. */
export async function openJobCopy(jobId: string, version: Version, signal?: AbortSignal): Promise<JobCopy> {
  const { store, folder } = version;
  const copy = new Copy(store, jobId);
  // Tidying spares the copy of a running job, and this ledger has nothing that could be applied.
  const work = { jobId, root: store.root, folder, isolated: true, runs: [] };
  saveLedger(store, { work, session: { owner: ownerId(), ignored: [], measurable: false } });
  const forget = (): void => rmSync(store.path('jobs', `${jobId}.json`), { force: true });
  const fill = (): Promise<void> => copy.show(version, 'command').then(() => copy.skipHidden(version));
  await mending(store, fill, signal).catch(async (error: unknown) => {
    await copy.discard();
    forget();
    throw error;
  });
  return {
    site: copy.site(folder),
    close(): void {
      copy.release();
      forget();
    },
  };
}
