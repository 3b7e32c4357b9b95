import { existsSync, statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { gitFoldersOf, userGitConfigs, valuesIn, withIncludes } from '../sandbox/git-folders.ts';
import { isSettingsPath } from '../sandbox/private-paths.ts';
import { isInside, listFolder, realPath, repoTop, resolveTyped } from '../system/files.ts';
import { ownsMatcher } from './owns.ts';

/** Beyond git's and the agents' own: what a host, an editor, a hook manager or a shell runs on its own accord. */
const RUNS_SOMETHING = new RegExp(
  `(^|/)(${[
    '\\.(vscode|idea|run|zed|fleet|helix|devcontainer|husky|githooks|direnv)',
    '\\.(windsurf|devin|kiro|roo|kilocode|cline|continue|amazonq|junie|trae|qwen|opencode|factory|augment|amp|goose)',
    '\\.github/(hooks|agents)',
    '\\.(envrc|autoenv(\\.zsh)?|exrc|nvimrc|l?vimrc|nvim\\.lua|lazy\\.lua|dir-locals\\.el|gdbinit|lldbinit|roomodes)',
    '\\.(devcontainer\\.json|pre-commit-config\\.yaml|aider\\.conf\\.yml)',
    '\\.?(mise(\\.\\w+)?\\.toml|lefthook(-local)?\\.ya?ml|opencode\\.jsonc?|crush\\.json)',
    '[^/]+\\.(code-workspace|sublime-project)',
  ].join('|')})(/|$)`,
  'i',
);

/** The settings of git whose value is a command. */
const GIT_COMMANDS = '(?:fsmonitor|clean|smudge|process|textconv|command|external|driver)';

/** What the user's git runs of the project: a folder of hooks, linked hooks, and scripts such as a filter's. */
function runByGit(folder: string): string[] {
  const top = repoTop(folder);
  const repo = top && gitFoldersOf(top);
  if (!top || !repo) return [];
  const own = [join(repo.common, 'config'), join(repo.own, 'config.worktree')].flatMap((file) => withIncludes(file));
  const values = (key: string): string[] => [...userGitConfigs(), ...own].flatMap((file) => valuesIn(file, key));
  const hookFolders = [join(repo.common, 'hooks'), ...values('hooksPath').map((path) => resolveTyped(top, path))];
  const hooks = hookFolders.flatMap((each) =>
    listFolder(each).flatMap((name) => (name.endsWith('.sample') ? [] : join(each, name))),
  );
  const scripts = values(GIT_COMMANDS)
    .flatMap((command) => command.split(/[\s'\\;|&<>]+/))
    .map((word) => resolve(top, word));
  const files = [...hooks, ...scripts].filter((path) => existsSync(path) && statSync(path).isFile());
  return [...hookFolders, ...files].map(realPath).filter((path) => path !== top && isInside(top, path));
}

/** The changed files through which something would run outside any sandbox, unless `owns` names them as such. */
export function unnamedSettings(folder: string, paths: string[], owns: string[] = []): string[] {
  const ofGit = paths.length > 0 ? runByGit(folder) : [];
  const runsSomething = (path: string): boolean =>
    isSettingsPath(path) || RUNS_SOMETHING.test(path) || ofGit.some((each) => isInside(each, join(folder, path)));
  const isNamed = ownsMatcher(owns.filter(runsSomething));
  return paths.filter((path) => runsSomething(path) && !isNamed(path));
}
