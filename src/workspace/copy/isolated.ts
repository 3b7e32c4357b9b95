import { existsSync } from 'node:fs';
import { join, relative } from 'node:path';
import { SETTINGS_NAMES } from '../../sandbox/private-paths.ts';
import type { Rights } from '../../sandbox/rights.ts';
import type { View } from '../../sandbox/view.ts';
import { realPath } from '../../system/files.ts';
import { recordsOf } from '../../system/git.ts';
import { withLock } from '../../system/lock.ts';
import { landPatch, withSnapshot } from '../landing/landing.ts';
import { measureChangeset, withPresent } from '../measure.ts';
import { type Clash, type Landing, OpenWorkspace, type Workspace } from '../open-workspace.ts';
import { isManifest } from '../owns.ts';
import type { Snapshot } from '../snapshots/snapshot.ts';
import { entriesOf, merge } from '../snapshots/trees.ts';
import { type Changeset, fromFolder, hasWrites, withLastChangeset } from '../work.ts';
import { Copy } from './copy.ts';
import { ignoredToCopy } from './dependencies.ts';
import { replaceFolder } from './mirror.ts';

/** A project that never stands still, as under a watcher that writes, must not hold a landing up for ever. */
const MAX_RECHECKS = 3;

/** Like `withLock`, but a killed job does not wait for another's verify to end. */
function inTurn<T>(lock: string, signal: AbortSignal | undefined, work: () => Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const giveUp = (): void => reject(signal?.reason);
    signal?.addEventListener('abort', giveUp);
    withLock(lock, async () => {
      signal?.removeEventListener('abort', giveUp);
      signal?.throwIfAborted();
      return work();
    }).then(resolve, reject);
  });
}

/** A run in a private copy. */
export class Isolated extends OpenWorkspace implements Workspace {
  private readonly copy = new Copy(this.store, this.work().jobId);
  readonly folder = join(this.copy.folder, relative(this.store.root, this.work().folder));
  private copyIgnored: string[] = [];
  private isClosed = false;

  toCopy = (text: string): string => replaceFolder(text, this.store.root, this.copy.folder);
  toProject = (text: string): string => replaceFolder(text, this.copy.folder, this.store.root);

  async fill(copyIgnored: string[]): Promise<void> {
    this.copyIgnored = copyIgnored;
    try {
      await this.copy.fill(this.run.before, this.extras());
      if (hasWrites(this.run)) await this.restore();
      this.copy.makeFolder(this.folder);
      this.save(this.run, { measurable: true });
      this.turnBegan = Date.now();
    } catch (error) {
      this.copy.discard();
      this.end();
      throw error;
    }
  }

  /** A build in a subfolder writes at the top too, as Cargo and Vite do. In a copy that harms nothing. */
  view(rights: Rights): View {
    const top = this.copy.folder;
    const settings = SETTINGS_NAMES.map((name) => join(top, name)).filter((path) => realPath(path) === path);
    const own = { writable: [top], readable: settings.filter(existsSync) };
    return { folder: this.folder, rights, own: top === this.folder ? undefined : own };
  }

  async clash(): Promise<Clash | undefined> {
    const runs = this.clashingRuns();
    if (runs.length === 0) return undefined;
    const entries = await Promise.all(runs.map((run) => entriesOf(this.store, run)));
    const patches = runs.map(({ before, after }) => this.store.git(['diff-tree', '-p', '-M', before, after]));
    const paths = entries.flat().map(({ path }) => fromFolder(this.work(), path));
    return { paths, patch: (await Promise.all(patches)).join('') };
  }

  settleClash(): void {
    const clashing = this.clashingRuns();
    if (clashing.length === 0) return;
    const runs = this.work().runs.map((run): Changeset => (clashing.includes(run) ? { ...run, state: 'undone' } : run));
    this.ledger = { ...this.ledger, work: { ...this.work(), runs } };
    this.save(this.run);
  }

  async filesNamingCopy(): Promise<string[]> {
    const { store, run } = this;
    if (!hasWrites(run)) return [];
    const search = `-G${store.key}.${this.work().jobId}`;
    const paths = await store.git(['diff-tree', '-r', '-z', '--name-only', search, run.before, run.after]);
    return recordsOf(paths).map((path) => fromFolder(this.work(), path));
  }

  protected async look(): Promise<string[]> {
    const { run, ignored } = await measureChangeset(this.store, this.ledger, this.run);
    if (run.after !== this.run.after) this.save(run);
    return ignored;
  }

  protected async dropLeftovers(): Promise<void> {
    await this.restore();
  }

  async land(recheck?: () => Promise<boolean>, signal?: AbortSignal): Promise<Landing> {
    if (!hasWrites(this.run)) return { status: 'landed' };
    const attempt = async (rechecksLeft: number): Promise<Landing> => {
      const landing = await withSnapshot(this.store, (now) => this.landOn(now, rechecksLeft > 0, signal));
      if (landing) return landing;
      await this.becomeMerged();
      return (await recheck?.()) ? attempt(rechecksLeft - 1) : { status: 'recheck_failed' };
    };
    if (!recheck) return attempt(0);
    // Taking turns, each job is verified once more. Otherwise every landing would send all the others round again.
    return inTurn(this.store.path('recheck.lock'), signal, () => attempt(MAX_RECHECKS));
  }

  async close(): Promise<void> {
    if (this.isClosed) return;
    this.isClosed = true;
    this.copy.release();
    this.end();
  }

  private clashingRuns(): Changeset[] {
    return this.work()
      .runs.slice(0, -1)
      .filter(({ state }) => state === 'kept');
  }

  private extras(): string[] {
    return ignoredToCopy(this.work(), this.ledger.session.ignored, this.copyIgnored);
  }

  /** Makes the copy hold the measured work. Ignored files, such as a build's, stay. */
  private restore(): Promise<Buffer> {
    const args = ['read-tree', '--reset', '-u', this.run.after];
    return withPresent(this.store, this.ledger, (present) => this.store.git(args, present));
  }

  /** Gives undefined where the work was only moved onto `now`, and has to be verified there. */
  private async landOn(now: Snapshot, mustRecheck: boolean, signal?: AbortSignal): Promise<Landing | undefined> {
    const conflict = (paths: string[]): Landing => ({
      status: 'conflict',
      paths: [...new Set(paths)].map((path) => fromFolder(this.work(), path)),
    });
    const merged = await merge(this.store, now.tree, [this.run]);
    signal?.throwIfAborted();
    if ('conflicts' in merged) return conflict(merged.conflicts);
    const run: Changeset = { before: now.tree, after: merged.tree, state: 'kept' };
    if (mustRecheck && now.tree !== this.run.before) {
      this.save(run, { ignored: now.ignored, measurable: false });
      return undefined;
    }
    const landed: Changeset = { ...run, state: 'landed' };
    const done = withLastChangeset(this.work(), landed);
    const inTheWay = await landPatch(this.store, { ...run, done, notDone: this.work() });
    if (inTheWay.length > 0) return conflict(inTheWay);
    this.save(landed, { measurable: false });
    return { status: 'landed' };
  }

  private async becomeMerged(): Promise<void> {
    await this.copy.checkOut(this.run.before);
    await this.restore();
    // A job that changed a manifest may have installed packages of its own, which this would remove.
    const entries = await entriesOf(this.store, this.run);
    if (!entries.some(({ path }) => isManifest(path))) await this.copy.mirror(this.extras());
    this.copy.makeFolder(this.folder);
    this.save(this.run, { measurable: true });
  }
}
