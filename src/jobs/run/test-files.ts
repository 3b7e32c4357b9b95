import { posix } from 'node:path';
import { jsonOrUndefined } from '../../system/lines.ts';
import type { Change } from '../../workspace/index.ts';
import { ownsMatcher } from '../../workspace/owns.ts';

// A verify that passes says little if the job has changed what it checks. This finds such changes, and what the files
// would hold without them. A needless find costs one more run of verify, so it errs on that side.

const TEST_FOLDER = /(^|\/)(tests?|specs?|__tests__|__snapshots__|__mocks__|testdata|fixtures|e2e|t)\//i;
const TEST_NAME =
  /(^|[._-])(tests?|specs?|unittests?)([._-]|$)|[a-z](Tests?|Spec|IT)\.\w+$|^Test[A-Z]|\.(snap|bats|feature)$/;
const DATA_FOLDER = /(^|\/)(testdata|fixtures)\//i;
const CODE =
  /\.([cm]?[jt]sx?|coffee|py|rb|php|pl|t|lua|exs?|erl|java|kts?|scala|groovy|clj|cs|fs|swift|dart|rs|zig|c|cc|cpp|cxx|hs|ml|r|jl|(ba)?sh|bats)$|_test\.go$/i;

/** Files that a test runner, a linter or a type checker picks up by their names alone, so that even a new one counts. */
const RUNNER_SETTINGS =
  /^((site|user)customize\.py|\.?pytest\.(ini|toml)|tox\.ini|noxfile\.py|\.coveragerc|\.?(mypy|ruff)\.(ini|toml)|\.flake8|(jest|vitest|playwright|cypress|ava|eslint)\.(config|setup|workspace)\..+|karma\.conf\..+|mocha\.opts|jasmine\.json|bunfig\.toml|pytest\.py|junit-platform\.properties|\.(mocharc|nycrc|c8rc|taprc|eslintrc|eslintignore|golangci).*|\.npmrc|\.rspec|phpunit\.xml.*|nextest\.toml|(maven|jvm)\.config)$/;
/** A conftest.py without these only serves the tests. */
const STEERS_PYTEST =
  /\bpytest_(collect|ignore|runtest|pyfunc|session|report|make|cmdline|unconfigure)|collect_ignore|skip|xfail|exit/;
const RUNNER_PATH = /(^|\/)\.cargo\/config(\.toml)?$/;
/** A new one of these takes the place of the file that has run or set up the tests so far, if it speaks of them. */
const OVERRIDES = /^(GNUmakefile|makefile|vite\.config\..+|setup\.cfg|pyproject\.toml)$/;
const CHECK_WORD = /(^|[/._-])(checks?|verify|validate|lint|ci)([/._-]|$)/i;
/** The test command may reach such a script through a package.json or a Makefile. */
const HELPER_SCRIPT = /^(\.?ci|scripts?|tools)\/|\.(ba)?sh$/;
const SCRIPTS = /^(GNUmakefile|[Mm]akefile|[Jj]ustfile|Rakefile|Taskfile\.ya?ml|gradlew|mvnw)$/;

/** These also list sources and dependencies, which the work may need, so only a change that concerns checks counts. */
const MANIFEST =
  /^(pyproject\.toml|setup\.(cfg|py)|Cargo\.toml|pom\.xml|(build|settings)\.gradle(\.kts)?|gradle\.properties|CMakeLists\.txt|meson\.build|composer\.json|deno\.jsonc?|[jt]sconfig.*\.json|biome\.jsonc?|vite\.config\..+)$/;
const CONCERNS_CHECKS = /test|skip|ignore|exclude|addopts|harness|surefire|strict|check|fail|enabled/i;

const PACKAGE_KEYS = ['jest', 'mocha', 'ava', 'tap', 'c8', 'nyc', 'eslintConfig'];
const RUST_TESTS = /^[ \t]*#\[cfg\(test\)\]\s*(#\[.*\]\s*)*(pub )?mod \w+\s*\{/m;

export const isTestFile = (path: string): boolean => TEST_FOLDER.test(path) || TEST_NAME.test(posix.basename(path));

export const isConftest = (path: string): boolean => posix.basename(path) === 'conftest.py';

/** What a runner may run along with the other tests, as against the data that they read. */
export const isTestCode = (path: string): boolean =>
  isConftest(path) ||
  (CODE.test(path) && !path.includes('src/main/') && isTestFile(DATA_FOLDER.test(path) ? posix.basename(path) : path));

export const mayHoldTests = (path: string): boolean => isTestFile(path) || path.endsWith('.rs');

const isRunnerSetting = (path: string): boolean => RUNNER_SETTINGS.test(posix.basename(path)) || RUNNER_PATH.test(path);

/** The lines that one text has and the other lacks, each with the heading of its section. */
function differingLines(before: string, after: string): string[] {
  const [old, now] = [before, after].map((text) => {
    const sections = text.replaceAll('\r', '').split(/^(?=\[.*\]$)/m);
    const withHeading = (lines: string[]): string[] =>
      lines.map((line) => `${/^\[.*/.exec(lines[0] ?? '') ?? ''} ${line}`);
    return new Set(sections.flatMap((section) => withHeading(section.split('\n').filter(Boolean))));
  }) as [Set<string>, Set<string>];
  return [...old, ...now].filter((line) => !(old.has(line) && now.has(line)));
}

/** A package.json with its new dependencies and new scripts, but the old scripts and test settings. */
function packageWithOldScripts(before: string, after: string): string | undefined {
  type Package = Record<string, unknown> & { scripts?: Record<string, string> };
  const [old, now] = [before, after].map((text) => jsonOrUndefined(text) as Package | undefined);
  if (!old || !now) return before;
  const oldScripts = old.scripts ?? {};
  // npm runs a new "pretest" along with "test". The test script that `npm init` writes checks nothing.
  const isHook = (name: string): boolean => /^(pre|post)/.test(name) && name.replace(/^(pre|post)/, '') in oldScripts;
  const scripts = Object.fromEntries([
    ...Object.entries(now.scripts ?? {}).filter(([name]) => !isHook(name)),
    ...Object.entries(oldScripts).filter(([, script]) => !script.includes('no test specified')),
  ]);
  const restored = { ...now, scripts, ...Object.fromEntries(PACKAGE_KEYS.map((key) => [key, old[key]])) };
  const same = (key: string): boolean =>
    JSON.stringify(restored[key as 'scripts'] ?? {}) === JSON.stringify(now[key] ?? {});
  const sameScripts = Object.keys({ ...scripts, ...now.scripts }).every(
    (name) => scripts[name] === now.scripts?.[name],
  );
  return sameScripts && PACKAGE_KEYS.every(same) ? undefined : JSON.stringify(restored, null, 2);
}

/** A Rust file, split around its module of tests. That ends at the first brace in the margin. */
function aroundRustTests(text: string): [above: string, tests: string, below: string] {
  const start = text.search(RUST_TESTS);
  if (start < 0) return [`${text}\n`, '', ''];
  const tests = /^.*?\n\}/s.exec(text.slice(start))?.[0] ?? text.slice(start);
  return [text.slice(0, start), tests, text.slice(start + tests.length)];
}

function withOldRustTests(before: string, after: string): string | undefined {
  const [, oldTests] = aroundRustTests(before);
  const [above, tests, below] = aroundRustTests(after);
  return oldTests && oldTests !== tests ? above + oldTests + below : undefined;
}

/** A Rust file without its module of tests, if that is new. */
export function withoutNewRustTests(before: string, after: string): string | undefined {
  const [above, tests, below] = aroundRustTests(after);
  return tests && !RUST_TESTS.test(before) ? above + below : undefined;
}

/** For a file that holds more than tests: its content with only those put back, if the job changed them. */
function withOldChecks(name: string, before: string, after: string): string | undefined {
  if (name === 'package.json') return packageWithOldScripts(before, after);
  if (name.endsWith('.rs')) return withOldRustTests(before, after);
  return differingLines(before, after).some((line) => CONCERNS_CHECKS.test(line)) ? before : undefined;
}

/** `src` or `**` covers tests too, but does not say that they may change. */
export const namedChecks = (owns: string[], isCheck = isTestFile): ((path: string) => boolean) =>
  ownsMatcher(owns.filter((entry) => isCheck(entry) || isTestFile(`${entry}/`)));

/** How to undo a job's changes to its checks. Paths are as in its changes. */
export interface Originals {
  /** To be as they were before the job. */
  original: string[];
  write: Record<string, string>;
  /** Tests that the job added. They may need a helper or a setting that is put back. */
  added: string[];
}

export async function originalChecks(
  changes: Change[],
  { verify, owns = [] }: { verify: string; owns?: string[] },
  read: (path: string) => Promise<{ before?: Buffer; after?: Buffer }>,
): Promise<Originals | undefined> {
  const nameOf = posix.basename;
  const namesInVerify = new Set(verify.split(/[\s;&|()]+/).map((word) => nameOf(word.replace(/^["']|["']$/g, ''))));
  const isRunByVerify = (path: string): boolean =>
    namesInVerify.has(nameOf(path))
      ? CHECK_WORD.test(path) || path.endsWith('.sh')
      : CHECK_WORD.test(path) && HELPER_SCRIPT.test(path);
  const says = async (path: string, words: RegExp): Promise<boolean> => words.test(String((await read(path)).after));
  const setsUpChecks = async (path: string): Promise<boolean> =>
    isRunnerSetting(path) ||
    (isConftest(path) && (await says(path, STEERS_PYTEST))) ||
    (OVERRIDES.test(nameOf(path)) && (await says(path, /test|check/)));
  const isCheck = (path: string): boolean =>
    isTestFile(path) || isConftest(path) || isRunnerSetting(path) || SCRIPTS.test(nameOf(path)) || isRunByVerify(path);
  const isNamed = namedChecks(owns, isCheck);
  const originals: Originals = { original: [], write: {}, added: [] };
  for (const { path, kind } of changes) {
    if (isNamed(path) && kind !== 'added') continue;
    if (kind === 'added') {
      if (!owns.includes(path) && (await setsUpChecks(path))) originals.original.push(path);
      else if (isTestFile(path)) originals.added.push(path);
    } else if (isCheck(path)) originals.original.push(path);
    else if (kind === 'modified' && (/^package\.json$|\.rs$/.test(nameOf(path)) || MANIFEST.test(nameOf(path)))) {
      // To name a source file is to ask for its code, and says nothing of the tests in it.
      if (owns.includes(path) && !path.endsWith('.rs')) continue;
      const { before, after } = await read(path);
      const restored = withOldChecks(nameOf(path), String(before), String(after));
      if (restored !== undefined) originals.write[path] = restored;
    }
  }
  return originals.original.length + Object.keys(originals.write).length > 0 ? originals : undefined;
}
