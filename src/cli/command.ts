import { type Command, InvalidArgumentError } from 'commander';

/** Adds one subcommand to the program. */
export type AddCommand = (program: Command) => void;

export const EXIT = {
  ok: 0,
  /** The job, or a check, failed. */
  failed: 1,
  /** Bad arguments or config: nothing was started. */
  refused: 2,
  /** The job is still running, waits for an answer, or is `ready` without having been asked to be. */
  unfinished: 3,
  interrupted: 130,
} as const;

/** The examples at the end of a command's --help. */
export const examples = (...lines: string[]): string =>
  `\nExamples:\n${lines.map((line) => `  crewmesh ${line}`).join('\n')}`;

export function wholeNumber(typed: string): number {
  if (/^\d{1,9}$/.test(typed)) return Number(typed);
  throw new InvalidArgumentError('It must be a whole number.');
}

export interface JsonOption {
  json?: boolean;
}
