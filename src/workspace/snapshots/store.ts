import { linkSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { digest, makePrivateFolder, readText } from '../../system/files.ts';
import { type GitCall, git } from '../../system/git.ts';
import { snapshotsFolder } from '../../system/locations.ts';
import { withLock } from '../../system/lock.ts';
import { ownerId } from '../../system/owner.ts';

/** Git must store and give back the bytes on disk, whatever a .gitattributes says. */
export const RAW_ATTRIBUTES = '* -text -eol -filter -ident -working-tree-encoding !merge !diff\n';

const ENVIRONMENT = {
  GIT_CONFIG_GLOBAL: '/dev/null',
  GIT_CONFIG_NOSYSTEM: '1',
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
  'checkout.workers': '0',
  'merge.directoryRenames': 'false',
};

/** A folder, and the index that says what it held when last looked at. */
export interface Checkout {
  folder: string;
  index: string;
}

type ShadowCall = Partial<Checkout> & Pick<GitCall, 'input' | 'config'>;

let scratchCount = 0;

/** Our own git repository for one project. It holds the snapshots, so the user's repository is only ever read. */
export class SnapshotStore {
  readonly root: string;
  readonly key: string;

  constructor(root: string) {
    this.root = root;
    this.key = digest(root).slice(0, 12);
  }

  path(...parts: string[]): string {
    return snapshotsFolder(this.key, ...parts);
  }

  /** One of our own JSON files. */
  read<T>(...parts: string[]): T | undefined {
    const text = readText(this.path(...parts));
    return text === undefined ? undefined : (JSON.parse(text) as T);
  }

  call({ folder, index, input, config }: ShadowCall = {}): GitCall {
    const env = { ...ENVIRONMENT, GIT_DIR: this.path(), GIT_WORK_TREE: folder, GIT_INDEX_FILE: index };
    return { cwd: folder ?? this.path(), env, input, config: { ...CONFIG, ...config } };
  }

  git(args: string[], call?: ShadowCall): Promise<Buffer> {
    return git(args, this.call(call));
  }

  /** Held, briefly, by whatever reads or writes the project as a whole. */
  lock<T>(work: () => Promise<T>): Promise<T> {
    return withLock(snapshotsFolder(`${this.key}.lock`), work);
  }

  /** Lends a throw-away index, so that a crash leaves no lock file on a lasting one. */
  async withIndex<T>(start: string | undefined, work: (index: string) => Promise<T>): Promise<T> {
    const index = this.scratchPath();
    if (start) linkSync(start, index);
    try {
      return await work(index);
    } finally {
      rmSync(index, { force: true });
    }
  }

  /** Git replaces an index and never writes into it, so a hard link is a free copy. */
  keepIndex(index: string, destination: string): void {
    const link = this.scratchPath();
    linkSync(index, link);
    renameSync(link, destination);
    // A rename between two links to one file does nothing.
    rmSync(link, { force: true });
  }

  private scratchPath(): string {
    return join(makePrivateFolder(this.path('scratch')), `${ownerId()}.${++scratchCount}`);
  }
}
