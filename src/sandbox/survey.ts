import { type Dirent, lstatSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, dirname, join, relative, sep } from 'node:path';
import picomatch from 'picomatch';
import { CrewError } from '../system/errors.ts';
import { digest, entriesOf, isInside, orNothing, readText, realPath, stampOf } from '../system/files.ts';
import { git } from '../system/git.ts';
import { findProgram } from '../system/programs.ts';
import { withoutCredentials } from './credentials.ts';
import { configsIn, gitFoldersOf } from './git-folders.ts';
import { blobIdsOf, committedIn, ignoredIn, untrackedIn } from './git-listings.ts';
import { hiddenObject, hiddenStash, type Staged, stagedIn, stashLog } from './git-secrets.ts';
import { isDependencyName, isNeededFile, isSecretOrData, isSourceName, kindOfFolder } from './ignored-paths.ts';
import { holdsKey, keysIn, takesSettings } from './key-files.ts';
import { looksSecret } from './private-paths.ts';
import { topOf } from './view.ts';

// Sorts the paths of a project into those that a job is shown and those that are withheld from it.

export interface Withheld {
  /** Absolute and real. */
  path: string;
  isFolder: boolean;
  /** `ignored`: by git, and no build needs it, so a copy lacks it. The others may lie in a copy too. */
  why: 'ignored' | 'secret' | 'socket' | 'credentials' | 'staged';
  /** What shows in its place: the committed version, or the settings without their logins. */
  standIn?: string | Buffer;
}

export interface Survey {
  /** The ignored paths that are shown, relative to the top, with forward slashes. None lies inside another. */
  shown: string[];
  /** Those of them that are links to what no build needs. A copy must hold the link, and not what it leads to. */
  links: string[];
  /** The empty folders that are not ignored, of which git knows nothing. */
  empty: string[];
  withheld: Withheld[];
  /** Differs whenever a sandbox that was started earlier would no longer hide the right things. */
  key: string;
}

/** What the user or the task asked to show. */
export interface Named {
  /** Absolute. A file shows whatever its name; a folder shows without the secrets in it. */
  paths: string[];
  /** Relative to the top. */
  globs: string[];
  /** It is one of a task's `directories`, of which there may be thousands, and not its project. */
  isExtra?: boolean;
}

const MOST_FOLDERS = 200_000;
/** Inside the ignored folders that are shown, secrets are looked for in so many folders, shallow ones first. */
const MOST_OUTPUT_FOLDERS = 500;
/** So many files are read to see whether they hold a key, shallow ones first. */
const MOST_READ = { uncommitted: 1000, committed: 200 };
/** A file system's clock runs behind ours by up to a tick. */
const CLOCK_TICK_MS = 20;

class Surveyor {
  readonly shown: string[] = [];
  readonly links: string[] = [];
  readonly empty: string[] = [];
  readonly withheld: Withheld[] = [];
  /** The result holds for as long as none of these changes. */
  readonly watched: string[] = [];
  readonly #top: string;
  readonly #home = realPath(homedir());
  readonly #named: Named;
  readonly #matches: (path: string) => boolean;
  readonly #ignored = new Set<string>();
  readonly #repos: string[] = [];
  /** The folders about which git has been asked, with all that is under them. */
  readonly #asked: string[] = [];
  readonly #suspects = new Set<string>();
  readonly #output: string[] = [];
  readonly #uncommitted = new Set<string>();
  readonly #staged: (Staged & { common: string })[] = [];
  readonly #mayRead = { ...MOST_READ };

  constructor(top: string, named: Named) {
    this.#top = top;
    this.#named = named;
    this.#matches = named.globs.length > 0 ? picomatch(named.globs, { dot: true }) : () => false;
  }

  async run(): Promise<void> {
    const folders = [this.#top];
    for (const folder of folders) {
      if (folders.length > MOST_FOLDERS) {
        throw new CrewError('too_large', `${this.#top} has over ${MOST_FOLDERS} folders.`, 'Name a project under it.');
      }
      this.watched.push(folder);
      const entries = entriesOf(folder);
      if (entries.length === 0) this.empty.push(this.#relative(folder));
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
    await this.#judgeSuspects();
  }

  #relative = (path: string): string => relative(this.#top, path).split(sep).join('/');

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
    const folders = gitFoldersOf(top);
    this.#asked.push(top);
    const [ignored, untracked, staged, stash] = await Promise.all([
      ignoredIn(top),
      untrackedIn(top),
      folders && findProgram('git') ? stagedIn(top) : [],
      folders && findProgram('git') ? hiddenStash(top, folders.common) : [],
    ]);
    for (const path of ignored) this.#ignored.add(path);
    for (const path of [...untracked, ...staged.map(({ path }) => path)]) this.#uncommitted.add(path);
    if (!folders) return;
    for (const entry of staged) this.#staged.push({ ...entry, common: folders.common });
    this.withheld.push(...stash);
    this.#repos.push(top);
    this.watched.push(join(folders.common, 'info', 'exclude'), join(folders.own, 'index'), stashLog(folders.common));
    this.watched.push(...stash.map(({ path }) => path));
    this.#cleanConfigs(folders.common);
  }

  #cleanConfigs(gitFolder: string): void {
    for (const path of configsIn(gitFolder)) {
      if (this.watched.includes(path)) continue;
      this.watched.push(path);
      const text = readText(path) ?? '';
      const standIn = withoutCredentials(text);
      if (standIn !== text) this.withheld.push({ path, isFolder: false, why: 'credentials', standIn });
    }
  }

  /** True for a folder whose entries are to be sorted in turn. */
  #sort(path: string, entry: Dirent): boolean {
    const { name } = entry;
    const isFolder = entry.isDirectory();
    if (name === '.git' || name === '.DS_Store') return false;
    if (name === '.gitignore') this.watched.push(path);
    if (dirname(path) === this.#home && /^(\.|Library$|AppData$|snap$)/.test(name)) {
      if (!entry.isSymbolicLink()) this.withheld.push({ path, isFolder, why: 'secret' });
    } else if (entry.isSocket() || entry.isFIFO()) this.withheld.push({ path, isFolder, why: 'socket' });
    else if (this.#ignored.has(path) || this.#ignored.has(dirname(path))) return this.#sortIgnored(path, entry);
    else if (isFolder && (name === 'node_modules' || name === 'site-packages')) this.#search(path, false);
    else if (isFolder) return true;
    else if (looksSecret(name) || this.#holdsKey(path, this.#uncommitted.has(path))) this.#suspect(path);
    return false;
  }

  #holdsKey(path: string, isNew = true): boolean {
    if (isNew ? isSourceName(basename(path)) : !takesSettings(basename(path))) return false;
    if (this.#mayRead[isNew ? 'uncommitted' : 'committed']-- <= 0) return false;
    this.watched.push(path);
    return holdsKey(path);
  }

  #sortIgnored(path: string, entry: Dirent): boolean {
    const isFolder = entry.isDirectory();
    const isNamed = this.#isNamed(path);
    if (entry.isSymbolicLink()) {
      // What it leads to is judged where that lies.
      if (isNamed || !looksSecret(path)) this.shown.push(this.#relative(path));
      else this.#suspect(path);
      const isNeeded = (): unknown =>
        statSync(path).isDirectory() ? kindOfFolder(path) : isNeededFile(realPath(path));
      if (!isNamed && !orNothing(isNeeded)) this.links.push(this.#relative(path));
      return false;
    }
    const kind = isFolder ? orNothing(() => kindOfFolder(path)) : undefined;
    if (isNamed || kind || (!isFolder && orNothing(() => isNeededFile(path)) && !this.#holdsKey(path))) {
      this.shown.push(this.#relative(path));
      if (kind === 'dependencies') this.#search(path, false);
      else if (isFolder && !this.#matches(this.#relative(path))) this.#output.push(path);
      return false;
    }
    if (isFolder && (this.#holdsNamed(path) || this.#holdsNeeded(path))) {
      this.#ignored.add(path);
      return true;
    }
    this.withheld.push({ path, isFolder, why: 'ignored' });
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
    this.watched.push(folder);
    for (const entry of entriesOf(folder)) {
      const path = join(folder, entry.name);
      if (entry.isSocket()) this.withheld.push({ path, isFolder: false, why: 'socket' });
      else if (!entry.isDirectory()) {
        if (isSecretOrData(entry.name)) this.#suspect(path);
      } else if (entry.name === '.git') this.#cleanConfigs(path);
      else if (deep && !isDependencyName(entry.name)) this.#output.push(path);
    }
  }

  /** A link with a secret's name stands for the file that it leads to. */
  #suspect(path: string): void {
    const real = orNothing(() => (statSync(path).isFile() ? realPath(path) : undefined));
    if (real && isInside(this.#top, real) && !this.#isNamed(path) && !this.#isNamed(real)) this.#suspects.add(real);
  }

  /** What is committed stays: `git show` would print it anyway, and tests need their fixtures. */
  async #judgeSuspects(): Promise<void> {
    const staged = this.#staged.filter(
      ({ path }) => this.#suspects.has(path) || (looksSecret(path) && !this.#isNamed(path)),
    );
    // It may be gone from the project, and still be in a copy of what is staged.
    for (const { path } of staged) this.#suspects.add(path);
    if (this.#suspects.size === 0) return;
    const committed = new Map((await Promise.all(this.#repos.map(committedIn))).flat());
    const ids = new Set([...committed.values()].map(({ id }) => id));
    for (const path of this.#suspects) {
      this.watched.push(path);
      const objects = staged.filter((entry) => entry.path === path && !ids.has(entry.id));
      const isCovered = this.withheld.some((other) => isInside(other.path, path));
      if (!isCovered && !blobIdsOf(path).some((id) => ids.has(id))) {
        const old = committed.get(path);
        const standIn = old && (await git(['cat-file', 'blob', old.id], { cwd: old.top })).toString();
        // An edit that adds no key to those that were committed is an ordinary change.
        const keys = looksSecret(path) ? [] : keysIn(path);
        if (keys.length > 0 && keys.every((key) => standIn?.includes(key))) continue;
        this.withheld.push({ path, isFolder: false, why: 'secret', standIn });
      }
      this.withheld.push(...objects.map(({ common, id }) => hiddenObject(common, id)));
    }
  }
}

/** A mount that covers a path falls away when the path is replaced, as by an editor's save. */
function identityOf(path: string): unknown {
  const stats = orNothing(() => lstatSync(path));
  return stats && [stats.ino, stats.birthtimeMs || stats.ctimeMs];
}

interface Known {
  survey: Survey;
  watched: string[];
  /** Absent if something changed while it was being made. */
  stamp?: string;
}

async function makeSurvey(top: string, named: Named): Promise<Known> {
  const started = Date.now() - CLOCK_TICK_MS;
  const surveyor = new Surveyor(top, named);
  await surveyor.run();
  const { shown, links, empty, withheld, watched } = surveyor;
  const key = digest(JSON.stringify(withheld.map((entry) => [entry, identityOf(entry.path)])));
  const stamp = stampOf(watched);
  const isSettled = watched.every((path) => (orNothing(() => statSync(path).ctimeMs) ?? 0) < started);
  return { survey: { shown, links, empty, withheld, key }, watched, stamp: isSettled ? stamp : undefined };
}

const remembered = {
  projects: { most: 16, known: new Map<string, Promise<Known>>() },
  extras: { most: 2048, known: new Map<string, Promise<Known>>() },
};

/** The survey of a folder as it is now. While nothing was added or removed, this reads no folder and starts no process. */
export async function surveyFolder(top: string, named: Named): Promise<Survey> {
  const { known, most } = named.isExtra ? remembered.extras : remembered.projects;
  const id = JSON.stringify([top, named]);
  const last = await known.get(id)?.catch(() => undefined);
  if (last?.stamp !== undefined && last.stamp === stampOf(last.watched)) return last.survey;
  const next = makeSurvey(top, named);
  known.delete(id);
  known.set(id, next);
  if (known.size > most) known.delete(known.keys().next().value ?? '');
  return (await next).survey;
}
