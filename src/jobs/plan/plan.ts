import { join, relative } from 'node:path';
import { usesProjectSettings } from '../../agents/process/cli.ts';
import { ownFieldsFor, resolveWorker, type Worker } from '../../agents/workers.ts';
import type { LoadedConfig } from '../../config/load.ts';
import { ASK_USER, advice, field } from '../../system/advice.ts';
import { CrewError } from '../../system/errors.ts';
import { isInside } from '../../system/files.ts';
import { outputPath } from '../../workspace/answer-files.ts';
import type { Caller } from '../caller.ts';
import type { TaskSpec } from '../record.ts';
import { entriesWithLines } from './attachments.ts';
import { configFor } from './config.ts';
import { jobNamedBy } from './job-diff.ts';
import { requireReadableBy, workingDirectory } from './paths.ts';
import { callerMayWrite, requireVerifyAllowed, requireWrite, rightsFor, writingFieldsOf } from './rights.ts';
import type { Task } from './task.ts';

const HOUR_MS = 60 * 60 * 1000;

/** A task that has been checked and can be started. */
export interface Plan {
  task: Task;
  folder: string;
  spec: TaskSpec;
  worker: Worker;
}

function userFolderOf(folder: string, { member }: Caller): string {
  if (!member || !isInside(member.folder, folder)) return folder;
  return join(member.run.record.spec.userFolder, relative(member.folder, folder));
}

/** A reviewer is named as a profile or as an agent. */
export async function reviewerNamed(name: string, config: LoadedConfig): Promise<Worker> {
  const isProfile = Object.hasOwn(config.workers, name);
  const worker = await (isProfile ? resolveWorker('local', name, config) : resolveWorker(name, undefined, config));
  if (!usesProjectSettings(worker.profile)) return worker;
  throw new CrewError('refused', `The worker ${name} runs tools outside any sandbox.`, 'Name another reviewer.');
}

/** Passing over the `verify` of an untrusted file would land work that its user takes for checked. */
function defaultVerify({ verify, untrustedFile, hasUntrustedVerify }: LoadedConfig): string | undefined {
  if (!hasUntrustedVerify) return verify;
  throw new CrewError(
    'refused',
    `${untrustedFile} sets the command that checks a writer's work, but it is not trusted, or has changed since it was.`,
    advice`Pass ${field('verify')}. ${ASK_USER} read the file and run \`crewmesh trust\` if its own command should be used.`,
  );
}

export async function planTask(agent: string, task: Task, caller: Caller): Promise<Plan> {
  const folder = workingDirectory(task.working_directory, caller);
  const worker = await resolveWorker(agent, task.worker, configFor(folder, caller));
  const rights = await rightsFor(task, worker, folder, caller);
  await requireReadableBy(caller, folder, rights);
  // A worker that has the project's own tools may write, but that alone does not make its task one of writing.
  const isAskedToWrite = writingFieldsOf(task).length > 0 || Boolean(worker.agent.impliedRights?.(task).write);
  const verify = task.verify ?? (isAskedToWrite ? defaultVerify(worker.config) : undefined);
  if (verify) await requireVerifyAllowed(caller, rights.allow);
  if (task.worktree === false && (task.land === false || task.reviewer)) {
    const wait = task.reviewer ? advice`for its ${field('reviewer')}` : 'to be applied';
    const happened = advice`Work that is written in place cannot wait ${wait}.`;
    throw new CrewError('bad_input', happened, 'Drop one of the two.');
  }
  if (task.reviewer) await reviewerNamed(task.reviewer, configFor(folder, caller));
  jobNamedBy(task.diff, caller);
  const outputFile = task.output_file && outputPath(folder, task.output_file);
  if (outputFile) requireWrite(caller, outputFile, advice`${field('output_file')}`);

  const spec: TaskSpec = {
    userFolder: userFolderOf(folder, caller),
    rights,
    files: entriesWithLines(task.files, folder, caller),
    own: ownFieldsFor(worker.agent, task),
    model: task.model,
    verify,
    land: task.land,
    reviewer: task.reviewer,
    mayChangeNothing: rights.write && !isAskedToWrite ? true : undefined,
    isolated: rights.write && (rights.owns !== undefined || task.worktree !== false),
    crewTools: task.crew_tools ?? false,
    outputFile,
    autoSave: !caller.member && callerMayWrite(caller, folder),
    timeoutMs: task.timeout_ms ?? HOUR_MS,
  };
  return { task, folder, spec, worker };
}
