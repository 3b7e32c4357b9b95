import { readFileSync, rmSync } from 'node:fs';
import { CrewError, messageOf } from '../../system/errors.ts';
import { digest, ifPresent, writeAtomic } from '../../system/files.ts';
import { outputPath, saveToAidocs, writeOutput } from '../../workspace/answer-files.ts';
import type { Job } from '../job.ts';
import type { JobRecord, TaskSpec } from '../state.ts';
import { jobFile } from '../store/files.ts';

const SHORT_ANSWER = 500;

/** Once a job, so that a follow-up's "You're welcome" cannot replace the document. What was there is kept for undo. */
export function writeOutputFile(job: Job, { outputFile }: TaskSpec): void {
  const { id, folder, outputDigest } = job.record;
  if (!outputFile || outputDigest) return;
  try {
    const replaced = ifPresent(() => readFileSync(outputPath(folder, outputFile)));
    if (replaced) writeAtomic(jobFile(id, 'replaced-output'), replaced);
    job.progress({ savedTo: writeOutput(folder, outputFile, job.answer), outputDigest: digest(job.answer) });
  } catch (error) {
    const happened = `The task is finished, but \`output_file\` could not be written: ${messageOf(error)}`;
    throw new CrewError('machine', happened, 'wait_job gives the whole answer.');
  }
}

export function autoSave(job: Job, spec: TaskSpec): void {
  const { id, agent, folder, savedTo } = job.record;
  if (savedTo || !spec.autoSave || job.answer.length <= SHORT_ANSWER) return;
  try {
    job.progress({ savedTo: saveToAidocs(folder, agent, id, job.answer) });
  } catch {
    job.note('.aidocs cannot be written, or leads outside the project, so the answer was not saved there.');
  }
}

/** Takes back a job's `output_file`, if it wrote one, and gives the way to put it back. Refuses an edited file. */
export function undoOutput({ id, folder, spec, outputDigest }: JobRecord): { path: string; redo(): void } | undefined {
  if (!spec?.outputFile || !outputDigest) return undefined;
  const path = outputPath(folder, spec.outputFile);
  const current = ifPresent(() => readFileSync(path));
  if (current && digest(current) !== outputDigest) {
    throw new CrewError('conflict', `${path} has been edited since ${id} wrote it.`, 'Move it away and undo again.');
  }
  const put = (content: Buffer | undefined): void => {
    if (content) writeOutput(folder, path, content);
    else rmSync(path, { force: true });
  };
  put(ifPresent(() => readFileSync(jobFile(id, 'replaced-output'))));
  return { path, redo: () => put(current) };
}
