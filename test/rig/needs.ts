// For tests that need what a developer's machine may lack.
import which from 'which';

/** Skips the test and says why. In CI that is a failure. */
export function cannotRun({ skip }, reason) {
  if (process.env.CI) throw new Error(reason);
  console.warn(`Skipped. ${reason}`);
  skip(reason);
}

const PATH_AT_START = process.env.PATH;

/** The path of a program without which the test cannot run. */
export const needs = (context, name, folders = []) =>
  which.sync(name, { path: [PATH_AT_START, ...folders].join(':'), nothrow: true }) ??
  cannotRun(context, `${name} is not installed.`);
