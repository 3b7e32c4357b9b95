import { posix } from 'node:path';
import { type Change, filesBefore, readChange, type Work } from '../../workspace/index.ts';
import { parentsOf } from '../../workspace/owns.ts';
import { fromRoot } from '../../workspace/work.ts';
import { reportsFailedTest } from './failure-excerpt.ts';
import { isTestFile, mayHoldTests, namedChecks, withoutNewRustTests } from './test-files.ts';

// A new test runs in the same process as the old ones, so it can end the run, narrow it with `.only`, or replace what
// they call. Running verify without it shows all of these, unless verify needs the new test itself.

const CODE =
  /\.([cm]?[jt]sx?|coffee|py|rb|php|pl|t|lua|exs?|erl|java|kts?|scala|groovy|clj|cs|fs|swift|dart|rs|zig|c|cc|cpp|cxx|hs|ml|r|jl|(ba)?sh|bats)$|_test\.go$/i;

/** A job whose changes are in what was verified. */
export interface Author {
  work: Work;
  changes: Change[];
  owns?: string[];
}

export interface NewTest {
  work: Work;
  /** As in the job's changes. */
  path: string;
  /** What a command or an error may call it: its name without the ending, a folder that came with it, or a test in it. */
  names: string[];
  /** For a source file that has gained tests: its content without them. */
  rest?: string;
}

const hasWord = (text: string, word: string): boolean =>
  new RegExp(`(?<![\\w-])${word.replace(/[^\w]/g, '\\$&')}(?![\\w-])`).test(text);

async function functionsNamedBy(verify: string, work: Work, path: string): Promise<string[]> {
  const defined = String((await readChange(work, path)).after).match(/(?<=\b(fn|func|def|void) )\w+/g) ?? [];
  return defined.filter((name) => hasWord(verify, name));
}

/** The tests that a job added, if there are older ones that they could hide. */
export async function newTestsOf({ work, changes, owns = [] }: Author, verify: string): Promise<NewTest[]> {
  const isNamed = namedChecks(owns);
  // Old tests that it was allowed to rewrite may have come to depend on the new files in any way.
  if (changes.some(({ path, kind }) => kind !== 'added' && isTestFile(path) && isNamed(path))) return [];
  const found: Pick<NewTest, 'path' | 'rest'>[] = [];
  for (const { path, kind } of changes) {
    const isAskedFor = owns.includes(path) && posix.basename(path) === 'conftest.py';
    if (kind === 'added' && isTestFile(path) && CODE.test(path) && !path.includes('src/main/')) {
      if (!isAskedFor) found.push({ path });
    } else if (kind !== 'deleted' && path.endsWith('.rs')) {
      const { before = '', after = '' } = await readChange(work, path);
      const rest = withoutNewRustTests(String(before), String(after));
      if (rest !== undefined) found.push({ path, rest });
    }
  }
  const before = found.length > 0 ? await filesBefore(work) : [];
  if (!before.some(mayHoldTests)) return [];
  const folders = new Set(before.flatMap(parentsOf));
  const withNames = async (test: (typeof found)[number]): Promise<NewTest> => {
    const newFolders = parentsOf(fromRoot(work, test.path)).filter((folder) => !folders.has(folder));
    const names = [posix.parse(test.path).name, ...newFolders.map((folder) => posix.basename(folder))];
    // A runner says when it finds no such test, but a pipe may swallow that.
    const selected = verify.includes('|') ? await functionsNamedBy(verify, work, test.path) : [];
    return { ...test, work, names: [...(test.rest === undefined ? names : []), ...selected] };
  };
  return Promise.all(found.map(withNames));
}

const isMentioned = ({ names }: NewTest, text: string): boolean => names.some((name) => hasWord(text, name));

export const isNamedInFull = ({ path, rest }: NewTest, text: string): boolean =>
  rest === undefined && hasWord(text, posix.basename(path));

/** With the next line, on which some compilers name what is missing. */
const NOT_FOUND =
  /^.*(no such file|not found|(can ?not|can't|could ?n.?t|failed to|unable to) (find|load|open|read|resolve|import)|no module named|unresolved|does not exist|no (test target|rule to make)).*(\n.*)?/gim;

const NO_TESTS = /\b(no|0) (\w+ )?(tests?|specs?|examples)\b|deselected|coverage/i;

/** Gradle and Maven fail a build that selects no test in the same words as one with a failed test. */
const NONE_SELECTED = /No tests (found for given includes|matching pattern|were executed)/;
/** pytest-cov starts its line with FAIL. */
const ABOUT_COVERAGE = /^.*\bcoverage\b.*/gim;

/** Those of the tests that a failed command looked for and did not find. */
export function missedIn(output: string, tests: NewTest[]): NewTest[] {
  const complaints = output.match(NOT_FOUND)?.join('\n') ?? '';
  return tests.filter((test) => isMentioned(test, complaints));
}

/** Whether verify may have failed for lack of these tests, and not because an old one fails. */
export const failsForLackOf = (tests: NewTest[], verify: string, output: string): boolean =>
  missedIn(output, tests).length > 0 ||
  NONE_SELECTED.test(output) ||
  (!reportsFailedTest(output.replace(ABOUT_COVERAGE, '')) &&
    (NO_TESTS.test(output) || tests.some((test) => isMentioned(test, verify))));
