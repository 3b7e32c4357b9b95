import { lstatSync, type Stats } from 'node:fs';
import { basename, dirname, join, posix } from 'node:path';
import { listFolder, orNothing, readText } from '../../system/files.ts';
import { isCache } from './caches.ts';
import type { Packages } from './packages.ts';
import { Slices } from './slices.ts';

// The user will install what a manifest lists, but will never have a job's edits to those packages. An installer writes
// its record last. So a file is edited if it is newer than that, or has changed in a package that was not replaced.

/** Those of npm, pnpm, Yarn, Cargo, Go's vendor folder and Composer. Each covers the folder from which it is named. */
const RECORDS = `.package-lock.json .modules.yaml .pnpm/lock.yaml .yarn-integrity .yarn-state.yml .cargo-ok modules.txt
  composer/autoload_real.php composer/installed.php`.split(/\s+/);

const HOLDS_RECORDS = /(^|\/)(node_modules|vendor)$|\/registry\/src\/[^/]+\/[^/]+$|\/git\/checkouts\/[^/]+\/[^/]+$/;
const NODE_PACKAGE = /(^|\/)node_modules\/(@[^/]+\/)?[^/@.][^/]*$/;
const GO_MODULE = /@v\d[^/]*$/;

/** Caches, and what installers and environments write without a record. */
const UNRECORDED = /^(\.(?!pnpm$).*|__pycache__|.+-info|_virtualenv\..+|easy-install\.pth|.+\.egg-link|autoload\.php)$/;

/** A clone's time is its original's, to the microsecond. */
const TIME_PRECISION_MS = 0.01;

const statsOf = (path: string): Stats | undefined => orNothing(() => lstatSync(path, { throwIfNoEntry: false }));

/** When a file under some folder was installed, at the latest. */
type InstalledAt = (path: string) => number;

/** One folder of packages, as it differs from the user's. */
class Installed {
  readonly #original: string;
  /** The layers that jobs wrote, the top one first. */
  readonly #roots: string[];
  readonly #slices = new Slices();

  constructor(original: string, roots: string[]) {
    this.#original = original;
    this.#roots = roots;
  }

  async edited(path: string, installedAt: InstalledAt): Promise<string[]> {
    const stats = this.#top(path)?.stats;
    if (stats?.isFile()) return stats.mtimeMs > installedAt(path) && this.#isNew(path) ? [path] : [];
    if (!stats?.isDirectory()) return [];
    if (this.#slices.isOver()) await this.#slices.pause();
    const within = this.#installedAt(path) ?? installedAt;
    const edited: string[] = [];
    for (const name of this.#namesIn(path))
      if (!UNRECORDED.test(name)) edited.push(...(await this.edited(`${path}/${name}`, within)));
    return edited;
  }

  #top(path: string, roots = this.#roots): { file: string; stats: Stats } | undefined {
    for (const file of roots.map((root) => join(root, path))) {
      const stats = statsOf(file);
      if (stats) return { file, stats };
    }
    return undefined;
  }

  #namesIn = (folder: string): string[] =>
    [...new Set(this.#roots.flatMap((root) => orNothing(() => listFolder(join(root, folder))) ?? []))].sort();

  #isNew = (path: string): boolean =>
    (this.#top(path)?.stats.mtimeMs ?? 0) > (statsOf(join(this.#original, path))?.mtimeMs ?? 0) + TIME_PRECISION_MS;

  /** Undefined where the folder says nothing of that. */
  #installedAt(folder: string): InstalledAt | undefined {
    if (basename(folder) === 'site-packages') return this.#byPythonRecords(folder);
    if (NODE_PACKAGE.test(folder) || GO_MODULE.test(folder)) {
      const isUsers = statsOf(join(this.#original, folder)) && !this.#isNew(`${folder}/package.json`);
      return isUsers ? () => 0 : undefined;
    }
    if (!HOLDS_RECORDS.test(folder)) return undefined;
    const times = RECORDS.flatMap(
      (name) => this.#top(`${folder}/${name}`, [...this.#roots, this.#original])?.stats.mtimeMs ?? [],
    );
    const latest = Math.max(...times);
    // A package's own node_modules or vendor folder has no record, and goes by what is above it.
    return times.length > 0 ? () => latest : undefined;
  }

  /** Each Python package has a record of its own, which lists its files. */
  #byPythonRecords(folder: string): InstalledAt {
    const times = new Map<string, number>();
    for (const path of this.#namesIn(folder).map((name) => `${folder}/${name}/RECORD`)) {
      const record = dirname(path).endsWith('.dist-info') && this.#isNew(path) ? this.#top(path) : undefined;
      if (!record?.stats.isFile()) continue;
      for (const [, name = ''] of (readText(record.file) ?? '').matchAll(/^"?(.+?)"?,[^,\n]*,\d*\r?$/gm)) {
        const file = posix.join(folder, name);
        times.set(file, Math.max(times.get(file) ?? 0, record.stats.mtimeMs));
      }
    }
    return (path) => times.get(path) ?? 0;
  }
}

/** The files in `packages` that a job wrote other than by installing them. `project` has the user's own. */
export async function editedPackages(project: string, packages: Packages): Promise<string[]> {
  const edited: string[] = [];
  for (const [path, layers] of Object.entries(packages)) {
    const original = isCache(path) ? '/' : project;
    const roots = layers.map(({ root }) => root).filter((root) => root !== original);
    edited.push(...(await new Installed(original, roots.reverse()).edited(path, () => Number.POSITIVE_INFINITY)));
  }
  return edited.sort();
}
