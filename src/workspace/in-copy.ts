import { isAbsolute, join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { listFolder } from '../system/files.ts';
import { recordsOf } from '../system/git.ts';
import { someOf } from '../system/text.ts';
import { Copy } from './copy/copy.ts';
import { editedPackages } from './copy/edited-packages.ts';
import { installedFor, keepPackages, type Packages } from './copy/packages.ts';
import { type Site, siteInPlace } from './copy/site.ts';
import { copyAhead, withCopy } from './copy/throw-away.ts';
import { unlistedPackages } from './copy/unlisted-packages.ts';
import type { Version } from './copy/version.ts';
import { discardedByGit, stillDiscarded } from './landing/discarded.ts';
import { droppedFrom } from './landing/dropped.ts';
import { inTurn, type Landing, landWork, type Recheck } from './landing/land-work.ts';
import { mending } from './landing/landing.ts';
import { type Position, positionIn, reasonToHold } from './landing/position.ts';
import { measureChangeset } from './measure.ts';
import { makeRoom } from './room.ts';
import { entriesOf, pathsOf, renamesIn, withEntries } from './snapshots/trees.ts';
import { type Change, type Changeset, copyNameOf, fromFolder, fromRoot, hasWrites, withLastChangeset } from './work.ts';
import { type Clash, OpenWorkspace, type Workspace } from './workspace.ts';

const orNone = (paths: string[]): string[] | undefined => (paths.length > 0 ? paths : undefined);

/** A run in a private copy. */
export class InCopy extends OpenWorkspace implements Workspace {
  site = siteInPlace(this.work().folder);
  private copy = new Copy(this.store, copyNameOf(this.work()));
  /** Where the user stood in git when the run began. */
  private position?: Position;
  /** The copy for the next verify, which is filled while the agent works. */
  private ahead?: Promise<Copy | undefined>;
  private installed: Packages = {};
  /** What earlier runs left for this one to put right. `tree` is the work as they left it. */
  private readonly earlier = {
    tree: this.changeset.after,
    discarded: this.work().discarded ?? [],
    dropped: [...(this.work().dropped ?? [])],
  };
  /** The files of installed packages that verify sees edited. */
  private edited: string[] = [];
  /** The packages that verify sees, but that the user's own install would not bring. */
  private unlisted: string[] = [];
  /** Whether the reason to hold the measured work has been given. */
  private hasGivenReason = false;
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

  async settleClash(): Promise<void> {
    const { store, changeset } = this;
    const clashing = this.clashing();
    if (clashing.length === 0) return;
    for (const patch of clashing) {
      const renamed = await renamesIn(store, { before: patch.before, after: changeset.before });
      this.earlier.dropped.push(...(await pathsOf(store, [patch])).map((path) => renamed.get(path) ?? path));
    }
    const runs = this.work().runs.map(
      (each): Changeset => (clashing.includes(each) ? { ...each, state: 'undone' } : each),
    );
    this.ledger = { ...this.ledger, work: { ...this.work(), runs, dropped: await this.droppedFrom(changeset) } };
    this.save(changeset);
  }

  reminder(): string | undefined {
    const [discarded, dropped] = [this.named(this.earlier.discarded), this.named(this.earlier.dropped)];
    const parts = [
      discarded &&
        `Your use of git took back uncommitted work of the user's in ${discarded}. Unless that was asked of you, \`git restore\` those files and make your own edits to them again.`,
      dropped && `Your edits to ${dropped} clashed earlier, and you have not made all of them again.`,
    ];
    return parts.filter(Boolean).join('\n') || undefined;
  }

  reasonToHold(): string | undefined {
    this.hasGivenReason = true;
    const work = this.work();
    const [discarded, dropped, edited] = [work.discarded, work.dropped, this.edited].map((paths) => this.named(paths));
    const reasons = [
      discarded && `Its use of git took back uncommitted work of the user's in ${discarded}.`,
      dropped && `It did not redo its edits that clashed, in ${dropped}.`,
      edited && `Its checks see edits to installed packages, which do not land: ${edited}.`,
      this.unlisted.length > 0 && `Its checks see packages that no manifest lists: ${someOf(this.unlisted)}.`,
    ];
    return reasons.filter(Boolean).join(' ') || undefined;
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
    const warning = this.hasGivenReason ? undefined : this.reasonToHold();
    return [...super.caveats(), ...(warning ? [warning] : [])];
  }

  override async result(): Promise<Version> {
    const version = await super.result();
    // The changeset may have taken in large files, which the project's snapshot lacks.
    return this.withPackages({ ...version, project: { ...version.project, tree: this.changeset.before } });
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
    const reason = this.reasonToHold();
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

  protected wasWritten(path: string): boolean {
    // Mounting an overlay is enough to change the time of the folder that takes its writes.
    const overlay = this.copy.layout.overlays.find((each) => each.path === path);
    return overlay ? listFolder(overlay.upper).length > 0 : this.isRecent(join(this.copy.folder, path));
  }

  protected async look(): Promise<string[]> {
    const { store, copy, position } = this;
    const { repos } = this.base.project;
    const look = async (): Promise<string[]> => {
      const { changeset, ignored } = await measureChangeset(store, this.ledger, this.changeset);
      const own = { tree: copy.folder, repos, commit: position?.commit, since: this.turnBegan };
      const discarded = new Set([
        ...(await stillDiscarded(store, changeset, this.earlier, own)),
        ...(await discardedByGit(store, changeset, own)),
      ]);
      const work = { ...this.work(), discarded: orNone([...discarded]), dropped: await this.droppedFrom(changeset) };
      if (!isDeepStrictEqual(withLastChangeset(work, changeset), this.work())) {
        this.ledger = { ...this.ledger, work };
        this.save(changeset);
      }
      this.installed = await installedFor(store, changeset, copy, ignored);
      const packages = hasWrites(changeset) ? this.withPackages(this.base).packages : {};
      this.edited = await editedPackages(copy.layout.project, packages);
      this.unlisted = await unlistedPackages({ store, tree: changeset.after, packages }, copy.layout.project);
      this.hasGivenReason = false;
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

  private async droppedFrom(changeset: Changeset): Promise<string[] | undefined> {
    const clashed = this.work()
      .runs.slice(0, -1)
      .filter(({ state }) => state !== 'landed');
    return orNone(await droppedFrom(this.store, changeset, this.earlier.dropped, clashed));
  }

  private named(paths: string[] = []): string {
    return someOf(paths.map((path) => (isAbsolute(path) ? path : fromFolder(this.work(), path))));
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
