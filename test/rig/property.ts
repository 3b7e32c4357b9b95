// Property tests are seeded, so that a failure repeats. FUZZ_RUNS=20000 runs them at length.
import fc from 'fast-check';
import { test } from 'vitest';

const RUNS = { seed: 20_270_102, numRuns: Number(process.env.FUZZ_RUNS ?? 200) };
export const check = (name, property) => test(name, { timeout: 3_600_000 }, () => fc.assert(property, RUNS));

export const cuts = fc.array(fc.integer({ min: 1, max: 40 }), { minLength: 1 });
export function cutUp(whole, sizes) {
  const pieces = [];
  for (let at = 0; at < whole.length; at += pieces.at(-1).length) {
    pieces.push(whole.slice(at, at + sizes[pieces.length % sizes.length]));
  }
  return pieces;
}
