import { type Command, InvalidArgumentError } from 'commander';
import { CrewError } from '../system/errors.ts';
import { oneLine, shellQuote } from '../system/text.ts';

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

/** Describes an argument that names a job. Completion offers job ids for it. */
export const JOB_HELP = 'its id, the start of its id, or `last`';

/** For a flag that may be given several times. */
export const collect = (value: string, earlier: string[] = []): string[] => [...earlier, value];

/** Of a flag that is given twice, or together with its opposite, the parser would keep the last in silence. */
export function refuseDroppedValues(command: Command): void {
  const given = new Map<string, { typed: string; value?: string }>();
  for (const option of command.options) {
    command.on(`option:${option.name()}`, (value?: string) => {
      const key = option.attributeName();
      if (Array.isArray(command.getOptionValue(key))) return;
      const typed = [option.long, value && shellQuote(oneLine(value, 60))].filter(Boolean).join(' ');
      const first = given.get(key) ?? { typed, value };
      given.set(key, first);
      if (first.typed === typed && first.value === value) return;
      const next = key === 'verify' ? 'Join the commands with &&.' : 'Give one of them.';
      throw new CrewError('bad_input', `${first.typed} and ${typed} cannot both hold.`, next);
    });
  }
}

export interface JsonOption {
  json?: boolean;
}
