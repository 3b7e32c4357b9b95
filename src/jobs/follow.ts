import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { CrewError } from '../system/errors.ts';
import { isOwnerAlive } from '../system/owner.ts';
import { type Job, liveJob } from './job.ts';
import { askOwner, askOwnerOnce } from './owners/client.ts';
import { recoverOwner } from './owners/recover.ts';
import { isFinished, isWorking, type JobRecord } from './state.ts';
import { readRecord } from './store/files.ts';

// Reading a job and waiting for it, whichever process owns it.

/** The record, never one that claims to be running after its owner has died. */
export async function currentRecord(id: string): Promise<JobRecord> {
  const record = liveJob(id)?.record ?? readRecord(id);
  if (isFinished(record) || liveJob(id) || isOwnerAlive(record.owner)) return record;
  await recoverOwner(record.owner, id);
  return readRecord(id);
}

/** The same, with progress that its owner has not saved yet. */
export async function peek(id: string): Promise<JobRecord> {
  const record = await currentRecord(id);
  if (isFinished(record) || liveJob(id)) return record;
  return (await askOwnerOnce(record.owner, { op: 'peek', id }, AbortSignal.timeout(500)))?.record ?? currentRecord(id);
}

/** An owner stops answering a moment before it is seen to be dead. One that stays so cannot be reached from here. */
export async function beforeRetry(attempt: number, id: string): Promise<void> {
  if (attempt > 30) {
    throw new CrewError('machine', `The process that runs ${id} does not answer.`, 'Try again outside any sandbox.');
  }
  if (attempt > 0) await sleep(attempt * 5);
}

export type OnChange = (record: JobRecord) => void;

function followLive(job: Job, signal?: AbortSignal, onChange?: OnChange): Promise<JobRecord> {
  return new Promise((resolve) => {
    const stop = (): void => {
      unwatch();
      signal?.removeEventListener('abort', stop);
      resolve(job.record);
    };
    const unwatch = job.watch(() => (isWorking(job.record) ? onChange?.(job.record) : stop()));
    signal?.addEventListener('abort', stop, { once: true });
    if (signal?.aborted || !isWorking(job.record)) stop();
  });
}

/** Resolves when the job ends or needs input, or with the job as it stands when `signal` fires. Nothing polls. */
async function waitForJob(id: string, signal?: AbortSignal, onChange?: OnChange): Promise<JobRecord> {
  for (let attempt = 0; ; attempt++) {
    const job = liveJob(id);
    if (job) return followLive(job, signal, onChange);
    const stored = await currentRecord(id);
    if (!isWorking(stored) || signal?.aborted) return stored;
    await beforeRetry(attempt, id);
    for await (const { record } of askOwner(stored.owner, { op: 'follow', id }, signal)) {
      if (record && !isWorking(record)) return record;
      if (record) onChange?.(record);
    }
  }
}

/** Waits until all have ended, or with `any` one; also stops at a question, which the rest may depend on. */
export async function waitForJobs(
  ids: string[],
  { any, signal, onChange }: { any?: boolean; signal: AbortSignal; onChange?: OnChange },
): Promise<JobRecord[]> {
  await Promise.all(ids.map(currentRecord));
  const enough = new AbortController();
  const stop = (): void => enough.abort();
  setMaxListeners(0, enough.signal);
  signal.addEventListener('abort', stop, { once: true });
  if (signal.aborted) stop();
  const waitForOne = async (id: string): Promise<JobRecord> => {
    const record = await waitForJob(id, enough.signal, onChange);
    if (any || record.status === 'needs_input') stop();
    return record;
  };
  return Promise.all(ids.map(waitForOne)).finally(stop);
}
