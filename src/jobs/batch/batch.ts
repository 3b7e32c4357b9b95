import { once } from 'node:events';
import pLimit from 'p-limit';
import { plural, someOf } from '../../system/text.ts';
import { forgetWork } from '../../workspace/stored-work.ts';
import { openWorkspace } from '../../workspace/workspace.ts';
import type { Caller } from '../caller.ts';
import type { Job } from '../job.ts';
import { checkPromptSize } from '../plan/limits.ts';
import { workingDirectory } from '../plan/paths.ts';
import { configFor } from '../plan/plan.ts';
import { buildPrompt, type Prompt, section } from '../plan/prompt.ts';
import { allowedFor, requireVerifyAllowed, requireWrite } from '../plan/rights.ts';
import type { Batch } from '../plan/task.ts';
import { runTask, type TaskRun } from '../run/task-run.ts';
import { runVerify } from '../run/verify.ts';
import { admit, createJob, createTaskJob, newJobId, type Started } from '../start.ts';
import { addUsage, Ending, hasFailed, isFinished } from '../state.ts';
import { planBatch, type Step } from './plan.ts';

async function whenReady(step: Step, job: Job, jobs: Map<string, Job>, afresh?: boolean): Promise<Prompt> {
  const named = (ids: string[]): Job[] => ids.flatMap((id) => jobs.get(id) ?? []);
  const earlier = named([...step.after, ...step.behind]).map(({ finished }) => finished);
  await Promise.race([Promise.all(earlier), once(job.signal, 'abort')]);
  job.signal.throwIfAborted();
  const failed = named(step.after).find(({ record }) => hasFailed(record));
  if (failed) throw new Ending('skipped', `It comes after ${failed.record.taskId}, which is ${failed.record.status}.`);

  const { words, attached } = (!afresh && step.prompt) || (await buildPrompt(step.task, step.spec, step.folder));
  // A writer's result is in the files. A reader's is its answer.
  const findings = named(step.after)
    .filter(({ record }) => !record.spec?.rights.write)
    .map(({ record, answer }) => section('answer', `task=${JSON.stringify(record.taskId)}`, answer))
    .join('');
  checkPromptSize(Buffer.byteLength(findings), 'What the earlier tasks answered');
  return { words, attached: attached + findings };
}

/** Tasks cross one at a time, and the first to get through stops the rest. */
function raceLine(jobs: Job[]): (job: Job) => TaskRun['finishLine'] {
  const oneAtATime = pLimit(1);
  return (job) => (cross) =>
    oneAtATime(async () => {
      const objection = await cross();
      const lost = new Ending('killed', `${job.record.taskId} won the race.`);
      // A writer that gives up at once would otherwise beat all who do the work.
      const hasWon = !objection && job.record.changes?.length !== 0;
      if (hasWon) for (const rival of jobs) if (rival !== job) void rival.stop(lost);
      return objection;
    });
}

/** A batch shows its tasks' sums, and needs input while any of them does. Gives the way to sum up at once. */
function mirrorTasks(batch: Job, jobs: Job[]): () => void {
  const asking = new Set<Job>();
  let summing: NodeJS.Timeout | undefined;
  const sumUp = (): void => {
    summing = undefined;
    const records = jobs.map(({ record }) => record);
    batch.progress({
      activity: `${records.filter(isFinished).length} of ${plural(jobs.length, 'task')} finished`,
      steps: records.reduce((sum, { steps }) => sum + steps, 0),
      usage: records.map(({ usage }) => usage).reduce(addUsage, {}),
    });
  };
  for (const job of jobs) {
    job.watch(() => {
      if (!summing) summing = setTimeout(sumUp, 100).unref();
      if (job.record.status === 'needs_input') asking.add(job);
      else asking.delete(job);
      const status = asking.size > 0 ? 'needs_input' : 'running';
      if (status !== batch.record.status) batch.save({ status });
    });
  }
  sumUp();
  return sumUp;
}

/** In a private copy, so that what the command leaves behind stays out of the project. */
async function verifyTogether(batch: Job, command: string, caller: Caller): Promise<void> {
  const { id, folder } = batch.record;
  const config = configFor(folder, caller);
  const rights = { write: true, shell: true, directories: [], files: [], allow: allowedFor(caller, config, folder) };
  const workspace = await openWorkspace({ jobId: id, folder, isolated: true, copyIgnored: config.copyIgnored });
  try {
    if (await runVerify(batch, command, workspace, { rights, timeoutMs: config.verifyTimeoutMs, tries: 1 })) {
      throw new Ending(
        'verify_failed',
        'The combined result fails verify. Landed tasks stay; give the fix to a new task.',
      );
    }
  } finally {
    await workspace.close();
    await forgetWork(id, workspace.work());
  }
}

async function conclude(batch: Job, jobs: Job[], { race, verify }: Batch, caller: Caller): Promise<void> {
  batch.signal.throwIfAborted();
  const failed = jobs.map(({ record }) => record).filter(hasFailed);
  const anyPassed = failed.length < jobs.length;
  if (race && anyPassed) return;
  if (verify && anyPassed) await verifyTogether(batch, verify, caller);
  const cause = failed.find(({ status }) => status !== 'skipped');
  if (!cause) return;
  const ids = someOf(failed.map(({ taskId }) => taskId ?? ''));
  throw new Ending(cause.status, `Not done: ${ids}. message_job to a task's job takes it up again.`);
}

export async function startBatch(request: Batch, caller: Caller): Promise<Started> {
  const folder = workingDirectory(request.working_directory, caller);
  if (request.verify) {
    requireWrite(caller, folder, 'A batch with `verify`');
    await requireVerifyAllowed(caller);
  }
  const steps = await planBatch(request, folder, caller);
  admit(steps.length, caller);

  const tasks = steps.map(newJobId);
  const summary = `${request.race ? 'race' : 'tasks'}: ${someOf(steps.map(({ id }) => id))}`;
  const batch = createJob({ agent: 'batch', folder, summary, tasks, status: 'running', startedAt: Date.now() }, caller);
  batch.log({ type: 'asked', from: caller.name, agent: 'batch', prompt: summary });
  const members = steps.map((step, index) => ({
    step,
    job: createTaskJob(step, caller, { id: tasks[index], taskId: step.id }, batch),
  }));
  const jobs = members.map(({ job }) => job);
  const byTaskId = new Map(members.map(({ step, job }) => [step.id, job]));
  const finishLine = request.race ? raceLine(jobs) : undefined;
  for (const { step, job } of members) {
    runTask(job, {
      ...step,
      prompt: (afresh) => whenReady(step, job, byTaskId, afresh),
      finishLine: finishLine?.(job),
    });
  }

  batch.receive = (text, from) => {
    batch.log({ type: 'message', from, text });
    return [...batch.children].filter((job) => job.receive(text, from)).length > 0;
  };
  const sumUp = mirrorTasks(batch, jobs);
  batch.run(async () => {
    await Promise.all(jobs.map(({ finished }) => finished));
    sumUp();
    await conclude(batch, jobs, request, caller);
  });
  return { id: batch.record.id, job: batch };
}
