import { resumeBatch } from './batch/batch.ts';
import type { Caller } from './caller.ts';
import type { Job } from './job.ts';
import { isReady } from './state.ts';
import { landJob, type Moved } from './work.ts';

/** Lands a job's work, and takes up the batch that waited for it. */
export async function applyJob(job: Job, caller: Caller): Promise<Moved> {
  const { before, ...moved } = await landJob(job, caller);
  const batch = isReady(before) ? await resumeBatch(job, before, caller) : undefined;
  return { ...moved, batch: batch?.job.id };
}
