import { existsSync } from 'node:fs';
import { dirname } from 'node:path';
import { customAlphabet } from 'nanoid/non-secure';
import { advice, field } from '../system/advice.ts';
import { CrewError } from '../system/errors.ts';
import { digest, makePrivateFolder, readText, writeAtomic } from '../system/files.ts';
import { withLock } from '../system/lock.ts';
import { ownerId } from '../system/owner.ts';
import { oneLine } from '../system/text.ts';
import type { Caller } from './caller.ts';
import type { Owner } from './owners/owner.ts';
import { configFor, notePassedOver } from './plan/config.ts';
import { LIMITS } from './plan/limits.ts';
import { projectOf, workingDirectory } from './plan/paths.ts';
import { type Plan, planTask } from './plan/plan.ts';
import { buildPrompt } from './plan/prompt.ts';
import type { Task } from './plan/task.ts';
import { FORMAT_VERSION, type Identity, type TaskRecord, type WorkerName } from './record.ts';
import type { Run } from './run/run.ts';
import { runTask } from './run/task-run.ts';
import { growTree } from './run/tree.ts';
import { queuedRun } from './state.ts';
import { jobFolder, keyFile } from './store/files.ts';

const randomId = customAlphabet('abcdefghijklmnopqrstuvwxyz0123456789', 8);

export function newJobId(): string {
  const id = `job_${randomId()}`;
  return existsSync(jobFolder(id)) ? newJobId() : id;
}

/** Counts runs against the queue and, for an agent's, against its tree. */
export function admit(owner: Owner, count: number, caller: Caller): void {
  if (owner.heldCount + count > LIMITS.unfinishedJobs) {
    const happened = `The queue is at its limit of ${LIMITS.unfinishedJobs} jobs.`;
    throw new CrewError('too_large', happened, 'Wait for some to end.');
  }
  if (!caller.member) return;
  const { run, mayDelegate, gone } = caller.member;
  run.signal.throwIfAborted();
  gone.throwIfAborted();
  if (!mayDelegate) throw new CrewError('refused', 'You are at the last depth.', 'Do the work yourself.');
  growTree(run.job, count, configFor(undefined, caller).maxJobsPerTree);
}

type NewJob = WorkerName & Pick<Identity, 'folder' | 'summary'> & Partial<Identity>;

/** What the records of a new task and a new batch have in common. */
export function newRecord(fields: NewJob, caller: Caller): Omit<TaskRecord, 'spec' | 'tasks' | 'batch'> {
  const asker = caller.member?.run.record;
  return {
    version: FORMAT_VERSION,
    ...queuedRun(ownerId()),
    caller: caller.name,
    project: asker?.project ?? projectOf(caller) ?? fields.folder,
    parent: asker?.id,
    depth: (asker?.depth ?? 0) + 1,
    createdAt: Date.now(),
    inbox: [],
    ...fields,
    id: fields.id ?? newJobId(),
  };
}

export function beginTask(owner: Owner, plan: Plan, caller: Caller, identity: Partial<Identity>): Run<TaskRecord> {
  const { task, folder, spec, worker } = plan;
  const { prompt, contract, diff } = task;
  const who = { agent: worker.agent.name, worker: worker.name, model: task.model ?? worker.profile?.model };
  const record = { ...newRecord({ ...who, folder, summary: oneLine(prompt), ...identity }, caller), spec };
  const run = owner.job(record.id).begin<TaskRecord>(record, caller);
  run.log({ type: 'asked', from: caller.name, agent: who.agent, prompt, contract, diff, rights: spec.rights });
  notePassedOver(run, worker.config);
  return run;
}

/** `run` is absent where the call only joined a run that was already there. */
export interface Started {
  id: string;
  run?: Run;
}

export async function startTask(owner: Owner, agent: string, task: Task, caller: Caller): Promise<Started> {
  async function start(identity: Partial<Identity>): Promise<Started> {
    const plan = await planTask(agent, task, caller);
    const build = (): ReturnType<typeof buildPrompt> => buildPrompt(task, plan.spec, plan.folder);
    const prompt = await build();
    admit(owner, 1, caller);
    const run = beginTask(owner, plan, caller, identity);
    runTask(run, { worker: plan.worker, prompt: async (afresh) => (afresh ? build() : prompt) });
    return { id: run.job.id, run };
  }
  if (!task.idempotency_key) return start({});

  const folder = workingDirectory(task.working_directory, caller);
  const key = digest(JSON.stringify([folder, caller.member?.run.job.id, task.idempotency_key]));
  // How long the caller waits is no part of the task.
  const { background: _background, working_directory: _folder, ...rest } = task;
  const idempotency = { key, task: digest(JSON.stringify([agent, Object.entries(rest).sort()])) };

  return withLock(`${keyFile(key)}.lock`, async () => {
    const first = owner.job(readText(keyFile(key)) ?? '').recordIfSound;
    if (first?.idempotency?.task === idempotency.task) return { id: first.id };
    if (first) {
      const happened = advice`That ${field('idempotency_key')} belongs to another task, ${first.id}.`;
      throw new CrewError('bad_input', happened, 'Use a new key.');
    }
    // The key is written first: a crash in between leaves a key without a job, never a second job.
    const id = newJobId();
    makePrivateFolder(dirname(keyFile(key)));
    writeAtomic(keyFile(key), id);
    return start({ id, idempotency });
  });
}
