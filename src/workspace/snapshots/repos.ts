import { existsSync, statSync } from 'node:fs';
import { join, posix, resolve } from 'node:path';
import { ifPresent, isInside, readText, realPath } from '../../system/files.ts';
import { recordsOf, tryGit } from '../../system/git.ts';

// Where the user's git repositories keep their files, and what of their config a job may know.

export interface Repo {
  /** Its top, relative to the project's: empty, or a submodule's path. */
  path: string;
  /** Holds HEAD and the index. */
  gitDir: string;
  /** Holds objects and refs. Differs from `gitDir` in a linked worktree. */
  commonDir: string;
  /** The settings that decide what git shows and stores, from every config file. No credentials. */
  config: [key: string, value: string][];
}

const SHARED_SETTINGS = new RegExp(
  `^(${[
    'core\\.(repositoryformatversion|autocrlf|eol|safecrlf|filemode|symlinks|ignorecase|precomposeunicode|abbrev|sparsecheckout(cone)?)',
    'extensions\\.(objectformat|refstorage)',
    'user\\.(name|email)',
    'remote\\..+\\.(url|fetch)',
    'branch\\..+\\.(remote|merge)',
    'submodule\\.(.+\\.)?(url|active)',
    'filter\\..+\\.(clean|smudge|process|required)',
  ].join('|')})$`,
);

const withoutLogin = (value: string): string => value.replace(/(?<=\w:\/\/)[^/]*@|(?<=\w:\/\/[^?\s]*)\?\S*/g, '');

/** Every setting that git would use in `cwd`. Of two with one key, the later wins. */
export async function readConfig(cwd: string): Promise<Repo['config']> {
  const { stdout } = await tryGit(['config', '--list', '-z'], { cwd });
  return recordsOf(stdout).map((record) => {
    const [key = '', ...value] = record.split('\n');
    return [key, value.length > 0 ? value.join('\n') : 'true'];
  });
}

export const settingOf = (config: Repo['config'], key: string): string | undefined =>
  config.findLast(([each]) => each === key)?.[1];

export const usesSha1 = ({ config }: Repo): boolean => settingOf(config, 'extensions.objectformat') !== 'sha256';

/** The innermost of a project's repos that holds `path`. */
export const repoOf = (repos: Repo[], path: string): Repo | undefined =>
  repos.findLast((repo) => !repo.path || path.startsWith(`${repo.path}/`));

function gitDirOf(top: string): string | undefined {
  const path = join(top, '.git');
  const target = ifPresent(() => statSync(path))?.isFile() ? /^gitdir: (.+)/.exec(readText(path) ?? '')?.[1] : path;
  return target && existsSync(resolve(top, target, 'HEAD')) ? realPath(resolve(top, target)) : undefined;
}

/** The paths of the submodules that the repo at `path` declares, whether or not they are checked out. */
export function submodulesOf(root: string, path: string): string[] {
  const top = join(root, path);
  const lines = (readText(join(top, '.gitmodules')) ?? '').matchAll(/^[ \t]*path *= *"?([^"\r\n]+)/gm);
  return [...lines]
    .map(([, each = '']) => posix.join(path, each.trim()))
    .filter((each) => join(root, each) !== top && isInside(top, join(root, each)))
    .filter((each) => realPath(join(root, each)) === join(root, each));
}

/** The project's repo, if it is one, and then its submodules at any depth. */
export async function findRepos(root: string, config: Repo['config'] | undefined, path = ''): Promise<Repo[]> {
  const gitDir = gitDirOf(join(root, path));
  if (!gitDir) return [];
  const commonDir = realPath(resolve(gitDir, readText(join(gitDir, 'commondir'))?.trim() ?? '.'));
  const shared = (config ?? (await readConfig(join(root, path)))).filter(([key]) => SHARED_SETTINGS.test(key));
  const below = await Promise.all(submodulesOf(root, path).map((each) => findRepos(root, undefined, each)));
  return [
    { path, gitDir, commonDir, config: shared.map(([key, value]) => [key, withoutLogin(value)]) },
    ...below.flat(),
  ];
}

/** A folder of objects, and those from which it borrows. */
export function objectFolders(objects: string, found = new Set<string>()): string[] {
  if (found.has(objects) || !existsSync(objects)) return [...found];
  found.add(objects);
  const borrowed = readText(join(objects, 'info', 'alternates'))?.split('\n') ?? [];
  for (const line of borrowed) if (/^[^#]/.test(line)) objectFolders(realPath(resolve(objects, line)), found);
  return [...found];
}
