import { setTimeout as sleep } from 'node:timers/promises';
import { redact } from '../sandbox/redact.ts';
import { tidyCopies } from '../workspace/stored-work.ts';
import { unfinishedJobs } from './job.ts';
import { INTERRUPTED, recoverAll } from './owners/recover.ts';
import { setHasHost } from './run/warm.ts';
import { Ending } from './state.ts';
import { pruneJobs } from './store/prune.ts';

// The start and end of a process that runs jobs.

/** Housekeeping is never worth a failure: what it cannot do now is left for the next process. */
export async function keepHouse(): Promise<void> {
  clearTimeout(housekeeping);
  await recoverAll().catch(() => {});
  await Promise.allSettled([pruneJobs(), tidyCopies()]);
}

/** Late enough to be off the path of start-up, and of the next call of a burst. */
const HOUSEKEEPING_AFTER_MS = 15_000;

let housekeeping: NodeJS.Timeout | undefined;

export function keepHouseSoon(): void {
  clearTimeout(housekeeping);
  housekeeping = setTimeout(keepHouse, HOUSEKEEPING_AFTER_MS).unref();
}

/** Resolves once this process has no job and no agent left. */
export async function windDown(): Promise<void> {
  await setHasHost(false);
  for (let jobs = unfinishedJobs(); jobs.length > 0; jobs = unfinishedJobs()) {
    await Promise.all(jobs.map(({ finished }) => finished));
  }
}

/** What has not ended by then is left for the next process to recover. */
const LAST_WAIT_MS = 15_000;

/** This process has to end. */
export async function interruptAll(cause: string): Promise<void> {
  const ending = new Ending('interrupted', `${INTERRUPTED} (Cause: ${redact(cause)})`);
  for (const job of unfinishedJobs()) void job.stop(ending);
  await Promise.race([windDown(), sleep(LAST_WAIT_MS)]);
}
