import { type Dirent, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, dirname, join, relative, sep } from 'node:path';
import picomatch from 'picomatch';
import { CrewError } from '../system/errors.ts';
import { entriesOf, isInside, orNothing, realPath, withSlashes } from '../system/files.ts';
import { type DenyTest, deniedUnder, denyTest } from './denied.ts';
import { gitFoldersOf } from './git-folders.ts';
import { deniedAsBinary } from './git-index.ts';
import { ignoredIn, unchangedIn } from './git-listings.ts';
import { isDependencyName, isNeededFile, isSecretOrData, isSourceName, kindOfFolder } from './ignored-paths.ts';
import { takesKeys, takesSettings } from './key-files.ts';
import type { KeyReader } from './key-reader.ts';
import { looksSecret } from './private-paths.ts';
import { Repos } from './repos.ts';
import type { DenyRules } from './rights.ts';
import { topOf } from './view.ts';

// Sorts the paths of a project into those that a job is shown and those that are withheld from it.

export interface Withheld {
  /** Absolute and real. */
  path: string;
  isFolder: boolean;
  /**
   * `ignored`: by git, and no build needs it, so a copy lacks it. The others may lie in a copy too. `denied` is by the
   * caller's rules, and `key` is source that shows without its keys: `verify` sees those two as they are.
   */
  why: 'ignored' | 'secret' | 'socket' | 'credentials' | 'staged' | 'denied' | 'key';
  /** What shows in its place: the committed version, or the settings without their logins. */
  standIn?: string | Buffer;
  /** The same, as a file. */
  source?: string;
  /** Changes when the path is replaced, as by an editor's save. A mount that covered it then falls away. */
  identity?: string;
}

export interface Findings {
  /** The ignored paths that are shown, relative to the top, with forward slashes. None lies inside another. */
  shown: string[];
  /** Those of them that are links to what no build needs. A copy must hold the link, and not what it leads to. */
  links: string[];
  /** The empty folders that are not ignored, of which git knows nothing. */
  empty: string[];
  withheld: Withheld[];
  /** Lines of attributes, which keep git from printing what hidden files hold in its history. */
  attributes: string[];
  /** The stand-ins for git's indexes, which only a job without a copy needs. They are made on first use. */
  indexes(): Promise<Withheld[]>;
}

/** What the user or the task asked to show. */
export interface Named {
  /** Absolute. A file shows whatever its name; a folder shows without the secrets in it. */
  paths: string[];
  /** Relative to the top. */
  globs: string[];
  /** It is one of a task's `directories`, of which there may be thousands, and not its project. */
  isExtra?: boolean;
  /** These hold whatever is named. */
  denied?: DenyRules;
}

const MOST_FOLDERS = 200_000;
/** Inside the ignored folders that are shown, secrets are looked for in so many folders, shallow ones first. */
const MOST_OUTPUT_FOLDERS = 500;
/** So many files are checked for a key, shallow ones first. The committed ones are read only once they change. */
const MOST_READ = { uncommitted: 1000, settings: 200, uncommittedSource: 200, source: 200 };

export class Surveyor {
  /** The findings hold for as long as none of these changes, and the reader finds no new key. */
  readonly watched = new Set<string>();
  readonly #shown: string[] = [];
  readonly #links: string[] = [];
  readonly #empty: string[] = [];
  readonly #withheld: Withheld[] = [];
  readonly #top: string;
  readonly #home = realPath(homedir());
  readonly #named: Named;
  readonly #matches: (path: string) => boolean;
  readonly #ignored = new Set<string>();
  readonly #repos = new Repos(this.#withheld, this.watched);
  readonly #reader: KeyReader;
  readonly #isDenied: DenyTest;
  readonly #listed = new Map<string, Dirent[]>();
  /** The folders about which git has been asked, with all that is under them. */
  readonly #asked: string[] = [];
  readonly #suspects = new Set<string>();
  readonly #output: string[] = [];
  /** The files that are as the last commit has them, and whether git has made sure of that. */
  readonly #committed = new Map<string, boolean>();
  /** The ignored folders that are known to hold dependencies or build output. */
  readonly #ofBuilds: string[] = [];
  readonly #mayRead = { ...MOST_READ };

  constructor(top: string, named: Named, reader: KeyReader) {
    this.#top = top;
    this.#reader = reader;
    this.#isDenied = denyTest(named.denied);
    this.#named = named;
    this.#matches = named.globs.length > 0 ? picomatch(named.globs, { dot: true }) : () => false;
  }

  async run(): Promise<Findings> {
    const folders = [this.#top];
    for (const folder of folders) {
      if (folders.length > MOST_FOLDERS) {
        throw new CrewError('too_large', `${this.#top} has over ${MOST_FOLDERS} folders.`, 'Name a project under it.');
      }
      const entries = this.#list(folder);
      if (entries.length === 0) this.#empty.push(this.#relative(folder));
      const has = (wanted: string): boolean => entries.some(({ name }) => name === wanted);
      // Asking git takes a process. An extra folder that is in no repo has nothing to ask about but its .gitignore files.
      const isTop = folder === this.#top;
      const hasRules = this.#named.isExtra ? has('.gitignore') || (isTop && topOf(folder) !== folder) : isTop;
      const isRepo = has('.git') && gitFoldersOf(folder) !== undefined;
      if (isRepo || (hasRules && !this.#asked.some((above) => isInside(above, folder)))) await this.#enterRepo(folder);
      for (const entry of entries)
        if (this.#sort(join(folder, entry.name), entry)) folders.push(join(folder, entry.name));
    }
    // The list grows as it is read.
    for (const [index, folder] of this.#output.entries()) if (index < MOST_OUTPUT_FOLDERS) this.#search(folder, true);
    await this.#repos.judge(this.#suspects, this.#isNamed);
    return this.#findings(this.#denied());
  }

  #denied(): Withheld[] {
    if (!this.#named.denied) return [];
    // A secret file may still show in part.
    const hidden = this.#withheld.filter(({ why, isFolder }) => isFolder || (why !== 'secret' && why !== 'key'));
    return deniedUnder(this.#top, this.#isDenied, {
      list: this.#list,
      passed: new Set([...hidden.map(({ path }) => path), ...this.#ofBuilds]),
    });
  }

  #findings(denied: Withheld[]): Findings {
    const { attributes, indexes } = this.#repos.concealing(denied);
    const rules = this.#named.isExtra ? undefined : this.#named.denied;
    return {
      shown: this.#shown,
      links: this.#links,
      empty: this.#empty,
      withheld: [...this.#withheld, ...denied],
      attributes: [...(rules ? deniedAsBinary(rules) : []), ...attributes],
      indexes,
    };
  }

  #list = (folder: string): Dirent[] => {
    const entries = this.#listed.get(folder) ?? entriesOf(folder);
    if (this.#named.denied) this.#listed.set(folder, entries);
    this.watched.add(folder);
    return entries;
  };

  #relative = (path: string): string => withSlashes(relative(this.#top, path));

  #isNamed = (path: string): boolean => this.#named.paths.includes(path) || this.#matches(this.#relative(path));

  #holdsNamed(folder: string): boolean {
    const parts = this.#relative(folder).split('/');
    const leadsOn = (glob: string): boolean => {
      const pattern = glob.split('/');
      const free = pattern.indexOf('**');
      // A glob that starts with ** would open every ignored folder to a search.
      if (free === 0 || (free < 0 && pattern.length <= parts.length)) return false;
      return parts
        .slice(0, free < 0 ? undefined : free)
        .every((part, index) => picomatch.isMatch(part, pattern[index] ?? '', { dot: true }));
    };
    return (
      this.#named.paths.some((path) => path.startsWith(folder) && isInside(folder, path)) ||
      this.#named.globs.some(leadsOn)
    );
  }

  async #enterRepo(top: string): Promise<void> {
    this.#asked.push(top);
    const [ignored, unchanged, staged] = await Promise.all([
      ignoredIn(top),
      unchangedIn(top),
      this.#repos.enter(top, this.#isDenied),
    ]);
    for (const path of ignored) this.#ignored.add(path);
    for (const path of unchanged.paths) this.#committed.set(path, unchanged.wereCompared);
    for (const path of staged) this.#committed.delete(path);
  }

  /** True for a folder whose entries are to be sorted in turn. */
  #sort(path: string, entry: Dirent): boolean {
    const { name } = entry;
    const isFolder = entry.isDirectory();
    if (name === '.git' || name === '.DS_Store') return false;
    if (name === '.gitignore') this.watched.add(path);
    if (dirname(path) === this.#home && /^(\.|Library$|AppData$|snap$)/.test(name)) {
      if (!entry.isSymbolicLink()) this.#withheld.push({ path, isFolder, why: 'secret' });
    } else if (entry.isSocket() || entry.isFIFO()) this.#withheld.push({ path, isFolder, why: 'socket' });
    else if (this.#ignored.has(path) || this.#ignored.has(dirname(path))) return this.#sortIgnored(path, entry);
    else if (isFolder && (name === 'node_modules' || name === 'site-packages')) this.#search(path, false);
    else if (isFolder) return true;
    else if (looksSecret(name) || this.#holdsKey(path, this.#isNew(path))) this.#suspect(path);
    return false;
  }

  #isNew = (path: string): boolean =>
    !this.#committed.has(path) && this.#asked.some((top) => path.startsWith(top + sep));

  #holdsKey(path: string, isNew = true): boolean {
    const name = basename(path);
    const isSource = isSourceName(name);
    if (isSource ? !takesKeys(path) : !isNew && !takesSettings(name)) return false;
    const kind = isNew ? (isSource ? 'uncommittedSource' : 'uncommitted') : takesSettings(name) ? 'settings' : 'source';
    if (this.#mayRead[kind]-- <= 0 || !this.#reader.holdsKey(path, this.#committed.get(path))) return false;
    this.watched.add(path);
    return true;
  }

  #sortIgnored(path: string, entry: Dirent): boolean {
    const isFolder = entry.isDirectory();
    const isNamed = this.#isNamed(path);
    if (entry.isSymbolicLink()) {
      // What it leads to is judged where that lies.
      if (isNamed || !looksSecret(path)) this.#shown.push(this.#relative(path));
      else this.#suspect(path);
      const isNeeded = (): unknown =>
        statSync(path).isDirectory() ? kindOfFolder(path) : isNeededFile(realPath(path));
      if (!isNamed && !orNothing(isNeeded)) this.#links.push(this.#relative(path));
      return false;
    }
    const kind = isFolder ? orNothing(() => kindOfFolder(path)) : undefined;
    const isNeeded = !isFolder && orNothing(() => isNeededFile(path));
    const holdsKey = isNeeded && this.#holdsKey(path);
    if (isNamed || kind || (isNeeded && (!holdsKey || isSourceName(entry.name)))) {
      this.#shown.push(this.#relative(path));
      if (holdsKey) this.#suspect(path);
      if (kind && kind !== 'source') this.#ofBuilds.push(path);
      if (kind === 'dependencies') this.#search(path, false);
      else if (isFolder && !this.#matches(this.#relative(path))) this.#output.push(path);
      return false;
    }
    if (isFolder && (this.#holdsNamed(path) || this.#holdsNeeded(path))) {
      this.#ignored.add(path);
      return true;
    }
    this.#withheld.push({ path, isFolder, why: 'ignored' });
    return false;
  }

  /** Git also lists a folder that merely holds nothing but ignored paths, such as a package that has only its dist/. */
  #holdsNeeded(folder: string): boolean {
    return entriesOf(folder).some((entry) => {
      const path = join(folder, entry.name);
      if (!this.#ignored.has(path)) return false;
      if (this.#isNamed(path)) return true;
      return orNothing(() =>
        entry.isDirectory() ? kindOfFolder(path) || this.#holdsNeeded(path) : isNeededFile(path),
      );
    });
  }

  /** Looks for secrets in a folder that is shown. Deep in dependencies, such names are certificates and fixtures. */
  #search(folder: string, deep: boolean): void {
    if (basename(folder) === '__pycache__') return;
    for (const entry of this.#list(folder)) {
      const path = join(folder, entry.name);
      if (entry.isSocket()) this.#withheld.push({ path, isFolder: false, why: 'socket' });
      else if (!entry.isDirectory()) {
        if (isSecretOrData(entry.name)) this.#suspect(path);
      } else if (entry.name === '.git') this.#repos.cleanConfigs(path);
      else if (deep && !isDependencyName(entry.name)) this.#output.push(path);
    }
  }

  /** A link with a secret's name stands for the file that it leads to. */
  #suspect(path: string): void {
    const real = orNothing(() => (statSync(path).isFile() ? realPath(path) : undefined));
    if (real && isInside(this.#top, real) && !this.#isNamed(path) && !this.#isNamed(real)) this.#suspects.add(real);
  }
}
