import { advice, field } from '../../system/advice.ts';
import { messageOf } from '../../system/errors.ts';
import { ownerId } from '../../system/owner.ts';
import { pacer } from '../../system/pacer.ts';
import { oneLine, someOf } from '../../system/text.ts';
import { positionOf } from '../../workspace/index.ts';
import type { Caller } from '../caller.ts';
import { requeue } from '../follow-up.ts';
import type { Job } from '../job.ts';
import { killJob } from '../kill.ts';
import { askOwnerOnce, tellOwner } from '../owners/client.ts';
import type { Owner } from '../owners/owner.ts';
import { configFor, notePassedOver } from '../plan/config.ts';
import { workingDirectory } from '../plan/paths.ts';
import { buildPrompt } from '../plan/prompt.ts';
import { allowedFor, callerMayWrite, requireVerifyAllowed, requireWrite } from '../plan/rights.ts';
import type { Batch } from '../plan/task.ts';
import type { BatchRecord, BatchSpec, Identity, TaskRecord } from '../record.ts';
import type { Run } from '../run/run.ts';
import { runTask } from '../run/task-run.ts';
import { admit, beginTask, newJobId, newRecord, type Started } from '../start.ts';
import { ending, isDone, isFinished, transition } from '../state.ts';
import { withJobLock } from '../store/files.ts';
import { beforeRetry, currentRecord, follow } from '../wait.ts';
import { concludeBatch } from './conclude.ts';
import { inOrder } from './order.ts';
import { planBatch, type Step, sameOwners } from './plan.ts';
import { Scheduler, type TaskAccess } from './scheduler.ts';

function accessFor(run: Run<BatchRecord>): TaskAccess {
  const { owner, id: batchId } = run.job;
  return {
    read: (id) => currentRecord(owner.job(id)) as Promise<TaskRecord>,
    follow: (id, onChange) =>
      follow(owner.job(id), {
        signal: run.signal,
        onChange: (record) => onChange(record as TaskRecord),
      }) as Promise<TaskRecord>,
    requeue: (id) =>
      requeue(owner.job(id), run.caller).catch((error: unknown) => {
        run.note(`${id} could not be started: ${messageOf(error)}`);
        return false;
      }),
    tell({ id, owner: elsewhere }, text, from) {
      if (elsewhere === ownerId()) return owner.job(id).run?.receive(text, from) ?? false;
      void askOwnerOnce(elsewhere, { op: 'message', id, text, from, until: Date.now() });
      return true;
    },
    kill: (id) => killJob(owner.job(id), `its batch ${batchId}`),
    conclude: (tasks) => concludeBatch(run, tasks),
  };
}

const schedule = (run: Run<BatchRecord>): void => run.drive(new Scheduler(run, accessFor(run)));

/** Where only one task lands, each has had to pass the batch's verify by itself. */
async function specOf({ race, best, verify, tasks, ...defaults }: Batch, folder: string): Promise<BatchSpec> {
  const land = ![defaults, ...tasks].some((each) => each.land === false);
  if (best) return { kind: 'best', land, position: await positionOf(folder) };
  return race ? { kind: 'race' } : { kind: 'all', verify };
}

export async function startBatch(owner: Owner, request: Batch, caller: Caller): Promise<Started> {
  const folder = workingDirectory(request.working_directory, caller);
  if (request.verify) {
    requireWrite(caller, folder, advice`A batch with ${field('verify')}`);
    await requireVerifyAllowed(caller, allowedFor(caller, configFor(folder, caller), folder));
  }
  const steps = await planBatch(request, folder, caller);
  const batch = await specOf(request, folder);
  admit(owner, steps.length, caller);
  const summary = `${batch.kind === 'all' ? 'tasks' : batch.kind}: ${someOf(steps.map(({ id }) => id))}`;
  const twins = batch.kind === 'all' ? sameOwners(steps) : undefined;
  const hint = `own the same files, so each works on what the other has landed. For one result, use \`race\` or \`best\`.`;
  const prepare = (run: Run): unknown => twins && run.note(`${twins.join(' and ')} ${hint}`);
  return beginBatch(owner, { identity: { agent: 'batch', folder, summary }, batch, steps, prepare }, caller);
}

interface NewBatch {
  identity: Pick<Identity, 'folder' | 'summary'> & Partial<Identity> & { agent: string };
  batch: BatchSpec;
  steps: Step[];
  /** Called before any task starts. */
  prepare?(run: Run<BatchRecord>): void;
}

/** Stores a batch whose tasks have been planned and admitted, and starts them. */
export async function beginBatch(owner: Owner, start: NewBatch, caller: Caller): Promise<Required<Started>> {
  const { identity, batch, steps, prepare } = start;
  const jobIds = new Map(steps.map(({ id }) => [id, newJobId()]));
  const idsOf = (taskIds: string[]): string[] => taskIds.flatMap((taskId) => jobIds.get(taskId) ?? []);
  const record = { ...newRecord(identity, caller), tasks: [...jobIds.values()], batch };
  const run = owner.job(record.id).begin<BatchRecord>(record, caller);
  run.log({ type: 'asked', from: caller.name, agent: record.agent, prompt: record.summary });
  if (steps[0]) notePassedOver(run, steps[0].worker.config);
  prepare?.(run);

  const pace = pacer();
  const starts: (() => void)[] = [];
  for (const step of steps) {
    const spec = { ...step.spec, after: idsOf(step.after), behind: idsOf(step.behind) };
    const { id: parent, project, depth } = record;
    const summary = step.summary ?? oneLine(step.task.prompt);
    const task = beginTask(owner, { ...step, spec }, caller, {
      id: jobIds.get(step.id),
      taskId: step.id,
      parent,
      project,
      depth,
      summary,
    });
    const prompt = inOrder(
      task,
      async (afresh) => (!afresh && step.prompt) || buildPrompt(step.task, spec, step.folder),
    );
    starts.push(() => runTask(task, { worker: step.worker, prompt }));
    await pace();
  }
  // None starts before all are stored, since each may message the others.
  if (caller.member?.gone.aborted || run.signal.aborted) void run.stop(ending.cancelled());
  for (const start of starts) {
    start();
    await pace();
  }
  schedule(run);
  return { id: record.id, run };
}

/** Whether an ended batch has anything to gain from a new run or status of its task. `task` is how that stood before. */
function isWorthResuming(owner: Owner, batch: BatchRecord, task: TaskRecord, caller: Caller): boolean {
  if (!batch.batch) return false;
  if (batch.batch.kind === 'review') return true;
  if (batch.batch.kind !== 'all' && isDone(batch)) return false;
  if (isDone(task) && !(task.spec.rights.write && batch.batch.verify)) return false;
  // The tasks that it would queue again run on the word of this caller.
  const writers = batch.tasks
    .flatMap((id) => owner.job(id).recordIfSound ?? [])
    .filter(({ spec }) => spec?.rights.write);
  return [...writers, ...(batch.batch.verify ? [batch] : [])].every(({ folder }) => callerMayWrite(caller, folder));
}

/** Tells a task's batch that the task was taken up again or applied. Gives the batch's run, if that began one. */
export async function resumeBatch(job: Job, before: TaskRecord, caller: Caller): Promise<Run | undefined> {
  if (before.taskId === undefined || !before.parent) return undefined;
  const batch = job.owner.job(before.parent);
  for (let attempt = 0; batch.recordIfSound; attempt++) {
    const record = (await currentRecord(batch)) as BatchRecord;
    await beforeRetry(attempt, record);
    if (!isFinished(record)) {
      const request = { op: 'task-changed', id: batch.id, task: job.id } as const;
      if (batch.run?.taskChanged(job.id) ?? (await tellOwner(record.owner, request))?.accepted) return undefined;
      continue;
    }
    if (!isWorthResuming(job.owner, record, before, caller)) return undefined;
    const run = await withJobLock(batch.id, async () => {
      const latest = batch.record as BatchRecord;
      return isFinished(latest)
        ? batch.begin(transition(latest, { type: 'resumed', owner: ownerId() }), caller)
        : undefined;
    });
    if (!run) continue;
    run.log({ type: 'note', text: `Resumed, because its task ${before.taskId} was taken up again or applied.` });
    schedule(run);
    return run;
  }
  return undefined;
}
