import { cpSync, existsSync, mkdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { ifPresent, listFolder, makePrivateFolder, readText, realPath, writeAtomic } from '../../system/files.ts';
import { copiesFolder } from '../../system/locations.ts';
import { ownerId } from '../../system/owner.ts';
import { type Checkout, RAW_ATTRIBUTES, type SnapshotStore } from '../snapshots/store.ts';
import { commitOf } from '../snapshots/trees.ts';
import { mirror } from './mirror.ts';

// A copy sits in a folder named after its job, beside our notes on it, which the agent cannot write. Renaming that
// folder claims the copy or gives it back.

export const IDLE = 'idle-';
export const TRASH = 'trash-';

/** Command lines have a size limit. What is not spared is cloned again. */
const MAX_SPARED = 200;

const literalRule = (path: string): string => `/${path.replace(/[\\*?[ ]/g, '\\$&')}`;

let moves = 0;

/** Moves a job's or an idle copy's folder out of use, for `tidyCopies` to delete. */
export function discard(slot: string): void {
  ifPresent(() => renameSync(slot, join(dirname(slot), `${TRASH}${ownerId()}.${++moves}`)));
}

/** One job's private copy of a project. Its path depends only on the project and the job. */
export class Copy implements Checkout {
  readonly folder: string;
  readonly index: string;
  private readonly slot: string;
  private readonly store: SnapshotStore;

  constructor(store: SnapshotStore, jobId: string) {
    this.store = store;
    this.slot = join(realPath(copiesFolder(store.key)), jobId);
    this.folder = join(this.slot, basename(store.root));
    this.index = `${this.folder}.index`;
  }

  /** Makes it hold `tree` and the `extras` among the project's ignored paths, and nothing else. */
  async fill(tree: string, extras: string[]): Promise<void> {
    this.discard();
    if (this.claimIdle()) {
      try {
        return await this.refill(tree, extras);
      } catch {
        // The last job may have left anything behind, such as a folder that cannot be written.
        this.discard();
      }
    }
    makePrivateFolder(this.folder);
    await this.checkOut(tree);
    await this.mirror(extras);
  }

  /** Writes what differs between the index and `tree`, and makes `tree` the HEAD of the agent's own git. */
  async checkOut(tree: string): Promise<void> {
    const { store } = this;
    const [head] = await Promise.all([commitOf(store, tree), store.git(['read-tree', '--reset', '-u', tree], this)]);
    const repo = join(this.folder, '.git');
    rmSync(repo, { recursive: true, force: true });
    const files = {
      HEAD: 'ref: refs/heads/main\n',
      'refs/heads/main': `${head}\n`,
      config: `[core]\nbare = false\nfilemode = ${process.platform !== 'win32'}\n`,
      'objects/info/alternates': `${store.path('objects')}\n`,
      'info/attributes': RAW_ATTRIBUTES,
      'info/exclude': readText(store.path('info', 'exclude')) ?? '',
    };
    for (const [path, content] of Object.entries(files)) {
      mkdirSync(dirname(join(repo, path)), { recursive: true });
      writeFileSync(join(repo, path), content);
    }
    cpSync(this.index, join(repo, 'index'), { preserveTimestamps: true });
  }

  async mirror(extras: string[]): Promise<void> {
    const reachable = extras.filter((path) => this.makeFolder(dirname(join(this.folder, path))));
    if (reachable.length === 0) return;
    const file = `${this.folder}.stamps`;
    const known = readText(file) ?? '[]';
    const stamps = await mirror(this.store.root, this.folder, reachable, new Map(JSON.parse(known)));
    const text = JSON.stringify([...stamps]);
    if (text !== known) writeAtomic(file, text);
  }

  /** Makes a folder in the copy, unless a symlink would take it elsewhere. */
  makeFolder(path: string): boolean {
    if (realPath(path) !== path) return false;
    mkdirSync(path, { recursive: true });
    return true;
  }

  release(): void {
    ifPresent(() => {
      renameSync(this.slot, join(dirname(this.slot), `${IDLE}${Date.now()}-${ownerId()}.${++moves}`));
    });
  }

  discard(): void {
    discard(this.slot);
  }

  private claimIdle(): boolean {
    const pool = dirname(this.slot);
    const newestFirst = listFolder(pool).sort().reverse();
    // Another process may be quicker.
    return newestFirst.some((name) => {
      if (name.startsWith(IDLE)) ifPresent(() => renameSync(join(pool, name), this.slot));
      return existsSync(this.slot);
    });
  }

  private async refill(tree: string, extras: string[]): Promise<void> {
    if (realPath(this.folder) !== this.folder) throw new Error('The copy was replaced by a symlink');
    await this.checkOut(tree);
    const spared = extras.slice(0, MAX_SPARED).flatMap((path) => ['-e', literalRule(path)]);
    await this.store.git(['clean', '-ffdxq', ...spared], this);
    await this.mirror(extras);
  }
}
