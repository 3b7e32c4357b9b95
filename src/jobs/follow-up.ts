import { usesProjectSettings } from '../agents/process/cli.ts';
import { resolveWorker } from '../agents/workers.ts';
import { CrewError } from '../system/errors.ts';
import { isInside, readText, writeAtomic } from '../system/files.ts';
import { ownerId } from '../system/owner.ts';
import type { Caller } from './caller.ts';
import { answerOf, Job, liveJob } from './job.ts';
import { askOwnerOnce } from './owners/client.ts';
import { servePeers } from './owners/server.ts';
import { requireKind, requireUserFolder } from './plan/paths.ts';
import { configFor } from './plan/plan.ts';
import { buildPrompt, type Prompt } from './plan/prompt.ts';
import { allowedFor, mayWrite } from './plan/rights.ts';
import { runTask } from './run/task-run.ts';
import { admit } from './start.ts';
import { blankRun, type JobRecord, type TaskSpec } from './state.ts';
import { earlierAnswerFile, jobFile, readLog } from './store/files.ts';

/** For a job whose conversation never began. One that was skipped has no stored prompt either. */
async function originalPrompt({ id, folder }: JobRecord, spec: TaskSpec): Promise<Prompt> {
  const stored = readText(jobFile(id, 'prompt.md'));
  if (stored) return { words: stored, attached: '' };
  return buildPrompt(readLog(id).find((entry) => entry.type === 'asked') ?? { prompt: '' }, spec, folder);
}

/** Starts the next run of a job that has ended. The caller holds the job's lock. */
export async function followUp(before: JobRecord, message: string, caller: Caller): Promise<Job> {
  const { id, status, startedAt, endedAt, steps, usage } = before;
  if (!before.spec) throw new CrewError('bad_input', `The batch ${id} has ended.`, "Message one of its tasks' jobs.");
  if (!caller.member || !isInside(caller.member.folder, before.folder)) requireUserFolder(before, 'Message');
  requireKind(before.folder, 'folder', 'working_directory');
  const config = configFor(before.spec.userFolder, caller);
  const worker = await resolveWorker(before.agent, before.worker, config);
  if (usesProjectSettings(worker.profile) && !before.spec.rights.write) {
    throw new CrewError('refused', `The worker ${worker.name} now writes, and ${id} is read-only.`, 'Start a new job.');
  }
  // The user may have run `crewmesh allow` since, most likely for this very job.
  const rights = { ...before.spec.rights, allow: allowedFor(caller, config, before.spec.userFolder) };
  const spec = { ...before.spec, rights };
  if (before.owner !== ownerId()) await askOwnerOnce(before.owner, { op: 'release', id }, AbortSignal.timeout(5000));
  admit(1, caller);

  servePeers();
  const earlierAnswer = answerOf(before);
  const record: JobRecord = {
    ...before,
    ...blankRun(),
    spec,
    owner: ownerId(),
    inbox: [...before.inbox, message],
    earlierRuns: [...before.earlierRuns, { status, startedAt, endedAt, steps, usage }],
  };
  // While its batch or parent still runs here, it is killed and messaged with them.
  const job = new Job(record, caller, caller.member?.job ?? liveJob(before.parent ?? ''));
  job.store(() => writeAtomic(earlierAnswerFile(id, before.earlierRuns.length), earlierAnswer));
  job.log({ type: 'message', from: caller.name, text: message });
  if (!before.session) job.note('There was no conversation to continue, so the task was sent again with the message.');
  runTask(job, {
    spec: mayWrite(caller, before.folder) ? spec : { ...spec, autoSave: false, outputFile: undefined },
    worker,
    prompt: async () => (before.session ? undefined : originalPrompt(before, spec)),
  });
  return job;
}
