import { delimiter } from 'node:path';
import type { Allowances } from '../config/allowances.ts';
import { HOST_VARIABLES } from '../system/processes.ts';
import { searchFolders } from '../system/programs.ts';
import { isSecretVariable, looksRandom } from '../system/secrets.ts';

// A command gets the variables that toolchains use, and those that plainly hold no secret.

const OF_TOOLCHAINS =
  /^(PATH|HOME|USER|LOGNAME|SHELL|TERM|LANG|LANGUAGE|TZ|CC|CXX|AR|LD|\w*FLAGS|\w+_(OPTS|OPTIONS)|GO[A-Z0-9]+|(LC|XDG|NODE|NPM_CONFIG|YARN|PNPM|COREPACK|NVM|PIP|UV|POETRY|CONDA|PYENV|PYTEST|CARGO|RUSTUP|RUSTC?|CGO|JAVA|MAVEN|GRADLE|CMAKE|DOTNET|BUNDLE|GEM|MISE|ASDF|NIX|GIT_AUTHOR|GIT_COMMITTER)_\w+|PYTHON\w+|(HTTPS?|ALL|NO)_PROXY)$/i;

/** These lead to the user's desktop, make a shell run something, or would point git at the user's index. */
const NOT_FOR_COMMANDS =
  /^(GIT_(CONFIG_(COUNT|KEY_.*|VALUE_.*|PARAMETERS)|DIR|WORK_TREE|INDEX_FILE|COMMON_DIR)|BASH_ENV|ENV|BASH_FUNC_.*|XDG_RUNTIME_DIR|DBUS_.*|(WAYLAND_)?DISPLAY|PWD|OLDPWD|Path|_)$/;

const isForCommands = (name: string): boolean => !HOST_VARIABLES.test(name) && !NOT_FOR_COMMANDS.test(name);

const PASSWORD_INSIDE =
  /(pass(word|wd|phrase)?|pwd|secret|token|key|sig)["']?\s*[=:]|:\/\/[^\s/]*@|\S:\S+@|\b(Bearer|Basic) /i;
const PATH_LIKE = /^(\/|~\/|\.\/|[A-Z]:\\)[^=\n]*$/;
const PLAIN_WORDS = /^[\p{L}\d .,:/_+*-]{0,200}$/u;

function isHarmless(name: string, value: string): boolean {
  if (!isForCommands(name) || isSecretVariable(name, value) || /(^|_)(SALT|PIN)$/i.test(name)) return false;
  if (/^(PATH|HOME)$/.test(name)) return true;
  if (PASSWORD_INSIDE.test(value)) return false;
  // Windows cannot start a program without variables of its own, which hold lists and brackets.
  if (OF_TOOLCHAINS.test(name) || /^(PATHEXT|PROCESSOR_\w+)$/.test(name)) return true;
  return (
    value.split(delimiter).every((part) => PATH_LIKE.test(part)) || (PLAIN_WORDS.test(value) && !looksRandom(value))
  );
}

/** Our environment as a command may see it, with a PATH that finds node. */
export function commandEnvironment(allow: Allowances): Record<string, string> {
  const passed = Object.entries(process.env).flatMap(([name, value = '']) =>
    allow.env.includes(name) || isHarmless(name, value) ? [[name, value]] : [],
  );
  // Some agents give a command a terminal, where a pager would wait for ever.
  return { ...Object.fromEntries(passed), PATH: searchFolders().join(delimiter), PAGER: 'cat', GIT_PAGER: 'cat' };
}

export function withheldVariables(allow: Allowances): string[] {
  const passed = commandEnvironment(allow);
  return Object.keys(process.env).filter((name) => !(name in passed) && isForCommands(name));
}
