import type { JobHandle, JobRecord } from '../jobs/index.ts';
import { jobsReply } from '../replies/job-reply.ts';
import type { CallContext, Reply } from './tool.ts';

/** Runs `wait` with a signal that fires when the call is cancelled, or just before its host would give up. */
export async function withinCall<T>(
  context: CallContext,
  limitMs: number,
  wait: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const over = new AbortController();
  const stop = (): void => over.abort();
  const timer = setTimeout(stop, Math.min(limitMs, context.waitMs));
  context.signal.addEventListener('abort', stop, { once: true });
  if (context.signal.aborted) stop();
  try {
    return await (context.caller.member?.withoutSlot(() => wait(over.signal), over.signal) ?? wait(over.signal));
  } finally {
    clearTimeout(timer);
    context.signal.removeEventListener('abort', stop);
  }
}

export function waitInCall(
  ids: string[],
  context: CallContext,
  { any = false, limitMs = Infinity } = {},
): Promise<JobRecord[]> {
  const { jobs, caller, onProgress } = context;
  return withinCall(context, limitMs, (signal) => jobs.wait(ids, caller, { any, signal, onChange: onProgress }));
}

export const replyFor = (records: JobRecord[], { jobs, caller, replyBytes }: CallContext, whole = false): Reply =>
  jobsReply(records, { jobs, whole, replyBytes, project: caller.project });

/**
 * Waits for a job that this call started. Until the call returns the job is its own, and dies with it; after that it
 * is a background job.
 */
export async function replyWhenDue(
  { id, cancel = () => {} }: JobHandle,
  background: boolean | undefined,
  context: CallContext,
): Promise<Reply> {
  if (background) {
    // A job with a free slot is running a moment later, and should say so.
    await new Promise(setImmediate);
    return replyFor(await context.jobs.wait([id], context.caller, { signal: AbortSignal.abort() }), context);
  }
  context.signal.addEventListener('abort', cancel, { once: true });
  if (context.signal.aborted) cancel();
  try {
    // An agent has no .aidocs to look the rest up in.
    return replyFor(await waitInCall([id], context), context, context.caller.member !== undefined);
  } finally {
    context.signal.removeEventListener('abort', cancel);
  }
}
