import type { Job } from './job.ts';
import { tellOwner } from './owners/client.ts';
import type { JobRecord } from './record.ts';
import { ending, isFinished } from './state.ts';
import { beforeRetry, currentRecord } from './wait.ts';

/** Stops a job in whichever process it runs, and gives it as it ended. */
export async function killJob(job: Job, by: string, signal?: AbortSignal): Promise<JobRecord> {
  if (job.owner.applies.has(job)) await job.owner.applies.stop(job);
  for (let attempt = 0; ; attempt++) {
    const record = await currentRecord(job);
    if (isFinished(record)) return record;
    await beforeRetry(attempt, record);
    await (job.run?.stop(ending.killed(by)) ?? tellOwner(record.owner, { op: 'kill', id: job.id, by }, signal));
  }
}
