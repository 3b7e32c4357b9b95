import { randomUUID } from 'node:crypto';
import { linkSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { digest, isInside, makePrivateFolder, readText } from '../../system/files.ts';
import { type GitCall, git, NO_USER_CONFIG } from '../../system/git.ts';
import { jsonOrUndefined } from '../../system/lines.ts';
import { snapshotsFolder } from '../../system/locations.ts';
import { withLock } from '../../system/lock.ts';
import { ownerId } from '../../system/owner.ts';
import type { Entry } from './trees.ts';

const ENVIRONMENT = {
  ...NO_USER_CONFIG,
  GIT_AUTHOR_NAME: 'crewmesh',
  GIT_AUTHOR_EMAIL: 'crewmesh@localhost',
  GIT_COMMITTER_NAME: 'crewmesh',
  GIT_COMMITTER_EMAIL: 'crewmesh@localhost',
};

const CONFIG = {
  'core.excludesFile': '/dev/null',
  'core.quotePath': 'false',
  'core.compression': '1',
  'core.longpaths': 'true',
  // Otherwise git overlooks a rename that changes only the case of a name.
  'core.ignoreCase': 'false',
  // Larger files are streamed, never held in memory.
  'core.bigFileThreshold': '32m',
  // Objects must outlast a power cut. Indexes are caches.
  'core.fsync': 'objects',
  'core.fsyncMethod': 'batch',
  'checkout.workers': '0',
  'merge.directoryRenames': 'false',
};

/** A folder, and the index that says what it held when last looked at. */
export interface Checkout {
  folder: string;
  index: string;
}

type StoreCall = Partial<Checkout> & Pick<GitCall, 'input' | 'config' | 'env'>;

/** One of our own JSON files. One that a power cut has damaged counts as missing. */
export const readJson = <T>(path: string): T | undefined => jsonOrUndefined(readText(path) ?? '') as T | undefined;

/** Our own git repository for one project. It holds the snapshots, so the user's repository is only ever read. */
export class SnapshotStore {
  readonly root: string;
  readonly key: string;
  /** The comparisons of two trees made so far. Trees never change. */
  readonly comparisons = new Map<string, Entry[]>();

  constructor(root: string) {
    this.root = root;
    this.key = digest(root).slice(0, 12);
  }

  path(...parts: string[]): string {
    return snapshotsFolder(this.key, ...parts);
  }

  read<T>(...parts: string[]): T | undefined {
    return readJson(this.path(...parts));
  }

  /** Replaces one of our JSON files in one step. With `flush`, it outlasts a power cut. */
  write(name: string, value: unknown, { flush = false } = {}): void {
    const [path, temporary] = [this.path(name), this.scratchPath()];
    makePrivateFolder(dirname(path));
    try {
      writeFileSync(temporary, JSON.stringify(value), { mode: 0o600, flush });
      renameSync(temporary, path);
    } catch (error) {
      rmSync(temporary, { force: true });
      throw error;
    }
  }

  call({ folder, index, input, config, env }: StoreCall = {}): GitCall {
    return {
      cwd: folder ?? this.path(),
      env: { ...ENVIRONMENT, GIT_DIR: this.path(), GIT_WORK_TREE: folder, GIT_INDEX_FILE: index, ...env },
      input,
      config: { ...CONFIG, ...config },
    };
  }

  git(args: string[], call?: StoreCall): Promise<Buffer> {
    return git(args, this.call(call));
  }

  /** Held, briefly, by whatever reads or writes the project as a whole. */
  lock<T>(work: () => Promise<T>, signal?: AbortSignal): Promise<T> {
    return withLock(snapshotsFolder(`${this.key}.lock`), work, { signal });
  }

  /** Lends a throw-away index, so that a crash leaves no lock file on a lasting one. It starts as a file, or as bytes. */
  async withIndex<T>(start: string | Buffer | undefined, work: (index: string) => Promise<T>): Promise<T> {
    const index = this.scratchPath(typeof start === 'string' ? start : undefined);
    try {
      if (typeof start === 'string') linkSync(start, index);
      else if (start) writeFileSync(index, start);
      return await work(index);
    } finally {
      rmSync(index, { force: true });
    }
  }

  /** Lends files with these contents, for a git command that takes no blobs. */
  async withFiles<T>(contents: Buffer[], work: (files: string[]) => Promise<T>): Promise<T> {
    const files = contents.map((content) => ({ path: this.scratchPath(), content }));
    try {
      for (const { path, content } of files) writeFileSync(path, content);
      return await work(files.map(({ path }) => path));
    } finally {
      for (const { path } of files) rmSync(path, { force: true });
    }
  }

  /** Git replaces an index and never writes into it, so a hard link is a free copy. */
  keepIndex(index: string, destination: string): void {
    const link = this.scratchPath(destination);
    linkSync(index, link);
    renameSync(link, destination);
    // A rename between two links to one file does nothing.
    rmSync(link, { force: true });
  }

  /** On the file system of `near`: copies and snapshots may be on two. */
  private scratchPath(near = this.path()): string {
    const folder = isInside(this.path(), near) ? makePrivateFolder(this.path('scratch')) : dirname(near);
    return join(folder, `${ownerId()}.${randomUUID()}`);
  }
}
