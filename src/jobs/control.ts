import { CrewError } from '../system/errors.ts';
import type { Caller } from './caller.ts';
import { beforeRetry, currentRecord } from './follow.ts';
import { followUp } from './follow-up.ts';
import { knownRecord, liveJob } from './job.ts';
import { askOwnerOnce, type Message } from './owners/client.ts';
import { handOver, killedBy } from './owners/server.ts';
import { checkPromptSize, LIMITS } from './plan/limits.ts';
import { requireWrite } from './plan/rights.ts';
import type { Started } from './start.ts';
import { isFinished, type JobRecord } from './state.ts';
import { readRecord, withJobLock } from './store/files.ts';

// Killing and messaging a job, whichever process owns it.

/** A host may see and control every job; an agent only those under its own. */
export function controls(caller: Caller, id: string): boolean {
  if (!caller.member) return true;
  const parent = knownRecord(id)?.parent;
  return parent !== undefined && (parent === caller.member.job.record.id || controls(caller, parent));
}

export function requireControl(caller: Caller, id: string): void {
  if (!controls(caller, id)) throw new CrewError('refused', 'That is not one of your jobs.', 'list_jobs shows yours.');
}

export async function killJob(id: string, caller: Caller): Promise<JobRecord> {
  for (let attempt = 0; ; attempt++) {
    const record = await currentRecord(id);
    if (isFinished(record)) return record;
    await beforeRetry(attempt, id);
    await (liveJob(id)?.stop(killedBy(caller.name)) ?? askOwnerOnce(record.owner, { op: 'kill', id, by: caller.name }));
  }
}

async function steer(record: JobRecord, message: Message): Promise<boolean> {
  const job = liveJob(record.id);
  if (job) return handOver(job, message);
  const reply = await askOwnerOnce(record.owner, { op: 'message', id: record.id, ...message });
  if (reply) return reply.accepted === true;
  // The owner died without a word. If it had stored the message, sending it again would double it.
  const stored = readRecord(record.id).inbox;
  return stored.length > record.inbox.length && stored.at(-1) === message.text;
}

const writes = (record: JobRecord | undefined): boolean =>
  Boolean(record?.spec?.rights.write ?? record?.tasks?.some((id) => writes(knownRecord(id))));

export function checkMessage(message: string): void {
  if (!message.trim()) throw new CrewError('bad_input', 'The message is empty.', 'Say what the agent should do.');
  checkPromptSize(Buffer.byteLength(message), 'The message');
}

/** Steers a job that is running, or starts the next turn of one that has ended. */
export async function messageJob(
  id: string,
  message: string,
  caller: Caller,
  { waitMs = LIMITS.timeoutMs, signal }: { waitMs?: number; signal?: AbortSignal } = {},
): Promise<Started> {
  checkMessage(message);
  const until = Date.now() + waitMs;
  for (let attempt = 0; ; attempt++) {
    const record = await currentRecord(id);
    if (writes(record)) requireWrite(caller, record.folder, id);
    await beforeRetry(attempt, id);
    if (!isFinished(record)) {
      if (await steer(record, { text: message, from: caller.name, until })) return { id };
      if (Date.now() < until || isFinished(await currentRecord(id))) continue;
      throw new CrewError('refused', `${id} is ending, so the message was not sent.`, 'Send it again after wait_job.');
    }
    signal?.throwIfAborted();
    const job = await withJobLock(id, async () => {
      const latest = liveJob(id)?.record ?? readRecord(id);
      return isFinished(latest) ? followUp(latest, message, caller) : undefined;
    });
    if (job) return { id, job };
  }
}

/** Passes a message to another task of the caller's batch. False if `name` is none. */
export function messageSibling(name: string, message: string, { member }: Caller): boolean {
  const own = member?.job.record;
  const batch = member?.job.parent?.record;
  const target = batch?.tasks?.map(knownRecord).find((task) => task?.taskId === name || task?.id === name);
  if (!own || !target || target.id === own.id) return false;
  checkMessage(message);
  if (liveJob(target.id)?.receive(`Message from task ${own.taskId}: ${message}`, own.id)) return true;
  throw new CrewError('bad_input', `Task ${name} has ended.`, 'Tell the lead in your answer instead.');
}
