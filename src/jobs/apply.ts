import { logIfFault, toCrewError } from '../system/errors.ts';
import { redact } from '../system/secrets.ts';
import { resumeBatch } from './batch/batch.ts';
import { addsUp, applyBatch } from './batch/work.ts';
import type { Caller } from './caller.ts';
import type { Job } from './job.ts';
import type { TaskRecord } from './record.ts';
import { isReady } from './state.ts';
import { currentRecord, untilAborted } from './wait.ts';
import { landJob, type Moved, noteNotApplied } from './work.ts';

export interface ApplyOptions {
  /** Stops it, with nothing written. */
  signal?: AbortSignal;
  /** Ends only the wait for it. */
  deadline?: AbortSignal;
}

async function landAndResume(job: Job, caller: Caller, stopped: AbortSignal): Promise<Moved> {
  const signal = caller.member ? AbortSignal.any([stopped, caller.member.gone]) : stopped;
  const released: TaskRecord[] = [];
  async function land(task: Job): Promise<Moved> {
    const { before, ...moved } = await landJob(task, caller, signal);
    if (isReady(before)) released.push(before);
    return moved;
  }
  let batch: string | undefined;
  // Not before the last has landed, or the batch's verify would run on a part.
  async function resume(): Promise<void> {
    for (const before of released) {
      const run = await resumeBatch(job.owner.job(before.id), before, caller);
      batch ??= run?.job.id;
    }
  }
  const moved = await (addsUp(await currentRecord(job)) ? applyBatch(job, land) : land(job)).finally(resume);
  return { ...moved, record: moved.record.tasks ? job.record : moved.record, batch };
}

/**
 * Lands a job's work, and takes up the batch that waited for it. Verify may outlast the call. The result is then
 * undefined, and the job's record tells later how it went.
 */
export async function applyJob(job: Job, caller: Caller, options: ApplyOptions): Promise<Moved | undefined> {
  const { signal, deadline } = options;
  let isAwaited = true;
  async function reportFailure(error: unknown): Promise<undefined> {
    if (isAwaited) throw error;
    if (!caller.member?.gone.aborted) await noteNotApplied(job, redact(toCrewError(error).message)).catch(logIfFault);
  }
  const { ended, stop } = job.owner.applies.begin(job, (stopped) =>
    landAndResume(job, caller, stopped).catch(reportFailure),
  );
  signal?.addEventListener('abort', stop, { once: true });
  if (signal?.aborted) stop();
  try {
    return await untilAborted(ended, deadline);
  } finally {
    isAwaited = false;
    signal?.removeEventListener('abort', stop);
  }
}
