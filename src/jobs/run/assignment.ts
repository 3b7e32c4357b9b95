import { usesProjectSettings } from '../../agents/process/cli.ts';
import { backendsOf, type Worker, workerNamed } from '../../agents/workers.ts';
import { CrewError, type ErrorCode } from '../../system/errors.ts';
import type { Job } from '../job.ts';
import type { TaskSpec } from '../state.ts';
import { HeldSlot, leastBusy } from './slots.ts';

const FALLBACK_CAUSES: Partial<Record<ErrorCode, string>> = {
  no_connection: 'was unreachable',
  not_installed: 'is not installed',
  not_logged_in: 'is not logged in',
  bad_key: 'had its key rejected',
  quota: 'was out of quota',
  overloaded: 'was overloaded',
};

/** Who does a run's work, in which slot, and who takes over. */
export class Assignment {
  worker: Worker;
  readonly slot = new HeldSlot();

  readonly #job: Job;
  readonly #spec: TaskSpec;
  readonly #tried = new Set<string | undefined>();
  /** A follow-up belongs to the conversation it continues, so nobody else may take it. */
  readonly #isFollowUp: boolean;

  constructor(job: Job, spec: TaskSpec, worker: Worker) {
    this.worker = worker;
    this.#job = job;
    this.#spec = spec;
    this.#isFollowUp = job.record.session !== undefined;
  }

  /** Leaves the slot that it holds, if any, and waits for one of the worker's. */
  async takeSlot(): Promise<void> {
    this.slot.leave();
    const backends = await backendsOf(this.worker).catch((error: unknown) => this.#fallBack(error));
    if (!backends) return this.takeSlot();
    const isBusy = !leastBusy(backends);
    if (isBusy && this.worker.profile?.fallbackWhenBusy && this.#switchToFallback('was busy')) return this.takeSlot();
    await this.slot.take(backends, this.#job.signal);
    // A server that died during the wait frees its slots fastest, and would take the whole queue.
    if (isBusy && backends.length > 1 && (await this.#backendIsDown())) await this.takeSlot();
  }

  /** Decides who goes on after a failed turn, or throws `error` on. */
  async reassign(error: unknown): Promise<'another server' | 'another worker'> {
    if (error instanceof CrewError && error.code === 'no_connection' && (await this.#backendIsDown())) {
      this.#job.note(`${this.slot.backend?.name} went down, so another server of the pool went on.`);
      this.#job.progress({ activity: 'moving to another server' });
      return 'another server';
    }
    this.#fallBack(error);
    return 'another worker';
  }

  /** True only where the worker's pool has another server that is up. */
  async #backendIsDown(): Promise<boolean> {
    return !(await backendsOf(this.worker)).some(({ name }) => name === this.slot.backend?.name);
  }

  #fallBack(error: unknown): undefined {
    const cause = error instanceof CrewError ? FALLBACK_CAUSES[error.code] : undefined;
    if (!cause || this.#job.signal.aborted || !this.#switchToFallback(cause)) throw error;
  }

  #switchToFallback(cause: string): boolean {
    const { name, profile, config } = this.worker;
    this.#tried.add(name);
    if (!profile?.fallback || this.#isFollowUp || this.#tried.has(profile.fallback)) return false;
    const next = workerNamed(profile.fallback, config);
    // A fallback must not widen what the task was granted.
    if (usesProjectSettings(next.profile) && !usesProjectSettings(this.worker.profile)) return false;
    this.worker = next;
    this.#spec.model = undefined;
    this.#job.note(`${name} ${cause}, so ${next.name} took over.`);
    const model = next.profile?.model;
    this.#job.save({ agent: next.agent.name, worker: next.name, model, session: undefined, stderr: undefined });
    return true;
  }
}
