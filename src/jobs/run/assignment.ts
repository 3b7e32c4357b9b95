import type { Backend } from '../../agents/agent.ts';
import { usesProjectSettings } from '../../agents/process/cli.ts';
import { backendsOf, type Worker, workerNamed } from '../../agents/workers.ts';
import { CrewError, type ErrorCode } from '../../system/errors.ts';
import { type TaskRecord, type Update, usageByWorker } from '../record.ts';
import { type Account, forgetSpent, rememberSpent, spentUntil } from '../store/quotas.ts';
import type { Run } from './run.ts';
import { HeldSlot } from './slots.ts';

const FALLBACK_CAUSES: Partial<Record<ErrorCode, string>> = {
  no_connection: 'was unreachable',
  not_installed: 'is not installed',
  not_logged_in: 'is not logged in',
  bad_key: 'had its key rejected',
  quota: 'was out of quota',
  overloaded: 'was overloaded',
};

/** What changes in a job's record when `next` takes it over. The conversation stays behind. */
export const handedTo = (record: TaskRecord, next: Worker, model = next.profile?.model): Update => ({
  agent: next.agent.name,
  worker: next.name,
  model,
  session: undefined,
  stderr: undefined,
  earlierWorkers: usageByWorker(record).filter(({ usage }) => Object.values(usage).some(Boolean)),
});

/** Who does a run's work, in which slot, and who takes over. */
export class Assignment {
  worker: Worker;
  readonly slot: HeldSlot;

  readonly #run: Run<TaskRecord>;
  readonly #tried = new Set<string | undefined>();
  /** A follow-up belongs to the conversation it continues, so no fallback may take it. */
  #isFollowUp: boolean;

  constructor(run: Run<TaskRecord>, worker: Worker) {
    this.worker = worker;
    this.slot = new HeldSlot(run.job.owner.slots);
    this.#run = run;
    this.#isFollowUp = run.record.session !== undefined;
  }

  /** The model that a task names is for the worker that it names. */
  get model(): string | undefined {
    return this.#run.record.spec.model ?? this.worker.profile?.model;
  }

  /** Leaves the slot that it holds, if any, and waits for one of the worker's. */
  async takeSlot(): Promise<void> {
    this.slot.leave();
    const backends = await this.#usableBackends().catch((error: unknown) => this.#fallBack(error));
    if (!backends) return this.takeSlot();
    this.#run.signal.throwIfAborted();
    if (this.slot.tryTake(backends)) return;
    if (this.worker.profile?.fallbackWhenBusy && this.#switchToFallback('was busy')) return this.takeSlot();
    await this.slot.take(backends, this.#run.signal);
    // A server that failed during the wait frees its slots fastest, and would take the whole queue.
    if (await this.#backendDroppedOut()) await this.takeSlot();
  }

  /** Says whether another server or another worker goes on after a failed turn. */
  async reassign(error: unknown): Promise<boolean> {
    if (!(error instanceof CrewError) || this.#run.signal.aborted) return false;
    const { backend } = this.slot;
    if (error.code === 'quota' && backend) this.#run.store(() => rememberSpent(this.#account(backend), error.resetsAt));
    if (['no_connection', 'quota'].includes(error.code) && (await this.#backendDroppedOut())) {
      const fate = error.code === 'quota' ? 'was out of quota' : 'went down';
      this.#run.note(`${backend?.name} ${fate}, so another server of the pool went on.`);
      this.#run.progress({ activity: 'moving to another server' });
      return true;
    }
    const cause = FALLBACK_CAUSES[error.code];
    return cause !== undefined && this.#switchToFallback(cause);
  }

  /** A turn has gone through, so whatever was remembered of its quota is out of date. */
  succeeded(): void {
    const account = this.slot.backend && this.#account(this.slot.backend);
    if (account && spentUntil(account)) forgetSpent(account);
  }

  /** Passes the job to the profile's `escalate`, if it has one. */
  escalate(status: string): boolean {
    const hasSwitched = this.#switchTo(this.worker.profile?.escalate, `ended ${status}`);
    if (hasSwitched) this.#isFollowUp = false;
    return hasSwitched;
  }

  #account(backend: Backend): Account {
    return { backend, profile: this.worker.profile, model: this.model };
  }

  /** Undefined: a fallback has taken over. With nobody else to ask, a spent quota is tried, in case it is back. */
  async #usableBackends(): Promise<Backend[] | undefined> {
    const all = await backendsOf(this.worker);
    const usable = all.filter((backend) => !spentUntil(this.#account(backend)));
    if (usable.length > 0) return usable;
    return this.#switchToFallback('is out of quota') ? undefined : all;
  }

  /** True only where the worker has another backend that can take the job. */
  async #backendDroppedOut(): Promise<boolean> {
    const usable = (await backendsOf(this.worker)).filter((backend) => !spentUntil(this.#account(backend)));
    return usable.length > 0 && !usable.some(({ name }) => name === this.slot.backend?.name);
  }

  #fallBack(error: unknown): undefined {
    const cause = error instanceof CrewError ? FALLBACK_CAUSES[error.code] : undefined;
    if (!cause || this.#run.signal.aborted || !this.#switchToFallback(cause)) throw error;
  }

  #switchToFallback(cause: string): boolean {
    return !this.#isFollowUp && this.#switchTo(this.worker.profile?.fallback, cause);
  }

  #switchTo(nextName: string | undefined, cause: string): boolean {
    const { name, profile, config } = this.worker;
    if (!nextName || nextName === name || this.#tried.has(nextName)) return false;
    const next = workerNamed(nextName, config);
    // Another worker must not widen what the task was granted.
    if (usesProjectSettings(next.profile) && !usesProjectSettings(profile)) return false;
    this.#tried.add(name);
    this.worker = next;
    const { record } = this.#run;
    this.#run.note(`${name} ${cause}, so ${next.name} took over.`);
    this.#run.save({ ...handedTo(record, next), spec: { ...record.spec, model: undefined } });
    return true;
  }
}
