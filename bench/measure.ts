// Clocks, process readings and their summaries. Linux only, like the rig.
import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { createWorld } from '../test/rig/world.ts';

export async function inWorld(options, measure) {
  const world = await createWorld(options);
  try {
    return await measure(world);
  } finally {
    await world.close();
  }
}

export const range = (count) => [...Array(count).keys()];

export const sources = (count) =>
  Object.fromEntries(range(count).map((n) => [`src/area${n % 400}/${n}.js`, `export const n = ${n};\n`.repeat(40)]));

/** Packed, as after a clone, and at once: a gc in the background would disturb the timings. */
export function commitAll(world) {
  for (const command of ['init', 'add .', '-c gc.auto=0 commit -qm Start', 'gc -q']) world.git(...command.split(' '));
}

/** Gives [milliseconds, result]. */
export async function timed(work) {
  const start = performance.now();
  const result = await work();
  return [performance.now() - start, result];
}

/** A fast wrong answer must never count. */
export function check(isRight, what, got = '') {
  if (!isRight) throw new Error(`Wrong result from ${what}: ${got.slice(0, 1000)}`);
}

/** Samples by row and column, in the order in which they first came. */
export class Samples {
  rows = new Map();

  add(row, column, value) {
    if (!this.rows.has(row)) this.rows.set(row, new Map());
    this.rows.get(row).set(column, [...this.get(row, column), value]);
  }

  get(row, column) {
    return this.rows.get(row)?.get(column) ?? [];
  }

  median(row, column) {
    return median(this.get(row, column));
  }
}

export function quantile(samples, share) {
  const sorted = samples.toSorted((a, b) => a - b);
  const at = (sorted.length - 1) * share;
  return sorted[Math.floor(at)] + (sorted[Math.ceil(at)] - sorted[Math.floor(at)]) * (at % 1);
}

export const median = (samples) => quantile(samples, 0.5);

export const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

/** Whoever goes first changes with each round. */
export const inTurn = (list, round) => list.map((_, index) => list[(index + round) % list.length]);

const megabytes = (text, field) => Number(new RegExp(`\\b${field}:\\s+(\\d+)`).exec(text)[1]) / 1024;

export const pssOf = (pid) => megabytes(readFileSync(`/proc/${pid}/smaps_rollup`, 'utf8'), 'Pss');

export const peakIn = (status) => megabytes(status, 'VmHWM');

/** Milliseconds on a core, over all its threads. */
export function cpuOf(pid) {
  const onCore = (thread) => Number.parseInt(readFileSync(`/proc/${pid}/task/${thread}/schedstat`, 'utf8'), 10);
  return sum(readdirSync(`/proc/${pid}/task`).map(onCore)) / 1e6;
}

function cpuOfWorld(world) {
  try {
    return sum(world.processes().map(({ pid }) => cpuOf(pid)));
  } catch {
    // A process has just ended, so this is no quiet moment.
    return Number.NaN;
  }
}

/** Waits for 100 ms in which the world's processes rest, so that nobody pays for another's work in the background. */
export async function pause(world) {
  for (let before = cpuOfWorld(world); ; ) {
    await sleep(100);
    const now = cpuOfWorld(world);
    if (Math.abs(now - before) < 3) return;
    before = now;
  }
}
