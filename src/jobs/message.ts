import { advice, tool } from '../system/advice.ts';
import { CrewError, messageOf } from '../system/errors.ts';
import { someOf } from '../system/text.ts';
import { resumeBatch } from './batch/batch.ts';
import type { Caller } from './caller.ts';
import { followUp, type Heir, heirOf } from './follow-up.ts';
import type { Job } from './job.ts';
import { killJob } from './kill.ts';
import { type Message, tellOwner } from './owners/client.ts';
import { checkMessage, LIMITS } from './plan/limits.ts';
import { folderFor, requireWrite } from './plan/rights.ts';
import type { JobRecord, TaskRecord } from './record.ts';
import { deliver } from './run/inbox.ts';
import type { Started } from './start.ts';
import { isFinished } from './state.ts';
import { withJobLock } from './store/files.ts';
import { beforeRetry, currentRecord } from './wait.ts';

export interface MessageOptions extends Heir {
  /** How long it may wait for a job that is landing. */
  waitMs?: number;
  signal?: AbortSignal;
}

async function steer(job: Job, record: JobRecord, message: Message, signal?: AbortSignal): Promise<boolean> {
  if (job.run) return deliver(job.run, message);
  const reply = await tellOwner(record.owner, { op: 'message', id: job.id, ...message }, signal);
  if (reply) return reply.accepted === true;
  // The owner died without a word. If it had stored the message, sending it again would double it.
  const stored = job.record.inbox;
  return stored.length > record.inbox.length && stored.at(-1) === message.text;
}

const writes = ({ owner }: Job, record: JobRecord | undefined): boolean =>
  Boolean(record?.spec?.rights.write ?? record?.tasks?.some((id) => owner.job(id).recordIfSound?.spec?.rights.write));

function requireTask({ owner }: Job, record: JobRecord, happened: string): TaskRecord {
  if (record.spec) return record;
  const tasks = record.tasks.map((id) => `${owner.job(id).recordIfSound?.taskId ?? 'a task'} (${id})`);
  throw new CrewError(
    'bad_input',
    `The batch ${record.id} ${happened}.`,
    `Message one of its tasks' jobs: ${someOf(tasks)}.`,
  );
}

/** Steers a job that is running, or starts the next run of one that has ended. With an heir, that one takes it over. */
export async function messageJob(job: Job, text: string, caller: Caller, options: MessageOptions): Promise<Started> {
  const { waitMs = LIMITS.timeoutMs, signal, agent, worker, model } = options;
  const heir = agent || worker || model ? { agent, worker, model } : undefined;
  const { id } = job;
  checkMessage(text);
  const until = Date.now() + waitMs;
  for (let attempt = 0; ; attempt++) {
    const record = await currentRecord(job);
    if (writes(job, record)) requireWrite(caller, folderFor(caller, record), id);
    await beforeRetry(attempt, record);
    if (heir) {
      // Checked first, so that a wrong name does not cost the run that is under way.
      await heirOf(requireTask(job, record, 'cannot be handed over'), heir, caller);
      await killJob(job, `${caller.name}, to hand it over`, signal);
    } else if (!isFinished(record)) {
      if (await steer(job, record, { text, from: caller.name, until }, signal)) return { id };
      if (Date.now() < until || isFinished(await currentRecord(job))) continue;
      const next = advice`Send it again after ${tool('wait_job')}.`;
      throw new CrewError('refused', `${id} is ending, so the message was not sent.`, next);
    }
    signal?.throwIfAborted();
    const resume = async (): Promise<Started | undefined> => {
      if (!isFinished(job.record)) return undefined;
      const before = requireTask(job, job.record, 'has ended');
      const run = await followUp(job, before, { text, heir }, caller);
      const batch = await resumeBatch(job, before, caller).catch((error: unknown) =>
        run.note(`Its batch could not be resumed: ${messageOf(error)}`),
      );
      if (batch) run.note(`Its batch ${batch.job.id} has resumed.`);
      return { id, run };
    };
    const started = await withJobLock(id, resume, signal);
    if (started) return started;
  }
}

/** Passes a message to another task of the caller's batch. False if `name` is none. */
export async function messageSibling(name: string, text: string, { member }: Caller): Promise<boolean> {
  if (!member) return false;
  const { job, record: own } = member.run;
  const siblings = job.parent?.recordIfSound?.tasks?.map((id) => job.owner.job(id)) ?? [];
  const target = siblings.find((sibling) => sibling.id === name || sibling.recordIfSound?.taskId === name);
  if (!target || target === job) return false;
  checkMessage(text);
  const record = await currentRecord(target);
  const message = { text: `Message from task ${own.taskId}: ${text}`, from: own.id, until: Date.now() };
  if (!isFinished(record) && (await steer(target, record, message))) return true;
  throw new CrewError('bad_input', `Task ${name} has ended.`, 'Tell the lead in your answer instead.');
}
