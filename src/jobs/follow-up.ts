import { usesProjectSettings } from '../agents/process/cli.ts';
import { resolveWorker, type Worker } from '../agents/workers.ts';
import { CrewError } from '../system/errors.ts';
import { isInside, writeAtomic } from '../system/files.ts';
import { ownerId } from '../system/owner.ts';
import { inOrder, mayRequeue, outOfOrder } from './batch/order.ts';
import type { Caller } from './caller.ts';
import type { Job } from './job.ts';
import { askOwnerOnce } from './owners/client.ts';
import { configFor } from './plan/config.ts';
import { deniedTo, requireKind, requireUserFolder } from './plan/paths.ts';
import { allowedFor, requireVerifyAllowed } from './plan/rights.ts';
import type { TaskRecord, Update } from './record.ts';
import { handedTo } from './run/assignment.ts';
import { handoverNotes, originalPrompt } from './run/briefing.ts';
import type { Run } from './run/run.ts';
import { runTask } from './run/task-run.ts';
import { recountTree } from './run/tree.ts';
import { admit } from './start.ts';
import { transition } from './state.ts';
import { earlierAnswerFile, withJobLock } from './store/files.ts';

// The next run of a task that has ended.

/** Who takes a job over. What is left out stays as it was, except that another agent does not inherit a profile or a model. */
export interface Heir {
  agent?: string;
  worker?: string;
  model?: string;
}

/** Who does the next run, with the config as it is now. */
export async function heirOf(before: TaskRecord, heir: Heir | undefined, caller: Caller): Promise<Worker> {
  const config = configFor(before.spec.userFolder, caller);
  const named = heir?.agent || heir?.worker ? heir : before;
  const worker = await resolveWorker(named.agent ?? 'local', named.worker, config);
  if (!usesProjectSettings(worker.profile)) return worker;
  // Such a worker runs the project's own tools outside any sandbox.
  const hadThoseRights = worker.name === before.worker && before.spec.rights.write;
  if (hadThoseRights) return worker;
  throw new CrewError('refused', `The worker ${worker.name} has more rights than ${before.id}.`, 'Start a new job.');
}

/** The caller holds the job's lock. */
async function beginNextRun(job: Job, before: TaskRecord, update: Update, caller: Caller): Promise<Run<TaskRecord>> {
  const { id, folder } = before;
  if (!caller.member || !isInside(caller.member.folder, folder)) requireUserFolder(job, 'Message');
  requireKind(folder, 'folder', 'working_directory');
  const spec = update.spec ?? before.spec;
  // The user may have run `crewmesh allow` since, most likely for this very job.
  const rights = { ...spec.rights, allow: allowedFor(caller, configFor(spec.userFolder, caller), spec.userFolder) };
  if (spec.verify) await requireVerifyAllowed(caller, rights.allow);
  if (before.owner !== ownerId()) await askOwnerOnce(before.owner, { op: 'release', id }, AbortSignal.timeout(5000));
  admit(job.owner, 1, caller);
  recountTree(job);

  const earlierAnswer = job.answerOf(before);
  const resumed = transition(before, { type: 'resumed', owner: ownerId() });
  const run = job.begin<TaskRecord>({ ...resumed, ...update, spec: { ...spec, rights } }, caller);
  run.store(() => writeAtomic(earlierAnswerFile(id, before.earlierRuns.length), earlierAnswer));
  return run;
}

/** Starts a run with a message. The caller holds the job's lock. */
export async function followUp(
  job: Job,
  before: TaskRecord,
  { text, heir }: { text: string; heir?: Heir },
  caller: Caller,
): Promise<Run<TaskRecord>> {
  const worker = await heirOf(before, heir, caller);
  const inbox = [...before.inbox, text];
  const { rights, userFolder } = before.spec;
  const spec = { ...before.spec, rights: { ...rights, denied: await deniedTo(caller, userFolder, rights.denied) } };
  const handed = heir && { ...handedTo(before, worker, heir.model), spec: { ...spec, model: heir.model } };
  const isNewConversation = heir !== undefined || !before.session;
  const handover = isNewConversation ? handoverNotes(before, job.allAnswers(before)) : undefined;
  if (heir) await job.owner.conversations.release(job.id);

  const run = await beginNextRun(job, before, { inbox, spec, ...handed }, caller);
  run.log({ type: 'message', from: caller.name, text });
  if (!heir && !before.session) {
    run.note('There was no conversation to continue, so the task was sent again with the message.');
  }
  runTask(run, { worker, handover, prompt: isNewConversation ? outOfOrder(run, before) : async () => undefined });
  return run;
}

/** Puts a skipped task back into its batch's queue. False if it no longer should be. */
export function requeue(job: Job, caller: Caller): Promise<boolean> {
  return withJobLock(job.id, async () => {
    const before = job.record as TaskRecord;
    if (!mayRequeue(before, (id) => job.owner.job(id).record)) return false;
    const worker = await heirOf(before, undefined, caller);
    const run = await beginNextRun(job, before, {}, caller);
    runTask(run, { worker, prompt: inOrder(run, () => originalPrompt(before, true)) });
    return true;
  });
}
