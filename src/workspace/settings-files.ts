import { isSettingsPath } from '../sandbox/private-paths.ts';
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

const runsSomething = (path: string): boolean => isSettingsPath(path) || RUNS_SOMETHING.test(path);

/** The changed files through which something would run outside any sandbox, unless `owns` names them as such. */
export function unnamedSettings(paths: string[], owns: string[] = []): string[] {
  const isNamed = ownsMatcher(owns.filter(runsSomething));
  return paths.filter((path) => runsSomething(path) && !isNamed(path));
}
