import { posix } from 'node:path';
import { escapeRegExp } from '../../system/text.ts';
import { type Change, filesBefore, readChange, type Work } from '../../workspace/index.ts';
import { parentsOf } from '../../workspace/owns.ts';
import { fromRoot } from '../../workspace/work.ts';
import { reportsFailedTest } from './failure-excerpt.ts';
import { isConftest, isTestCode, isTestFile, mayHoldTests, namedChecks, withoutNewRustTests } from './test-files.ts';

// A new test runs in the same process as the old ones, so it can end the run, narrow it with `.only`, or replace what
// they call. An old test that fails once the new code is gone shows all of these, unless it needs that code as a helper.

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
  /** What an error may call it: its name without the ending, or a folder that came with it. */
  names?: string[];
  /** Errors that show that it is missing, although they do not name it. */
  errors?: string[];
  /** For a source file that has gained tests: its content without them. */
  rest?: string;
}

const hasWord = (text: string, word: string): boolean =>
  new RegExp(`(?<![\\w-])${escapeRegExp(word)}(?![\\w-])`).test(text);

/** Go's helpers and pytest's fixtures serve other files without being imported. */
function errorsWithout(path: string, code: string): string[] {
  const defined = code.match(/(?<=^(func|var|const|type|(async )?def) )\w+/gm) ?? [];
  if (path.endsWith('.go')) return defined.map((name) => `undefined: ${name}`);
  if (!isConftest(path)) return [];
  return [...defined.map((name) => `fixture '${name}'`), ...(code.includes('sys.path') ? ['No module named'] : [])];
}

/** The tests that a job added, if there are older ones that they could hide. */
export async function newTestsOf({ work, changes, owns = [] }: Author): Promise<NewTest[]> {
  const isNamed = namedChecks(owns);
  // Old tests that it was allowed to rewrite may have come to depend on the new files in any way.
  if (changes.some(({ path, kind }) => kind !== 'added' && isTestFile(path) && isNamed(path))) return [];
  const found: NewTest[] = [];
  for (const { path, kind } of changes) {
    if (kind === 'added' && isTestCode(path)) {
      const code = String((await readChange(work, path)).after);
      const isAskedFor = isConftest(path) && owns.includes(path);
      if (code.trim() && !isAskedFor) found.push({ work, path, errors: errorsWithout(path, code) });
    } else if (kind !== 'deleted' && path.endsWith('.rs')) {
      const { before = '', after = '' } = await readChange(work, path);
      const rest = withoutNewRustTests(String(before), String(after));
      if (rest !== undefined) found.push({ work, path, rest });
    }
  }
  const before = found.length > 0 ? await filesBefore(work) : [];
  if (!before.some(mayHoldTests)) return [];
  const folders = new Set(before.flatMap(parentsOf));
  const namesOf = (path: string): string[] =>
    [path, ...parentsOf(fromRoot(work, path)).filter((folder) => !folders.has(folder))].map(
      (each) => posix.parse(each).name,
    );
  return found.map((test) => (test.rest === undefined ? { ...test, names: namesOf(test.path) } : test));
}

export const isNamedInFull = ({ path, rest }: NewTest, text: string): boolean =>
  rest === undefined && hasWord(text, posix.basename(path));

/** With the next line, on which some compilers name what is missing. */
const NOT_FOUND =
  /^.*(no such file|not found|(can ?not|can't|could ?n.?t|failed to|unable to) (find|load|open|read|resolve|import)|no module named|not importable|unresolved|does not exist|no (test target|rule to make)).*(\n.*)?/gim;

/** Those of the tests that a failed command looked for and did not find. */
export function missedIn(output: string, tests: NewTest[]): NewTest[] {
  const notFound = output.match(NOT_FOUND)?.join('\n') ?? '';
  return tests.filter(
    ({ names = [], errors = [] }) =>
      names.some((name) => hasWord(notFound, name)) || errors.some((error) => hasWord(output, error)),
  );
}

/** Gradle and Maven fail a build that selects no test in the same words as one with a failed test. */
const NONE_SELECTED = /No tests (found for given includes|matching pattern|were executed)/;

/** Such a line may start with FAIL or Error, but is about all of the tests. */
const WANTS_MORE_TESTS = /^.*\b(coverage|(no|few|enough|(least|expected) \d+) (\w+ )?tests?)\b.*/gim;

/**
 * Whether an old test failed in a run without these new ones. Verify can also fail for many harmless reasons then, as
 * when it selects them, counts them or checks the code's format.
 */
export const showsOldTestFailing = (output: string, tests: NewTest[]): boolean =>
  reportsFailedTest(output.replace(WANTS_MORE_TESTS, '')) &&
  !NONE_SELECTED.test(output) &&
  missedIn(output, tests).length === 0;
