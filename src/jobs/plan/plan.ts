import { join, relative } from 'node:path';
import { ownFieldsFor, resolveWorker, type Worker } from '../../agents/workers.ts';
import { type LoadedConfig, loadConfig } from '../../config/load.ts';
import { isInside } from '../../system/files.ts';
import { outputPath } from '../../workspace/answer-files.ts';
import type { Caller } from '../caller.ts';
import type { TaskSpec } from '../state.ts';
import { workingDirectory } from './paths.ts';
import { mayWrite, requireVerifyAllowed, requireWrite, rightsFor } from './rights.ts';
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
  return join(member.spec.userFolder, relative(member.folder, folder));
}

/** An agent's children use its config: it must not pick another by naming a folder. */
export const configFor = (folder: string | undefined, { member }: Caller): LoadedConfig =>
  loadConfig(member?.spec.userFolder ?? folder);

export async function planTask(agent: string, task: Task, caller: Caller, isolateWriters = false): Promise<Plan> {
  const folder = workingDirectory(task.working_directory, caller);
  const worker = await resolveWorker(agent, task.worker, configFor(folder, caller));
  const rights = rightsFor(task, worker, folder, caller);
  if (task.verify) await requireVerifyAllowed(caller);
  const outputFile = task.output_file && outputPath(folder, task.output_file);
  if (outputFile) requireWrite(caller, outputFile, '`output_file`');

  const spec: TaskSpec = {
    userFolder: userFolderOf(folder, caller),
    rights,
    own: ownFieldsFor(worker.agent, task),
    model: task.model,
    verify: task.verify,
    isolated: rights.write && (rights.owns !== undefined || (task.worktree ?? isolateWriters)),
    crewTools: task.crew_tools ?? false,
    outputFile,
    autoSave: !caller.member && mayWrite(caller, folder),
    timeoutMs: task.timeout_ms ?? HOUR_MS,
  };
  return { task, folder, spec, worker };
}
