import { resolveWorker } from '../agents/workers.ts';
import { loadConfig } from '../config/load.ts';
import { CrewError } from '../system/errors.ts';
import { readText } from '../system/files.ts';
import { ownerId } from '../system/owner.ts';
import type { Caller } from './caller.ts';
import { beforeRetry, currentRecord } from './follow.ts';
import { Job, knownRecord, liveJob } from './job.ts';
import { checkPromptSize } from './limits.ts';
import { askOwnerOnce } from './peer.ts';
import { handOver, killedBy, servePeers } from './peer-server.ts';
import type { Prompt } from './prompt.ts';
import { blankRun, isFinished, type JobRecord } from './record.ts';
import { runTask } from './run-task.ts';
import { admit, type Started } from './start.ts';
import { jobFile, readLog, readRecord, withJobLock } from './store.ts';
import { requireKind } from './task-paths.ts';
import { allowedFor, mayWrite, requireWrite } from './task-rights.ts';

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

/** For a job whose conversation never began. */
function originalPrompt(id: string): Prompt {
  const asked = readLog(id).find((entry) => entry.type === 'asked');
  return { words: readText(jobFile(id, 'prompt.md')) ?? asked?.prompt ?? '', attached: '' };
}

async function followUp(before: JobRecord, message: string, caller: Caller): Promise<Job> {
  const { id, status, startedAt, endedAt, steps, usage } = before;
  if (!before.spec) throw new CrewError('bad_input', `The batch ${id} has ended.`, "Message one of its tasks' jobs.");
  requireKind(before.folder, 'folder', 'working_directory');
  const config = loadConfig(before.spec.userFolder);
  const worker = await resolveWorker(before.agent, before.worker, config);
  if (worker.usesProjectSettings && !before.spec.rights.write) {
    throw new CrewError('refused', `The worker ${worker.name} now writes, and ${id} is read-only.`, 'Start a new job.');
  }
  // The user may have run `crewmesh allow` since, most likely for this very job.
  const rights = { ...before.spec.rights, allow: allowedFor(caller, config, before.spec.userFolder) };
  const spec = { ...before.spec, rights };
  if (before.owner !== ownerId()) await askOwnerOnce(before.owner, { op: 'release', id }, AbortSignal.timeout(5000));
  admit(1, caller);

  servePeers();
  const record: JobRecord = {
    ...before,
    ...blankRun(),
    spec,
    owner: ownerId(),
    inbox: [...before.inbox, message],
    earlierRuns: [...before.earlierRuns, { status, startedAt, endedAt, steps, usage }],
  };
  const job = new Job(record, caller.member?.job);
  job.log({ type: 'message', from: caller.name, text: message });
  if (!before.session) job.note('There was no conversation to continue, so the task was sent again with the message.');
  runTask(job, {
    spec: mayWrite(caller, before.folder) ? spec : { ...spec, autoSave: false, outputFile: undefined },
    worker,
    prompt: async () => (before.session ? undefined : originalPrompt(id)),
  });
  return job;
}

async function steer(record: JobRecord, text: string, from: string): Promise<boolean> {
  const job = liveJob(record.id);
  if (job) return handOver(job, text, from);
  const reply = await askOwnerOnce(record.owner, { op: 'message', id: record.id, text, from });
  if (reply) return reply.accepted === true;
  // The owner died without a word. If it had stored the message, sending it again would double it.
  const stored = readRecord(record.id).inbox;
  return stored.length > record.inbox.length && stored.at(-1) === text;
}

const writes = (record: JobRecord | undefined): boolean =>
  Boolean(record?.spec?.rights.write ?? record?.tasks?.some((id) => writes(knownRecord(id))));

function checkMessage(message: string): void {
  if (!message.trim()) throw new CrewError('bad_input', 'The message is empty.', 'Say what the agent should do.');
  checkPromptSize(Buffer.byteLength(message), 'The message');
}

/** Steers a job that is running, or starts the next turn of one that has ended. */
export async function messageJob(id: string, message: string, caller: Caller): Promise<Started> {
  checkMessage(message);
  for (let attempt = 0; ; attempt++) {
    const record = await currentRecord(id);
    if (writes(record)) requireWrite(caller, record.folder, id);
    await beforeRetry(attempt, id);
    if (!isFinished(record)) {
      if (await steer(record, message, caller.name)) return { id };
      continue;
    }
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
