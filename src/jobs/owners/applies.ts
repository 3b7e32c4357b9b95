import { CrewError } from '../../system/errors.ts';
import type { Job } from '../job.ts';

interface Apply<T = unknown> {
  job: Job;
  ended: Promise<T>;
  stop(): void;
}

/** The applies that are under way in this process. One can take as long as its verify, but it is no run of its job. */
export class Applies {
  readonly #all = new Set<Apply>();

  begin<T>(job: Job, apply: (signal: AbortSignal) => Promise<T>): Apply<T> {
    const stopper = new AbortController();
    const stop = (): void => stopper.abort(new CrewError('refused', 'It was stopped, so nothing was written.', ''));
    const entry: Apply<T> = { job, stop, ended: apply(stopper.signal).finally(() => this.#all.delete(entry)) };
    this.#all.add(entry);
    return entry;
  }

  has(job: Job): boolean {
    return this.#of(job).length > 0;
  }

  /** Without a job: all of them. */
  ended(job?: Job): Promise<unknown> {
    return Promise.allSettled(this.#of(job).map(({ ended }) => ended));
  }

  stop(job?: Job): Promise<unknown> {
    for (const { stop } of this.#of(job)) stop();
    return this.ended(job);
  }

  #of(job?: Job): Apply[] {
    return [...this.#all].filter((entry) => !job || entry.job === job);
  }
}
