import { head } from '../../system/text.ts';

// Test runners print failures among thousands of passes, so the start and the end of an output may show none.

const FAILURE = new RegExp(
  [
    /^\s*not ok\b/, // TAP, node:test
    /^\s*[✖✗✘×✕●] /, // node:test, Jest, Vitest, Playwright
    /^\s*(--- )?FAIL(ED|URE)?\b|\bFAILED\b/, // Go, Jest, unittest, pytest, Cargo, Gradle, GoogleTest
    /^\s*\d+\) \S|^\s*\d+ failing/, // Mocha, RSpec, PHPUnit
    /^_{3,} .* _{3,}$|^E {3}/, // pytest
    /^---- .* ----$|panicked at|^panic: /, // Cargo, Go
    /^\[ERROR\]|<<< (FAILURE|ERROR)|\*\*\*Failed/, // Maven, CTest
    /(^|[:)] |- )(fatal )?error( TS\d+|\[E\d+\])?:|^\s*\d+:\d+\s+error\s/, // compilers, linters
    /^\s*[\w.]*(Error|Exception)\b.*:|^(Traceback|ERROR:)/,
  ]
    .map(({ source }) => source)
    .join('|'),
);

/** A test that passed may have any of those words in its title. */
const PASS = /^\s*(ok \d|[✓✔√] |--- PASS|PASS\b|# Subtest)|\bPASSED\b|\.\.\. ok$/;

const LONGEST_LINE = 400;
const MOST_LINES_AFTER = 25;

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
  const failures = numbers.filter((number) => FAILURE.test(lines[number] ?? '') && !PASS.test(lines[number] ?? ''));
  // The first failures get their details, and as many of the others as fit get their line.
  show(failures, length * 0.7);
  for (const failure of failures) {
    if (room < length * 0.26) break;
    const after = numbers.slice(failure, failure + MOST_LINES_AFTER);
    const next = after.findIndex((number) => PASS.test(lines[number] ?? ''));
    show(next < 0 ? after : after.slice(0, next), length * 0.25);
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
