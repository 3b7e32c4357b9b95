import { basename, posix } from 'node:path';
import { pacer } from '../../system/pacer.ts';
import { Installed, isPythonInfo } from './installed.ts';
import type { Packages } from './packages.ts';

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

const recordOf = (info: string): string => `${info}/${info.endsWith('.egg-info') ? 'installed-files.txt' : 'RECORD'}`;

/** The files that a Python package's record lists. */
const listedIn = (record: string, text: string): string[] =>
  basename(record) === 'RECORD'
    ? [...text.matchAll(/^"?(.+?)"?,[^,\n]*,\d*\r?$/gm)].map(([, name = '']) => posix.join(record, '../..', name))
    : (text.match(/.+/g) ?? []).map((name) => posix.join(record, '..', name));

/** What is known of the files under some folder. */
interface Known {
  /** When one was installed, at the latest. */
  installedAt(path: string): number;
  /** They are of a package that the user has, and that was not replaced. */
  areUsers?: boolean;
}

class Edits {
  readonly paths: string[] = [];
  readonly #files: Installed;
  readonly #pace = pacer();

  constructor(files: Installed) {
    this.#files = files;
  }

  async search(path: string, above: Known): Promise<void> {
    const files = this.#files;
    const stats = files.written(path);
    if (stats?.isFile() && (above.areUsers || stats.mtimeMs > above.installedAt(path)) && files.isNew(path))
      this.paths.push(path);
    if (!stats?.isDirectory()) return;
    await this.#pace();
    const known = basename(path) === 'site-packages' ? await this.#byPythonRecords(path) : this.#known(path, above);
    // Installers move the packages that are nested in another.
    const expected = known.areUsers ? files.usersIn(path).filter((name) => name !== 'node_modules') : [];
    for (const name of expected)
      if (!UNRECORDED.test(name) && !files.has(`${path}/${name}`)) this.paths.push(`${path}/${name}`);
    for (const name of files.writtenIn(path)) if (!UNRECORDED.test(name)) await this.search(`${path}/${name}`, known);
  }

  #known(folder: string, above: Known): Known {
    const files = this.#files;
    if (NODE_PACKAGE.test(folder) || GO_MODULE.test(folder))
      return { ...above, areUsers: !!files.users(folder) && files.isAsUsers(`${folder}/package.json`) };
    if (!HOLDS_RECORDS.test(folder)) return above;
    const times = RECORDS.map((name) => `${folder}/${name}`).flatMap(
      (record) => (files.written(record) ?? files.users(record))?.mtimeMs ?? [],
    );
    const latest = Math.max(...times);
    if (times.length > 0) return { installedAt: () => latest };
    // A package's own node_modules or vendor folder has no record, and goes by what is above it.
    return basename(folder) === 'node_modules' ? { installedAt: above.installedAt } : above;
  }

  /** Each Python package has a record of its own, which lists its files. */
  async #byPythonRecords(folder: string): Promise<Known> {
    const files = this.#files;
    const recordsOf = (names: string[]): string[] =>
      names.filter(isPythonInfo).map((name) => recordOf(`${folder}/${name}`));
    // Packages may share a file, as those of one namespace do. Uninstalling either removes it.
    const gone = recordsOf(files.usersIn(folder)).filter((record) => !files.has(record));
    const uninstalled = new Set(gone.flatMap((record) => listedIn(record, files.readUsers(record))));
    const times = new Map<string, number>();
    for (const record of recordsOf(files.namesIn(folder))) {
      const time = files.isNew(record) ? (files.written(record)?.mtimeMs ?? 0) : 0;
      for (const file of listedIn(record, files.read(record))) {
        times.set(file, Math.max(times.get(file) ?? 0, time));
        const isMissing = file.startsWith(folder) && !file.endsWith('.pyc') && !files.has(file);
        if (isMissing && (time > 0 || (!uninstalled.has(file) && files.users(file)))) this.paths.push(file);
        await this.#pace();
      }
    }
    return { installedAt: (path) => times.get(path) ?? 0 };
  }
}

/** The files in `packages` that a job wrote or removed other than by installing. `project` has the user's own. */
export async function editedPackages(project: string, packages: Packages): Promise<string[]> {
  const edited: string[][] = [];
  for (const [path, layers] of Object.entries(packages)) {
    const edits = new Edits(new Installed(project, path, layers));
    await edits.search(path, { installedAt: () => Number.POSITIVE_INFINITY });
    edited.push(edits.paths);
  }
  return edited.flat().sort();
}
