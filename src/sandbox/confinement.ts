import type { Openings } from './network.ts';
import type { Rule } from './rules.ts';

/** All that a system's sandbox needs to know of a view. */
export interface Confinement {
  rules: Rule[];
  cwd: string;
  /** The command's TMPDIR. */
  temporary: string;
  /** The whole network, or only what the user opened. */
  network: true | Openings | undefined;
}

/** Turns a program and its arguments into the same, confined. */
export type Confine = (argv: string[], confinement: Confinement) => string[];

/** Where a command has no process namespace that ends with it, this ends what it left in the background. */
export const ENDS_ITS_GROUP = [
  '/bin/bash',
  '--norc',
  '-c',
  `set -m; "$@" & set +m; trap "kill -9 -- -$! 2>/dev/null" EXIT; trap 'exit 143' TERM HUP; wait $!`,
  'bash',
];
