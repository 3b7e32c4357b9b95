import { join } from 'node:path';
import { recordsOf } from '../system/git.ts';
import { someOf } from '../system/text.ts';
import { Copy } from './copy/copy.ts';
import { installedFor, keepPackages, type Packages } from './copy/packages.ts';
import { type Site, siteInPlace } from './copy/site.ts';
import { copyAhead, withCopy } from './copy/throw-away.ts';
import type { Version } from './copy/version.ts';
import { discardedByGit } from './landing/discarded.ts';
import { inTurn, type Landing, landWork, type Recheck } from './landing/land-work.ts';
import { mending } from './landing/landing.ts';
import { type Position, positionIn, reasonToHold } from './landing/position.ts';
import { measureChangeset } from './measure.ts';
import { makeRoom } from './room.ts';
import { entriesOf, pathsOf, withEntries } from './snapshots/trees.ts';
import { type Change, type Changeset, copyNameOf, fromFolder, fromRoot, hasWrites, withLastChangeset } from './work.ts';
import { type Clash, OpenWorkspace, type Workspace } from './workspace.ts';

/** A run in a private copy. */
export class InCopy extends OpenWorkspace implements Workspace {
  site = siteInPlace(this.work().folder);
  private copy = new Copy(this.store, copyNameOf(this.work()));
  /** Where the user stood in git when the run began. */
  private position?: Position;
  /** The copy for the next verify, which is filled while the agent works. */
  private ahead?: Promise<Copy | undefined>;
  private installed: Packages = {};
  /** The files in which the measured work takes back what the user had not committed. */
  private discarded: string[] = [];
  private isMeasured = true;
  private isClosed = false;

  async fill({ spare, willVerify }: { spare?: { copy: Copy; forVerify?: Copy }; willVerify?: boolean }): Promise<void> {
    const { store, base, changeset } = this;
    const [repo] = base.project.repos;
    this.copy = spare?.copy ?? this.copy;
    this.ahead = Promise.resolve(spare?.forVerify);
    try {
      [this.position] = await Promise.all([
        repo && positionIn(store.root, repo),
        mending(store, () => this.copy.show(base, 'agent'), this.signal),
      ]);
      if (hasWrites(changeset)) await this.copy.checkOut(changeset.after);
      this.site = this.copy.site(base.folder);
      this.save(changeset, { measurable: true });
      this.turnBegan = Date.now();
    } catch (error) {
      await this.copy.discard();
      spare?.forVerify?.release();
      this.end();
      throw error;
    }
    if (willVerify && !spare?.forVerify) this.ahead = copyAhead(base);
  }

  async clash(): Promise<Clash | undefined> {
    const clashing = this.clashing();
    if (clashing.length === 0) return undefined;
    const patches = clashing.map(({ before, after }) => this.store.git(['diff-tree', '-p', '-M', before, after]));
    const paths = (await pathsOf(this.store, clashing)).map((path) => fromFolder(this.work(), path));
    return { paths, patch: (await Promise.all(patches)).join('') };
  }

  settleClash(): void {
    const clashing = this.clashing();
    if (clashing.length === 0) return;
    const runs = this.work().runs.map(
      (each): Changeset => (clashing.includes(each) ? { ...each, state: 'undone' } : each),
    );
    this.ledger = { ...this.ledger, work: { ...this.work(), runs } };
    this.save(this.changeset);
  }

  async filesNamingCopy(): Promise<string[]> {
    const { store, changeset, copy } = this;
    if (copy.layout.mounted || !hasWrites(changeset)) return [];
    const search = `-G${store.key}.${copy.name}`;
    const paths = await store.git(['diff-tree', '-r', '-z', '--name-only', search, changeset.before, changeset.after]);
    return recordsOf(paths).map((path) => fromFolder(this.work(), path));
  }

  async putBack(paths: string[]): Promise<Change[]> {
    const { store, changeset } = this;
    const chosen = new Set(paths.map((path) => fromRoot(this.work(), path)));
    const entries = (await entriesOf(store, changeset)).filter(({ path }) => chosen.has(path));
    await this.copy.checkOut(
      await withEntries(
        store,
        changeset.after,
        entries.map(({ path, before }) => ({ path, after: before })),
      ),
    );
    return this.measure();
  }

  /** Work that never came as far as landing can still be applied or followed up. */
  override caveats(): string[] {
    const warning = this.takeWarning();
    return [...super.caveats(), ...(warning ? [warning] : [])];
  }

  override async result(): Promise<Version> {
    return this.withPackages(await super.result());
  }

  async verifying<T>(verify: (site: Site) => Promise<T>): Promise<T> {
    const [version, ahead] = await Promise.all([this.result(), this.takeAhead()]);
    return withCopy(version, verify, { signal: this.signal }, ahead);
  }

  async land(recheck?: Recheck): Promise<Landing> {
    const { store, base, changeset, position, signal } = this;
    if (!hasWrites(changeset)) return { status: 'landed' };
    const [repo] = base.project.repos;
    const work = this.work();
    const reason = this.takeWarning();
    if (reason) return { status: 'held', reason };
    const landing = (): ReturnType<typeof landWork> =>
      landWork(store, {
        work,
        patches: [changeset],
        showing: base.showing,
        record: (patch) => withLastChangeset(work, { ...patch, state: 'landed' }),
        recheck: recheck && ((merged) => recheck(this.withPackages(merged))),
        reasonToHold: async () => repo && position && reasonToHold(store.root, repo, position),
        signal,
      });
    const outcome = await inTurn(store, landing, signal);
    if (outcome.status === 'conflict' || outcome.status === 'held') return outcome;
    if (outcome.status === 'landed') {
      // The landing has saved this already.
      this.changeset = { ...outcome.patch, state: 'landed' };
      this.ledger = {
        work: withLastChangeset(work, this.changeset),
        session: { ...this.ledger.session, measurable: false },
      };
    } else {
      this.base = { ...outcome.base, packages: base.packages };
      this.save({ ...outcome.patch, state: 'kept' }, { ignored: outcome.base.project.ignored, measurable: false });
      await this.copy.rebase(this.base, outcome.patch.after);
      this.save(this.changeset, { measurable: true });
    }
    return { status: outcome.status };
  }

  async close(): Promise<void> {
    if (this.isClosed) return;
    this.isClosed = true;
    (await this.takeAhead())?.release();
    if (!this.isMeasured) {
      // The ledger still says that the run is open, so the copy stays until someone asks for the work.
      this.ledger = { ...this.ledger, work: { ...this.work(), unmeasured: true } };
      return;
    }
    this.end();
    keepPackages(this.store, this.work().jobId, this.copy, this.installed);
    this.copy.release();
  }

  protected onDisk = (path: string): string => join(this.copy.layersOf(path).at(-1)?.root ?? '', path);

  protected async look(): Promise<string[]> {
    const { store, copy, position } = this;
    const [repo] = this.base.project.repos;
    const look = async (): Promise<string[]> => {
      const { changeset, ignored } = await measureChangeset(store, this.ledger, this.changeset);
      if (changeset.after !== this.changeset.after) this.save(changeset);
      this.installed = await installedFor(store, changeset, copy, ignored);
      const own = repo && position && { tree: copy.folder, repo, commit: position.commit, since: this.turnBegan };
      this.discarded = own ? await discardedByGit(store, changeset, own) : [];
      return [...new Set([...ignored, ...copy.layout.overlays.map(({ path }) => path)])];
    };
    this.isMeasured = false;
    const ignored = await look().catch(async () => {
      await (await this.takeAhead())?.discard();
      await makeRoom(store, copy, this.work(), this.ledger.session.owns);
      return mending(store, look);
    });
    this.isMeasured = true;
    return ignored;
  }

  /** Gives it once for each measuring. */
  private takeWarning(): string | undefined {
    const paths = someOf(this.discarded.splice(0).map((path) => fromFolder(this.work(), path)));
    return paths ? `Its use of git took back uncommitted work of the user's in ${paths}.` : undefined;
  }

  private withPackages(version: Version): Version {
    return { ...version, packages: { ...this.base.packages, ...this.installed } };
  }

  private takeAhead(): Promise<Copy | undefined> {
    const { ahead } = this;
    this.ahead = undefined;
    return Promise.resolve(ahead);
  }

  private clashing(): Changeset[] {
    return this.work()
      .runs.slice(0, -1)
      .filter(({ state }) => state === 'kept');
  }
}
