import { type Advice, advice, worded } from './advice.ts';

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
  | 'machine';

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

/** Anything we did not foresee is most often the machine: a full disk, a read-only or vanished folder. */
export function toCrewError(error: unknown): CrewError {
  if (error instanceof CrewError) return error;
  return new CrewError('machine', `${messageOf(error)}.`, 'Mend that and try again; `crewmesh doctor` may help.', {
    cause: error,
  });
}
