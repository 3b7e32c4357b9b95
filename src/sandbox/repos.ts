import { existsSync } from 'node:fs';
import { basename, join } from 'node:path';
import { isInside, readText } from '../system/files.ts';
import { git } from '../system/git.ts';
import { findProgram } from '../system/programs.ts';
import { withoutCredentials } from './credentials.ts';
import type { DenyTest } from './denied.ts';
import { configsIn, gitFoldersOf } from './git-folders.ts';
import { asBinary, indexStandIn } from './git-index.ts';
import { blobIdsOf, committedIn } from './git-listings.ts';
import { hiddenObject, hiddenStash, type Staged, stagedIn, stashLog } from './git-secrets.ts';
import { isSourceName } from './ignored-paths.ts';
import { keysIn } from './key-files.ts';
import { looksSecret } from './private-paths.ts';
import type { Findings, Withheld } from './survey.ts';
import { withinAny } from './view.ts';

interface Repo {
  top: string;
  own: string;
  common: string;
  staged: Staged[];
}

/** The repos that a survey meets: what they have committed, and what they would print of the files that it hides. */
export class Repos {
  readonly #repos: Repo[] = [];
  /** The staged secrets that git has packed, so that no object of their own can be hidden. */
  readonly #packed: string[] = [];
  readonly #withheld: Withheld[];
  readonly #watched: Set<string>;

  /** It adds to the survey's two lists. */
  constructor(withheld: Withheld[], watched: Set<string>) {
    this.#withheld = withheld;
    this.#watched = watched;
  }

  /** Gives the paths that are staged there. */
  async enter(top: string, isDenied: DenyTest): Promise<string[]> {
    const folders = gitFoldersOf(top);
    if (!folders) return [];
    const { own, common } = folders;
    const [staged, stash] = findProgram('git')
      ? await Promise.all([stagedIn(top), hiddenStash(top, common, isDenied)])
      : [[], []];
    this.#repos.push({ top, own, common, staged });
    this.#withheld.push(...stash);
    const read = [join(common, 'info', 'exclude'), join(own, 'index'), stashLog(common)];
    for (const path of [...read, ...stash.map(({ path }) => path)]) this.#watched.add(path);
    this.cleanConfigs(common);
    return staged.map(({ path }) => path);
  }

  cleanConfigs(gitFolder: string): void {
    for (const path of configsIn(gitFolder)) {
      if (this.#watched.has(path)) continue;
      this.#watched.add(path);
      const text = readText(path) ?? '';
      const standIn = withoutCredentials(text);
      if (standIn !== text) this.#withheld.push({ path, isFolder: false, why: 'credentials', standIn });
    }
  }

  /** Withholds those of the files that are not committed. `git show` would print the others, and tests need their fixtures. */
  async judge(suspects: Set<string>, isNamed: (path: string) => boolean): Promise<void> {
    const staged = this.#repos
      .flatMap(({ staged, common }) => staged.map((entry) => ({ ...entry, common })))
      .filter(({ path }) => suspects.has(path) || (looksSecret(path) && !isNamed(path)));
    // It may be gone from the project, and still be in a copy of what is staged.
    const paths = new Set([...suspects, ...staged.map(({ path }) => path)]);
    if (paths.size === 0) return;
    const committed = new Map((await Promise.all(this.#repos.map(({ top }) => committedIn(top)))).flat());
    const ids = new Set([...committed.values()].map(({ id }) => id));
    for (const path of paths) {
      this.#watched.add(path);
      const isCovered = this.#withheld.some((other) => isInside(other.path, path));
      if (!isCovered && !blobIdsOf(path).some((id) => ids.has(id))) {
        const old = committed.get(path);
        const standIn = old && (await git(['cat-file', 'blob', old.id], { cwd: old.top })).toString();
        // An edit that adds no key to those that were committed is an ordinary change.
        const keys = looksSecret(path) ? [] : keysIn(path);
        if (keys.length > 0 && keys.every((key) => standIn?.includes(key))) continue;
        const isSource = keys.length > 0 && isSourceName(basename(path));
        this.#withheld.push({ path, isFolder: false, ...(isSource ? { why: 'key' } : { why: 'secret', standIn }) });
      }
      for (const { common, id } of staged.filter((entry) => entry.path === path && !ids.has(entry.id))) {
        const object = hiddenObject(common, id);
        this.#withheld.push(object);
        // `git gc` removes it.
        this.#watched.add(object.path);
        if (!existsSync(object.path)) this.#packed.push(path);
      }
    }
  }

  /** What keeps git from printing the denied paths, and the secrets that it has packed. */
  concealing(denied: Withheld[]): Pick<Findings, 'attributes' | 'indexes'> {
    const hidden = [...denied, ...this.#packed.map((path) => ({ path, isFolder: false }))];
    let indexes: Promise<Withheld[]> | undefined;
    return {
      attributes: hidden.flatMap(asBinary),
      indexes: () => {
        indexes ??= this.#indexes(denied).catch((error: unknown) => {
          indexes = undefined;
          throw error;
        });
        return indexes;
      },
    };
  }

  async #indexes(denied: Withheld[]): Promise<Withheld[]> {
    if (denied.length + this.#packed.length === 0 || !findProgram('git')) return [];
    const paths = denied.map(({ path }) => path);
    const isHidden = withinAny([...paths, ...this.#packed]);
    const standIns = this.#repos.map(({ top, own, staged }) =>
      indexStandIn(top, join(own, 'index'), {
        staged: staged.filter(({ path }) => isHidden(path)),
        denied: paths.filter((path) => isInside(top, path)),
      }),
    );
    return (await Promise.all(standIns)).flat();
  }
}
