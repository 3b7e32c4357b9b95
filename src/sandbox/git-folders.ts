import { existsSync, readdirSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { ifPresent, readText, realPath, resolveTyped } from '../system/files.ts';

// Where git keeps a repo, read from its files: asking git would cost a process for each command.

export function valuesIn(gitConfigFile: string, key: string): string[] {
  const lines = (readText(gitConfigFile) ?? '').matchAll(new RegExp(`^[ \\t]*${key} *= *"?([^"\\r\\n]+)`, 'gim'));
  return [...lines].map(([, value = '']) => value.trim());
}

/** A checkout's own git folder, and the one that it shares with the repo's other worktrees. */
export function gitFoldersOf(top: string): { own: string; common: string } | undefined {
  const entry = join(top, '.git');
  const stats = ifPresent(() => statSync(entry));
  const linked = stats?.isFile() ? /^gitdir: (.+)/.exec(readText(entry) ?? '')?.[1] : undefined;
  const own = realPath(resolve(top, linked?.trim() ?? '.git'));
  if (!stats || !existsSync(join(own, 'HEAD'))) return undefined;
  return { own, common: realPath(resolve(own, readText(join(own, 'commondir'))?.trim() ?? '.')) };
}

/** Makes git read what is about to be committed: `git commit -a` stages in another index, and names it to its hooks. */
export function stagingEnvironment(top: string): NodeJS.ProcessEnv {
  const index = process.env.GIT_INDEX_FILE && resolve(top, process.env.GIT_INDEX_FILE);
  const isOfRepo = index && existsSync(index) && realPath(dirname(index)) === gitFoldersOf(top)?.own;
  return isOfRepo ? { GIT_INDEX_FILE: index } : {};
}

export const MOST_INCLUDE_DEPTH = 3;

/** A git config file and those that it includes. */
export function withIncludes(file: string, depth = 0): string[] {
  if (depth > MOST_INCLUDE_DEPTH || !ifPresent(() => statSync(file))?.isFile()) return [];
  const included = valuesIn(file, 'path').map((path) => resolveTyped(dirname(file), path));
  return [file, ...included.flatMap((path) => withIncludes(path, depth + 1))];
}

/** In the order in which git reads them. */
export const globalGitConfigs = (): string[] => [
  join(process.env.XDG_CONFIG_HOME ?? join(homedir(), '.config'), 'git', 'config'),
  process.env.GIT_CONFIG_GLOBAL ?? join(homedir(), '.gitconfig'),
];

export const userGitConfigs = (): string[] => globalGitConfigs().flatMap((file) => withIncludes(file));

/** The config files of a git folder, of its worktrees and of its submodules. */
export function configsIn(folder: string): string[] {
  const below = (path: string): string[] =>
    (ifPresent(() => readdirSync(path, { withFileTypes: true })) ?? [])
      .filter((entry) => entry.isDirectory())
      .map(({ name }) => join(path, name))
      .flatMap((inner) => (existsSync(join(inner, 'HEAD')) ? configsIn(inner) : below(inner)));
  return [
    ...['config', 'config.worktree'].flatMap((name) => withIncludes(join(folder, name))),
    ...['modules', 'worktrees'].flatMap((name) => below(join(folder, name))),
  ];
}

/** The object folders of other repos that this one reads from. */
export const alternatesOf = (common: string): string[] =>
  (readText(join(common, 'objects', 'info', 'alternates')) ?? '')
    .split('\n')
    .filter((line) => line.endsWith('objects'))
    .map((line) => resolve(common, 'objects', line));
