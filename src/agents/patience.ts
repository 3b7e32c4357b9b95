import { CrewError, type ErrorCode } from '../system/errors.ts';
import type { Emit } from './agent.ts';

// One rule for all agents. A job's first request fails fast, since nothing is lost and another agent can take over. So
// does a cause that will last. Work that is under way is worth a wait of minutes.

const FIRST_REQUEST_MS = 5000;
const UNDER_WAY_MS = 10 * 60 * 1000;

const PASSING_FAULTS: Partial<Record<ErrorCode, string>> = {
  quota: 'a rate limit',
  overloaded: 'an overloaded server',
  no_connection: 'a lost connection',
};

/** Decides, for one conversation, which faults are waited out. */
export class Patience {
  readonly #firstRequestMs: number;
  #isUnderWay: boolean;
  #faultySince: number | undefined;

  /** A resumed conversation is under way from its first request. `firstRequestMs` should allow for one retry. */
  constructor(isResumed: boolean, firstRequestMs = FIRST_REQUEST_MS) {
    this.#firstRequestMs = firstRequestMs;
    this.#isUnderWay = isResumed;
  }

  /** The model has sent a reply, so any fault is over. */
  replied(): void {
    this.#isUnderWay = true;
    this.#faultySince = undefined;
  }

  /** The request will be sent again after `pauseMs`. Shows the wait, or throws `fault` if it is not worth waiting for. */
  waitOut(fault: CrewError, pauseMs: number, emit: Emit): void {
    if (!this.#mayPass(fault, pauseMs)) throw fault;
    emit({ type: 'waiting', text: `waiting out ${PASSING_FAULTS[fault.code]}` });
  }

  /** The error for a turn that the CLI ended on `fault`. It is marked as `passing` if the job should wait and resume. */
  gaveUp(fault: CrewError): CrewError {
    if (!this.#isUnderWay || !this.#mayPass(fault, 0)) return fault;
    return new CrewError(fault.code, fault.advice, '', { resetsAt: fault.resetsAt, passing: true });
  }

  #mayPass({ code, spent, resetsAt = 0 }: CrewError, pauseMs: number): boolean {
    this.#faultySince ??= Date.now();
    const waitMs = Math.max(Date.now() + pauseMs, resetsAt) - this.#faultySince;
    return code in PASSING_FAULTS && !spent && waitMs <= (this.#isUnderWay ? UNDER_WAY_MS : this.#firstRequestMs);
  }
}
