import { head } from '../../system/text.ts';

// Test runners print failures among thousands of passes, so the start and the end of an output may show none.

const anyOf = (patterns: RegExp[]): RegExp => new RegExp(patterns.map(({ source }) => source).join('|'));

/** A test runner's own word that something failed. */
const FAILURE = anyOf([
  /^\s*not ok\b/, // TAP, node:test
  /^\s*[✖✗✘×✕] |^\s*● (?!Console)/, // node:test, Jest, Vitest, Playwright
  /^\s*(--- )?FAIL(ED|URE)?\b|\bFAILED\b/, // Go, Jest, unittest, pytest, Cargo, Gradle, GoogleTest
  /^\s*\d+\) \S|^\s*\d+ failing/, // Mocha, RSpec, PHPUnit
  /^_{3,} .* _{3,}$|^E {3}/, // pytest
  /^---- .* ----$|panicked at|^panic: /, // Cargo, Go
  /<<< (FAILURE|ERROR)|\*\*\*Failed/, // Maven, CTest
]);

/** These come second, because tests that pass may log any number of them. */
const ERROR = anyOf([
  /(^|[:)] |- )(fatal )?error( TS\d+|\[E\d+\])?:|^\s*\d+:\d+\s+error\s/, // compilers, linters
  /^\s*[\w.]*(Error|Exception)\b.*:|^(Traceback|ERROR:|\[ERROR\])/,
]);

/** With -v, Go prints what went wrong above the line that says so. */
const GO_FAILURE = /^\s*--- FAIL/;

/** A test that passed may have any of those words in its title. */
const PASS = /^\s*(ok \d|[✓✔√] |--- PASS|PASS\b|# Subtest|=== (RUN|PAUSE|CONT|NAME) )|\bPASSED\b|\.\.\. ok$/;

/** How tests that have no runner fail: a count of their own, an uncaught error or a crash. */
const PLAIN_FAILURE =
  /\b[1-9]\d* (tests? )?fail|^fail(ed|ure)?\b|^(\w+\.)*\w*(Error|Exception)\b|[Aa]ssertion.* failed|Segmentation fault/;

export const reportsFailedTest = (output: string): boolean =>
  output.split('\n').some((line) => (FAILURE.test(line) || PLAIN_FAILURE.test(line)) && !PASS.test(line));

const LONGEST_LINE = 400;
const MOST_DETAILS = 25;

/** At most about `length` characters of a command's output: its failures with what follows each, its start and its end. */
export function failureExcerpt(output: string, length: number): string {
  if (output.length <= length) return output;
  const lines = output.split('\n').map((line) => (line.length > LONGEST_LINE ? `${head(line, LONGEST_LINE)}…` : line));
  const shown = new Set<number>();
  let room = length;
  /** Shows lines, in the order given, until only `reserve` is left. */
  const show = (numbers: Iterable<number>, reserve: number): void => {
    for (const number of numbers) {
      const line = lines[number];
      if (line === undefined || shown.has(number)) continue;
      // A line that stands alone brings a note on the gap with it.
      const cost = line.length + (shown.has(number - 1) || shown.has(number + 1) ? 1 : 30);
      if (room - cost < reserve) return;
      room -= cost;
      shown.add(number);
    }
  };
  const numbers = [...lines.keys()];
  const isPass = (number: number): boolean => PASS.test(lines[number] ?? '');
  const untilPass = (some: number[]): number[] => (some.some(isPass) ? some.slice(0, some.findIndex(isPass)) : some);
  const detailsOf = (failure: number): number[] => {
    const above = GO_FAILURE.test(lines[failure] ?? '')
      ? numbers.slice(Math.max(0, failure - MOST_DETAILS), failure)
      : [];
    return [...untilPass(above.reverse()), ...untilPass(numbers.slice(failure, failure + MOST_DETAILS))];
  };
  for (const pattern of [FAILURE, ERROR]) {
    const failures = numbers.filter((number) => pattern.test(lines[number] ?? '') && !isPass(number));
    // The first failures get their details, and as many of the others as fit get their line.
    show(failures, Math.max(room - length * 0.3, length * 0.25));
    for (const failure of failures) {
      if (room < length * 0.26) break;
      show(detailsOf(failure), length * 0.25);
    }
  }
  show(numbers.toReversed(), room / 3);
  show(numbers, 0);

  let next = 0;
  const gapBefore = (number: number): string[] => (number > next ? [`[… ${number - next} lines left out …]`] : []);
  return [...shown]
    .sort((a, b) => a - b)
    .flatMap((number) => {
      const parts = [...gapBefore(number), lines[number]];
      next = number + 1;
      return parts;
    })
    .join('\n');
}
