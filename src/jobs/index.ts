import { setTimeout as sleep } from 'node:timers/promises';
import { advice, tool } from '../system/advice.ts';
import { CrewError, logIfFault } from '../system/errors.ts';
import { redact } from '../system/secrets.ts';
import { hasUnlandedWork } from '../workspace/work.ts';
import type { ApplyOptions } from './apply.ts';
import type { Caller } from './caller.ts';
import type { Job } from './job.ts';
import { killJob } from './kill.ts';
import type { MessageOptions } from './message.ts';
import { authorOf, idNamed } from './names.ts';
import { Owner } from './owners/owner.ts';
import { recoverAll } from './owners/recover.ts';
import { configFor } from './plan/config.ts';
import { projectOf } from './plan/paths.ts';
import type { Batch, Review, Task } from './plan/task.ts';
import type { JobRecord } from './record.ts';
import type { ReviewResult } from './review/findings.ts';
import type { Started } from './start.ts';
import { ending, isDone, isFinished } from './state.ts';
import type { OnJobs, Scope } from './store/feed.ts';
import {
  earlierAnswerFile,
  type JobFileName,
  jobFile,
  type LoggedEntry,
  readFindings,
  readLog,
} from './store/files.ts';
import { type ListOptions, listJobs } from './store/list.ts';
import { type UsageRow, usageRows, type WorkerRow, workerRows } from './store/usage.ts';
import { peek, type Waiting, waitForJobs } from './wait.ts';
import type { Moved } from './work.ts';
import type { WorkerStatus } from './workers.ts';

// The front door. The layers above use nothing else of this folder.

export type { Caller, CrewMember, OpenCrewLink } from './caller.ts';
export { configFor } from './plan/config.ts';
export { checkMessage, checkPromptSize, LIMITS } from './plan/limits.ts';
export { projectOf, workingDirectory } from './plan/paths.ts';
export { type Batch, type BatchTask, reviewSchema, type Task, taskSchema } from './plan/task.ts';
export { type JobRecord, type Status, sumUsage, totalUsage, usageByWorker, type WorkerName } from './record.ts';
export {
  type Finding,
  isInconclusive,
  MEANING,
  outcomeOf,
  placeOf,
  type ReviewResult,
  VERDICTS,
  withVerdict,
} from './review/findings.ts';
export { soundAlike } from './review/merge.ts';
export { hasFailed, isDone, isFinished, isReady, isWorking, needsLook } from './state.ts';
export type { Scope } from './store/feed.ts';
export type { LoggedEntry } from './store/files.ts';
export { STATUS_FILTERS, type StatusFilter } from './store/list.ts';
export type { OnChange } from './wait.ts';
export type { Moved, UsageRow, WorkerRow, WorkerStatus };

/** A job that a call has started or joined. */
export interface JobHandle {
  id: string;
  /** Kills the run that the call began. Absent where it only joined one. */
  cancel?(): void;
}

const handleOf = ({ id, run }: Started): JobHandle => ({
  id,
  cancel: run && (() => void run.stop(ending.cancelled())),
});

/** What has not ended by then is left for the next process to recover. */
const LAST_WAIT_MS = 15_000;

/** All of the user's jobs, as one process sees and runs them. The code that runs a job is loaded when one is started. */
export class Jobs {
  readonly #owner = new Owner(async (run, before, work) =>
    (await import('./review/start.ts')).reviewWork(run, before, work),
  );

  async start(agent: string, task: Task, caller: Caller): Promise<JobHandle> {
    return handleOf(
      await (await import('./start.ts')).startTask(this.#owner, agent, this.#withDiffId(task, caller), caller),
    );
  }

  async batch(batch: Batch, caller: Caller): Promise<JobHandle> {
    const tasks = batch.tasks.map((task) => this.#withDiffId(task, caller));
    const request = { ...this.#withDiffId(batch, caller), tasks };
    return handleOf(await (await import('./batch/batch.ts')).startBatch(this.#owner, request, caller));
  }

  async review(review: Review, caller: Caller): Promise<JobHandle> {
    return handleOf(
      await (await import('./review/start.ts')).startReview(this.#owner, this.#withDiffId(review, caller), caller),
    );
  }

  /** Steers a running job, follows up on one that has ended, or hands either to another worker. */
  async message(id: string, text: string, caller: Caller, options: MessageOptions = {}): Promise<JobHandle> {
    return handleOf(
      await (await import('./message.ts')).messageJob(authorOf(this.#job(id, caller)), text, caller, options),
    );
  }

  /** From an agent to another task of its batch. False if `name` is none. */
  async messageSibling(name: string, text: string, caller: Caller): Promise<boolean> {
    return (await import('./message.ts')).messageSibling(name, text, caller);
  }

  async kill(id: string, caller: Caller, signal?: AbortSignal): Promise<JobRecord> {
    return killJob(this.#job(id, caller), caller.name, signal);
  }

  async wait(ids: string[], caller: Caller, waiting: Waiting): Promise<JobRecord[]> {
    return waitForJobs([...new Set(ids.map((id) => this.#job(id, caller)))], waiting);
  }

  /** The id that `last` or a part of an id stands for now. Every method that takes a caller takes such names. */
  idOf(name: string, caller: Caller): string {
    return this.#job(name, caller).id;
  }

  /** The id of the job whose work `diff`, `apply` and `undo` take, which for a race is its winner. */
  authorOf(id: string, caller: Caller): string {
    return authorOf(this.#job(id, caller)).id;
  }

  /** The job as it stands. */
  async check(id: string, caller: Caller): Promise<JobRecord> {
    return peek(this.#job(id, caller));
  }

  list(caller: Caller, options: Omit<ListOptions, 'include'>): Promise<JobRecord[]> {
    return listJobs(this.#owner, { ...options, include: (id) => this.#controls(caller, id) });
  }

  async diff(id: string, caller: Caller): Promise<Buffer> {
    return (await import('./work.ts')).diffJob(authorOf(this.#job(id, caller)));
  }

  /** Undefined if it is still under way at the deadline. */
  async apply(id: string, caller: Caller, options: ApplyOptions = {}): Promise<Moved | undefined> {
    return (await import('./apply.ts')).applyJob(authorOf(this.#job(id, caller)), caller, options);
  }

  async undo(id: string, caller: Caller): Promise<Moved> {
    return (await import('./work.ts')).undoJob(authorOf(this.#job(id, caller)), caller);
  }

  /** Rejects unless the caller may write to `path`. The refusal calls the write `what`. */
  async requireWrite(caller: Caller, path: string, what: string): Promise<void> {
    (await import('./plan/rights.ts')).requireWrite(caller, path, what);
  }

  async workers(caller: Caller): Promise<WorkerStatus[]> {
    return (await import('./workers.ts')).workerStatuses(configFor(projectOf(caller), caller));
  }

  async usage(): Promise<{ days: UsageRow[]; workers: WorkerRow[] }> {
    const records = await listJobs(this.#owner, {});
    return { days: usageRows(records), workers: workerRows(records) };
  }

  /** Reports the jobs of a project whenever one changes, until `signal` fires. */
  async watch(scope: Scope, signal: AbortSignal, onJobs: OnJobs): Promise<void> {
    return (await import('./store/feed.ts')).followJobs(scope, signal, onJobs);
  }

  // What belongs to a record that the caller already has.

  answerOf(record: JobRecord): string {
    return this.#owner.job(record.id).answerOf(record);
  }

  tasksOf({ tasks = [] }: JobRecord): JobRecord[] {
    return tasks.flatMap((id) => this.#owner.job(id).recordIfSound ?? []);
  }

  /** What a review has found, once it has ended. One that was stopped before its first check has no result. */
  reviewOf(record: JobRecord): ReviewResult | undefined {
    const result = record.batch?.kind === 'review' && isFinished(record) ? readFindings(record.id) : undefined;
    // After a run that was cut short, this is what an earlier one found.
    return result && { ...result, complete: result.complete && isDone(record) };
  }

  isBeingApplied({ id }: JobRecord): boolean {
    return this.#owner.applies.has(this.#owner.job(id));
  }

  hasUnlandedWork({ work }: JobRecord): boolean {
    return work !== undefined && hasUnlandedWork(work);
  }

  log(id: string): LoggedEntry[] {
    return readLog(id);
  }

  /** A file of the job's folder. A number stands for the answer of that earlier run, from 0. */
  file(id: string, name: JobFileName | number): string {
    return typeof name === 'number' ? earlierAnswerFile(id, name) : jobFile(id, name);
  }

  // The start and end of this process.

  /** Ends the agents and jobs of crewmesh processes that have died. It never fails. */
  recover(): Promise<void> {
    return recoverAll().catch(logIfFault);
  }

  /** For a server: keeps CLIs warm from now on, and tidies up when there is time. */
  serveHost(): void {
    void this.#owner.conversations.setHasHost(true);
    void this.recover();
    this.#owner.housekeeping.soon();
  }

  /** Does ahead what the first job would wait for. It starts no agent. */
  async prepare(): Promise<void> {
    await import('./start.ts');
    this.#owner.listen();
  }

  /** The jobs that run in this process, but for those that another of them has under it. */
  running(): string[] {
    return this.#owner.runs().flatMap(({ job }) => (job.parent?.run ? [] : job.id));
  }

  /** Kills the jobs of this process, because it was sent `signal`. */
  stopAll(signal: string): void {
    void this.#owner.applies.stop();
    for (const run of this.#owner.runs()) void run.stop(ending.signalled(signal));
  }

  /** Resolves once this process has no job and no agent left, and has tidied up. */
  async finish(): Promise<void> {
    await this.#owner.windDown();
    await this.#owner.housekeeping.ifDue();
    // A call that was still being checked as the host left may have become a job since.
    await this.#owner.windDown();
  }

  /** This process has to end. */
  async interrupt(cause: string): Promise<void> {
    void this.#owner.applies.stop();
    for (const run of this.#owner.runs()) void run.stop(ending.interrupted(redact(cause)));
    await Promise.race([this.#owner.windDown(), sleep(LAST_WAIT_MS)]);
  }

  /** A host may see and control every job; an agent only those under its own. */
  #controls({ member }: Caller, id: string): boolean {
    return !member || this.#owner.job(id).lineage().includes(member.run.job, 1);
  }

  /** A `diff` may name a job too. Without `job_`, the start of an id could be a commit's, so it is left to git. */
  #withDiffId<Request extends { diff?: string }>(request: Request, caller: Caller): Request {
    const { diff = '' } = request;
    if (!/^(last|job_[a-z0-9]{1,8})$/.test(diff)) return request;
    try {
      return { ...request, diff: authorOf(this.#job(diff, caller)).id };
    } catch (error) {
      // A branch may be called job_queue.
      if (diff === 'last') throw error;
      return request;
    }
  }

  #job(name: string, caller: Caller): Job {
    const id = idNamed(name, caller, (one) => this.#controls(caller, one));
    if (this.#controls(caller, id)) return this.#owner.job(id);
    throw new CrewError('refused', 'That is not one of your jobs.', advice`${tool('list_jobs')} shows yours.`);
  }
}
