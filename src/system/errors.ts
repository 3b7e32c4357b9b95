import { constants } from 'node:os';
import { type Advice, advice, worded } from './advice.ts';
import { faultLog, logFault } from './fault-log.ts';
import { redact } from './secrets.ts';
import { oneLine } from './text.ts';

export type ErrorCode =
  | 'bad_input'
  | 'bad_config'
  | 'refused'
  | 'too_large'
  | 'not_installed'
  | 'not_logged_in'
  | 'bad_key'
  | 'bad_model'
  | 'quota'
  | 'overloaded'
  | 'no_connection'
  | 'empty_answer'
  | 'lost_conversation'
  | 'unsupported_version'
  | 'max_steps'
  | 'agent_failed'
  | 'conflict'
  | 'busy'
  | 'machine'
  | 'internal';

/** What is known of how long a fault will last. */
export interface Outlook {
  /** When the quota comes back, or the server's Retry-After ends, in milliseconds since 1970. */
  resetsAt?: number;
  /** The plan's allowance or the credit is used up, which a short wait does not mend as it does a rate limit. */
  spent?: boolean;
  /** The agent gave up on a fault that should pass, in work that is under way: wait, then resume its conversation. */
  passing?: boolean;
}

/** Says what happened and what to do next. Its reader is usually a model; code branches on `code`, never on wording. */
export class CrewError extends Error {
  readonly code: ErrorCode;
  /** The message, for a front end to word. */
  readonly advice: Advice;
  readonly resetsAt?: number;
  readonly spent: boolean;
  readonly passing: boolean;

  constructor(code: ErrorCode, happened: Advice, next: Advice, options?: ErrorOptions & Outlook) {
    const whole = next ? advice`${happened} ${next}` : happened;
    super(worded(whole), options);
    this.code = code;
    this.advice = whole;
    this.resetsAt = options?.resetsAt;
    this.spent = options?.spent ?? false;
    this.passing = options?.passing ?? false;
  }
}

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

export const errnoOf = (error: unknown): string | undefined => (error as NodeJS.ErrnoException | undefined)?.code;

/** A full disk, a read-only or vanished folder, a dropped connection. */
const isSystemError = (error: unknown): boolean =>
  error instanceof Error && ('syscall' in error || Object.hasOwn(constants.errno, errnoOf(error) ?? ''));

/** Logs a fault in crewmesh itself, and gives the error that tells of it. */
export function reportFault(error: unknown): CrewError {
  return new CrewError(
    'internal',
    `crewmesh met a fault of its own: ${oneLine(redact(messageOf(error)), 200).replace(/\.$/, '')}.`,
    logFault(error) ? `Please report it, with the stack in ${faultLog()}.` : 'Please report it.',
    { cause: error },
  );
}

/** For an error that has nobody to be shown to, as in tidying up: a fault of our own still leaves its stack. */
export const logIfFault = (error: unknown): void => void toCrewError(error);

/** Whatever was foreseen is a CrewError already. Anything else that the operating system did not cause is our fault. */
export function toCrewError(error: unknown): CrewError {
  if (error instanceof CrewError) return error;
  if (!isSystemError(error)) return reportFault(error);
  return new CrewError('machine', `${messageOf(error)}.`, 'Mend that and try again; `crewmesh doctor` may help.', {
    cause: error,
  });
}
