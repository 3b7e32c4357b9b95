import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { CrewError } from '../system/errors.ts';
import { describeOwner, isOwnerAlive } from '../system/owner.ts';
import type { Job } from './job.ts';
import { askOwner, askOwnerOnce } from './owners/client.ts';
import { recoverOwner } from './owners/recover.ts';
import type { JobRecord } from './record.ts';
import type { Run } from './run/run.ts';
import { isFinished, isWorking } from './state.ts';

// Reading a job and waiting for it, whichever process owns it.

/** The record, never one that claims to be running after its owner has died. */
export async function currentRecord(job: Job): Promise<JobRecord> {
  const { record } = job;
  if (isFinished(record) || job.run) return record;
  if (isOwnerAlive(record.owner)) {
    const { isSuspended, description } = describeOwner(record.owner);
    return isSuspended ? { ...record, activity: `held up by ${description}` } : record;
  }
  await recoverOwner(record.owner, job.id);
  return job.record;
}

/** The same, with progress that its owner has not saved yet. */
export async function peek(job: Job): Promise<JobRecord> {
  const record = await currentRecord(job);
  if (isFinished(record) || job.run) return record;
  const reply = await askOwnerOnce(record.owner, { op: 'peek', id: job.id }, AbortSignal.timeout(500));
  return reply?.record ?? currentRecord(job);
}

/** An owner stops answering a moment before it is seen to be dead. One that stays so cannot be reached from here. */
export async function beforeRetry(attempt: number, { id, owner }: JobRecord): Promise<void> {
  if (attempt > 30) {
    const happened = `${id} is run by ${describeOwner(owner).description}, which cannot be reached.`;
    throw new CrewError('machine', happened, 'Try again outside any sandbox.');
  }
  if (attempt > 0) await sleep(attempt * 5);
}

/** Resolves as `promise` does, or with undefined once `signal` has fired. */
export function untilAborted<T>(promise: Promise<T>, signal?: AbortSignal): Promise<T | undefined> {
  return new Promise((resolve, reject) => {
    const giveUp = (): void => resolve(undefined);
    signal?.addEventListener('abort', giveUp, { once: true });
    if (signal?.aborted) giveUp();
    promise.then(resolve, reject).finally(() => signal?.removeEventListener('abort', giveUp));
  });
}

export type OnChange = (record: JobRecord) => void;

interface Following {
  /** Default: until its run has ended. */
  until?(record: JobRecord): boolean;
  signal?: AbortSignal;
  onChange?: OnChange;
}

function followRun(run: Run, { until = isFinished, signal, onChange }: Following): Promise<JobRecord> {
  return new Promise((resolve) => {
    const stop = (): void => {
      unwatch();
      signal?.removeEventListener('abort', stop);
      resolve(run.record);
    };
    const unwatch = run.watch(() => (until(run.record) ? stop() : onChange?.(run.record)));
    signal?.addEventListener('abort', stop, { once: true });
    if (signal?.aborted || until(run.record)) stop();
  });
}

/** Resolves with the record that satisfies `until`, or with the job as it stands when `signal` fires. Nothing polls. */
export async function follow(job: Job, following: Following = {}): Promise<JobRecord> {
  const { until = isFinished, signal, onChange } = following;
  for (let attempt = 0; ; attempt++) {
    if (job.run) return followRun(job.run, following);
    const stored = await currentRecord(job);
    if (until(stored) || signal?.aborted) return stored;
    await beforeRetry(attempt, stored);
    if (describeOwner(stored.owner).isSuspended) onChange?.(stored);
    for await (const { record } of askOwner(stored.owner, { op: 'follow', id: job.id }, signal)) {
      if (record && until(record)) return record;
      if (record) onChange?.(record);
    }
  }
}

export interface Waiting {
  /** The first job to end is enough. */
  any?: boolean;
  /** A question does not end the wait. */
  pastQuestions?: boolean;
  signal: AbortSignal;
  onChange?: OnChange;
}

/** Waits until all have ended. It also stops at a question, which the rest may depend on. */
export async function waitForJobs(
  jobs: Job[],
  { any, pastQuestions, signal, onChange }: Waiting,
): Promise<JobRecord[]> {
  await Promise.all(jobs.map(currentRecord));
  const enough = new AbortController();
  const stop = (): void => enough.abort();
  setMaxListeners(0, enough.signal);
  signal.addEventListener('abort', stop, { once: true });
  if (signal.aborted) stop();
  const waitForOne = async (job: Job): Promise<JobRecord> => {
    if (job.owner.applies.has(job)) await untilAborted(job.owner.applies.ended(job), enough.signal);
    const record = await follow(job, {
      until: (now) => (pastQuestions ? isFinished(now) : !isWorking(now)),
      signal: enough.signal,
      onChange,
    });
    if (any || record.status === 'needs_input') stop();
    return record;
  };
  return Promise.all(jobs.map(waitForOne)).finally(stop);
}
