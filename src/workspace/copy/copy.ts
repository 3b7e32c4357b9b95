import { mkdirSync } from 'node:fs';
import { basename, dirname, join, relative } from 'node:path';
import { abilities } from '../../sandbox/abilities.ts';
import { isDependencyName } from '../../sandbox/ignored-paths.ts';
import { isSettingsPath, looksSecret } from '../../sandbox/private-paths.ts';
import type { CopyLayout } from '../../sandbox/view.ts';
import {
  isInside,
  listFolder,
  makePrivateFolder,
  realPath,
  removeLargeTree,
  removeTree,
  writeAtomic,
} from '../../system/files.ts';
import { copiesFolder } from '../../system/locations.ts';
import { type Checkout, readJson, type SnapshotStore } from '../snapshots/store.ts';
import { overlayCaches } from './caches.ts';
import { type IgnoredPaths, ignoredPathsOf } from './ignored.ts';
import { compareClones, type Layer, mirror, type Source } from './mirror.ts';
import { detachAt, setUpRepos, skipHidden, stageUncommitted, stampOfRepos } from './own-git.ts';
import { claimIdle, giveBack, newCopyName, poolOf, throwAway } from './pool.ts';
import { stopOverlaying } from './removed.ts';
import { type Site, siteInCopy } from './site.ts';
import { makeFolder, matchTimes, sweep } from './tree-files.ts';
import type { Version } from './version.ts';

/** What is cloned in a copy. It outlasts a job, so that the next one clones only what has changed. */
interface Clones {
  paths: string[];
  stamps: [string, string][];
}

/** Who a copy is for. An agent's git has the user's uncommitted work staged. A command's is just as the user's. */
export type Purpose = 'agent' | 'command';

/** The layout of the job's copy at `tree`, if that is one. */
export const layoutAt = (tree: string): CopyLayout | undefined =>
  isInside(realPath(copiesFolder()), tree) ? readJson(`${tree}.layout`) : undefined;

/** A private copy of a project. */
export class Copy implements Checkout {
  readonly name: string;
  readonly folder: string;
  readonly index: string;
  layout: CopyLayout;
  /** Counts the changes that a sandbox or a CLI which is already running in it would miss. */
  revision = 0;
  readonly #store: SnapshotStore;
  readonly #pool: string;
  readonly #home: string;
  /** What it holds, once this object has filled it. */
  #held?: { tree: string; files: Buffer; repos: string };
  #overlaid: Source[] = [];
  #hidden: string[] = [];

  /** Touches nothing until it is told to show something. */
  constructor(store: SnapshotStore, name = newCopyName()) {
    this.name = name;
    this.#store = store;
    this.#pool = poolOf(store.key);
    this.#home = join(this.#pool, name);
    this.folder = join(this.#home, basename(store.root));
    this.index = `${this.folder}.index`;
    this.layout = { project: store.root, tree: this.folder, mounted: false, overlays: [] };
  }

  site(folder: string): Site {
    const { layout } = this;
    const site = siteInCopy({ root: this.#store.root, folder }, layout);
    return { ...site, learnFrom: (output) => stopOverlaying(this.#store, layout, output) };
  }

  /** Makes it hold `version` and nothing else. While nothing has written to it, it can be brought up to date cheaply. */
  async show(version: Version, purpose: Purpose): Promise<void> {
    if (this.#held) return this.#update(version, purpose, false);
    void this.discard();
    if (claimIdle(this.#pool, this.#home)) {
      try {
        return await this.#update(version, purpose, true);
      } catch {
        // The last job may have left anything behind, such as a folder that cannot be written.
        void this.discard();
      }
    }
    makePrivateFolder(this.folder);
    await this.#update(version, purpose, false);
  }

  /** Lets a reviewer's git pass over the files that are hidden from it. */
  skipHidden({ project }: Version): Promise<void> {
    return skipHidden(this.folder, project.repos, this.#hidden);
  }

  /** Writes what differs between the index and `tree`. */
  async checkOut(tree: string): Promise<void> {
    await this.#store.git(['read-tree', '--reset', '-u', tree], this);
  }

  /** Moves an agent's copy onto a newer project, leaving its ignored files and its mounts as they are. */
  async rebase(base: Version, tree: string): Promise<void> {
    await this.checkOut(base.tree);
    await this.#setUpGit(base, 'agent');
    await this.checkOut(tree);
    makeFolder(this.site(base.folder).realFolder);
  }

  /** Where the content of an ignored path lies, with what was written there on top. */
  layersOf(path: string): Layer[] {
    const lower = this.#overlaid.find((source) => source.path === path)?.layers;
    const seenAt = this.#seenAt();
    return lower ? [...lower, { root: `${this.folder}.upper`, seenAt }] : [{ root: this.folder, seenAt }];
  }

  /** Which of these files, if they were cloned, have been changed here since. */
  compareClones(paths: string[] = []): ReturnType<typeof compareClones> {
    const stamps = new Map(paths.length > 0 ? this.#clones().stamps : []);
    return compareClones({ from: this.#store.root, copy: this.folder }, stamps, paths);
  }

  holds = ({ root }: Layer): boolean => isInside(this.#home, root);

  /** Deletes what was written over the project's ignored folders and the home's caches. */
  async emptyOverlays(): Promise<void> {
    const { overlays, caches = [] } = this.layout;
    const written = [...overlays, ...caches].flatMap(({ upper }) => listFolder(upper).map((name) => join(upper, name)));
    await Promise.all(written.map(removeLargeTree));
  }

  /** Nothing may be running in it, because it goes to the next job, which gets none of this one's build output. */
  release(): void {
    this.#held = undefined;
    for (const name of ['upper', 'work', 'caches', 'shared']) void throwAway(this.#pool, `${this.folder}.${name}`);
    giveBack(this.#pool, this.#home);
  }

  discard(): Promise<void> {
    this.#held = undefined;
    return throwAway(this.#pool, this.#home);
  }

  #clones = (): Clones => readJson(`${this.folder}.clones`) ?? { paths: [], stamps: [] };

  #seenAt = (): string => (this.layout.mounted ? this.layout.project : this.folder);

  async #update(version: Version, purpose: Purpose, isUsed: boolean): Promise<void> {
    const { mounts, overlays } = await abilities();
    const outer = mounts ? layoutAt(this.#store.root) : undefined;
    const { tree, project } = version;
    const held = this.#held;
    // An empty copy has nothing to clear away first, so git fills it while the ignored paths are sorted.
    const filling = isUsed || held ? undefined : this.checkOut(tree);
    filling?.catch(() => {});
    const ignored = await ignoredPathsOf(version, mounts && overlays, outer).finally(() => filling);
    this.#held = undefined;
    const caches = overlays ? overlayCaches(version, `${this.folder}.caches`, outer) : [];
    this.layout = { ...this.layout, project: outer?.project ?? this.#store.root, mounted: mounts, caches };

    const clones = this.#clones();
    const wanted = new Set(ignored.cloned.map(({ path }) => path));
    if (isUsed) {
      if (realPath(this.folder) !== this.folder) throw new Error('The copy was replaced by a symlink');
      await sweep(
        this,
        clones.paths.filter((path) => wanted.has(path)),
        this.#pool,
      );
    } else for (const path of clones.paths) if (!wanted.has(path)) removeTree(join(this.folder, path));

    if (!filling && held?.tree !== tree) await this.checkOut(tree);
    // The build output is the user's of this moment, but a command may run on a version from long before.
    const mayBeStale =
      purpose === 'command' &&
      [...ignored.cloned, ...ignored.overlaid].some(({ path }) => !isDependencyName(basename(path)));
    if (mayBeStale || held?.tree !== tree || !held.files.equals(project.files)) {
      const stamped = await matchTimes(this, project.files, mayBeStale ? this.#store.root : undefined);
      if (held && stamped.some((path) => looksSecret(path) || isSettingsPath(path))) this.revision++;
    }
    await this.#addIgnored(ignored, clones);
    this.#hidden = ignored.hidden;
    const repos = stampOfRepos(project.repos) + (purpose === 'agent' ? project.tree + ignored.hidden : version.commit);
    if (held?.repos !== repos) await this.#setUpGit(version, purpose);
    makeFolder(join(this.folder, relative(this.#store.root, version.folder)));
    // For the jobs that this one's agent may start in it.
    if (purpose === 'agent') writeAtomic(`${this.folder}.layout`, JSON.stringify(this.layout));
    this.#held = { tree, files: project.files, repos };
  }

  async #addIgnored({ cloned, overlaid, empty }: IgnoredPaths, clones: Clones): Promise<void> {
    for (const path of empty) makeFolder(join(this.folder, path));
    const reachable = cloned.filter(({ path }) => makeFolder(dirname(join(this.folder, path))));
    const stamps = await mirror({ root: this.folder, seenAt: this.#seenAt() }, reachable, new Map(clones.stamps));
    const text = JSON.stringify({ paths: reachable.map(({ path }) => path), stamps: [...stamps] } satisfies Clones);
    if (text !== JSON.stringify(clones)) writeAtomic(`${this.folder}.clones`, text);

    this.#overlaid = overlaid.filter(({ path }) => makeFolder(join(this.folder, path)));
    const overlays = this.#overlaid.map(({ path, layers }) => ({
      path,
      lower: layers.map(({ root }) => join(root, path)),
      upper: join(`${this.folder}.upper`, path),
      work: join(`${this.folder}.work`, path),
    }));
    for (const { upper, work } of overlays) for (const path of [upper, work]) mkdirSync(path, { recursive: true });
    this.layout = { ...this.layout, overlays };
  }

  async #setUpGit({ project, commit }: Version, purpose: Purpose): Promise<void> {
    this.layout = { ...this.layout, borrowed: setUpRepos(project.repos, this.layout) };
    if (commit && project.repos[0]) await detachAt(this.folder, project.repos[0], commit);
    else if (purpose === 'agent') await stageUncommitted(this.folder, project, this.#hidden);
  }
}
