import { expect, test } from 'vitest';
import { failureExcerpt } from '../../src/jobs/run/failure-excerpt.ts';

const many = (line) => Array.from({ length: 300 }, (_, number) => line(number)).join('\n');
const goPasses = many((number) => `=== RUN   TestA${number}\n--- PASS: TestA${number} (0.00s)`);
const logged = many((number) => `stderr | a.test.js > case ${number}\nError: expected noise\n`);

test.for([
  ['go test -v', goPasses, '    sum_test.go:9: got 4, want 5\n--- FAIL: TestSum (0.00s)'],
  ['Vitest among logged errors', logged, ' FAIL  a.test.js > adds\nAssertionError: expected 4 to be 5'],
  ['a compiler', many((number) => `Compiling ${number}`), 'error[E0308]: mismatched types\n --> src/a.rs:1:2'],
])('the failure in the middle of a long output of %s is shown', ([, around, failure]) => {
  const excerpt = failureExcerpt([around, failure, around].join('\n'), 1500);
  expect(excerpt).toContain(failure);
  expect(excerpt.length).toBeLessThan(1600);
});
