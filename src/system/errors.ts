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
  | 'no_connection'
  | 'empty_answer'
  | 'lost_conversation'
  | 'unsupported_version'
  | 'max_steps'
  | 'agent_failed'
  | 'conflict'
  | 'busy'
  | 'machine';

/** Says what happened and what to do next. Its reader is usually a model; code branches on `code`, never on wording. */
export class CrewError extends Error {
  readonly code: ErrorCode;
  /** The message, for a front end to word. */
  readonly advice: Advice;

  constructor(code: ErrorCode, happened: Advice, next: Advice, options?: ErrorOptions) {
    const whole = next ? advice`${happened} ${next}` : happened;
    super(worded(whole), options);
    this.code = code;
    this.advice = whole;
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
