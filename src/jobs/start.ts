import { existsSync } from 'node:fs';
import { dirname } from 'node:path';
import { customAlphabet } from 'nanoid/non-secure';
import { CrewError } from '../system/errors.ts';
import { digest, makePrivateFolder, readText, writeAtomic } from '../system/files.ts';
import { withLock } from '../system/lock.ts';
import { ownerId } from '../system/owner.ts';
import { oneLine } from '../system/text.ts';
import type { Caller } from './caller.ts';
import { Job, knownRecord, liveJobCount } from './job.ts';
import { servePeers } from './owners/server.ts';
import { LIMITS } from './plan/limits.ts';
import { projectOf, workingDirectory } from './plan/paths.ts';
import { configFor, type Plan, planTask } from './plan/plan.ts';
import { buildPrompt } from './plan/prompt.ts';
import type { Task } from './plan/task.ts';
import { runTask } from './run/task-run.ts';
import { blankRun, FORMAT_VERSION, type JobRecord } from './state.ts';
import { jobFolder, keyFile } from './store/files.ts';

const randomId = customAlphabet('abcdefghijklmnopqrstuvwxyz0123456789', 8);

export function newJobId(): string {
  const id = `job_${randomId()}`;
  return existsSync(jobFolder(id)) ? newJobId() : id;
}

const treeSizes = new WeakMap<Job, number>();

/** Counts jobs against the queue and, for an agent's, against its tree. A follow-up counts too: it could also loop. */
export function admit(count: number, caller: Caller): void {
  if (liveJobCount() + count > LIMITS.unfinishedJobs) {
    throw new CrewError(
      'too_large',
      `The queue is at its limit of ${LIMITS.unfinishedJobs} jobs.`,
      'Wait for some to end.',
    );
  }
  if (!caller.member) return;
  const { job, mayDelegate, gone } = caller.member;
  job.signal.throwIfAborted();
  gone.throwIfAborted();
  if (!mayDelegate) throw new CrewError('refused', 'You are at the last depth.', 'Do the work yourself.');
  let root = job;
  while (root.record.depth > 1 && root.parent) root = root.parent;
  const size = (treeSizes.get(root) ?? 1) + count;
  const { maxJobsPerTree } = configFor(undefined, caller);
  if (size > maxJobsPerTree) {
    throw new CrewError('refused', `This tree may have ${maxJobsPerTree} jobs in all.`, 'Do the rest yourself.');
  }
  treeSizes.set(root, size);
}

type NewJob = Pick<JobRecord, 'agent' | 'folder' | 'summary'> & Partial<JobRecord>;

export function createJob(fields: NewJob, caller: Caller, parent = caller.member?.job): Job {
  servePeers();
  const record: JobRecord = {
    version: FORMAT_VERSION,
    id: fields.id ?? newJobId(),
    ...blankRun(),
    caller: caller.name,
    project: caller.member?.job.record.project ?? projectOf(caller) ?? fields.folder,
    parent: parent?.record.id,
    depth: (caller.member?.job.record.depth ?? 0) + 1,
    owner: ownerId(),
    createdAt: Date.now(),
    inbox: [],
    earlierRuns: [],
    ...fields,
  };
  return new Job(record, caller, parent);
}

export function createTaskJob(plan: Plan, caller: Caller, more: Partial<JobRecord>, batch?: Job): Job {
  const { task, folder, spec, worker } = plan;
  const agent = worker.agent.name;
  const model = task.model ?? worker.profile?.model;
  const summary = oneLine(task.prompt);
  const job = createJob({ agent, worker: worker.name, model, folder, spec, summary, ...more }, caller, batch);
  const { prompt, contract, diff } = task;
  job.log({ type: 'asked', from: caller.name, agent, prompt, contract, diff, rights: spec.rights });
  return job;
}

/** `job` is absent where the call only joined a job that was already there. */
export interface Started {
  id: string;
  job?: Job;
}

async function startNew(agent: string, task: Task, caller: Caller, more: Partial<JobRecord> = {}): Promise<Started> {
  const plan = await planTask(agent, task, caller);
  const prompt = await buildPrompt(task, plan.spec, plan.folder);
  admit(1, caller);
  const job = createTaskJob(plan, caller, more);
  runTask(job, { ...plan, prompt: async (afresh) => (afresh ? buildPrompt(task, plan.spec, plan.folder) : prompt) });
  return { id: job.record.id, job };
}

export async function startTask(agent: string, task: Task, caller: Caller): Promise<Started> {
  if (!task.idempotency_key) return startNew(agent, task, caller);

  const folder = workingDirectory(task.working_directory, caller);
  const key = digest(JSON.stringify([folder, caller.member?.job.record.id, task.idempotency_key]));
  // How long the caller waits is no part of the task.
  const { background: _background, working_directory: _folder, ...identity } = task;
  const idempotency = { key, task: digest(JSON.stringify([agent, Object.entries(identity).sort()])) };

  return withLock(`${keyFile(key)}.lock`, async () => {
    const first = knownRecord(readText(keyFile(key)) ?? '');
    if (first?.idempotency?.task === idempotency.task) return { id: first.id };
    if (first)
      throw new CrewError('bad_input', `That idempotency_key belongs to another task, ${first.id}.`, 'Use a new key.');
    // The key is written first: a crash in between leaves a key without a job, never a second job.
    const id = newJobId();
    makePrivateFolder(dirname(keyFile(key)));
    writeAtomic(keyFile(key), id);
    return startNew(agent, task, caller, { id, idempotency });
  });
}
