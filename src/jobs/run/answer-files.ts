import { readFileSync, rmSync } from 'node:fs';
import { advice, field, tool } from '../../system/advice.ts';
import { CrewError, messageOf } from '../../system/errors.ts';
import { digest, ifPresent, writeAtomic } from '../../system/files.ts';
import { outputPath, saveToAidocs, writeOutput } from '../../workspace/answer-files.ts';
import { callerMayWrite } from '../plan/rights.ts';
import type { TaskRecord, Update } from '../record.ts';
import { type Ending, isDone } from '../state.ts';
import { jobFile } from '../store/files.ts';
import type { Run } from './run.ts';

const SHORT_ANSWER = 500;

const readIfPresent = (path: string): Buffer | undefined => ifPresent(() => readFileSync(path));

/** Writes a job's `output_file` unless it is there already. What it replaces is stored for undo. */
export function placeOutput({ id, folder, outputDigest, spec: { outputFile } }: TaskRecord, content?: Buffer): Update {
  const output = outputFile && !outputDigest && (content ?? readIfPresent(jobFile(id, 'output')));
  if (!output) return {};
  const replaced = readIfPresent(outputPath(folder, outputFile));
  if (replaced) writeAtomic(jobFile(id, 'replaced-output'), replaced);
  else rmSync(jobFile(id, 'replaced-output'), { force: true });
  return { savedTo: writeOutput(folder, outputFile, output), outputDigest: digest(output) };
}

/** Once a job, so that a follow-up's "You're welcome" cannot replace the document. It waits with work that does. */
export function deliverOutput(run: Run<TaskRecord>, result: Ending): void {
  const { id, spec, outputDigest } = run.record;
  if (!spec.outputFile || outputDigest || !callerMayWrite(run.caller, spec.outputFile)) return;
  try {
    if (isDone(result)) run.progress(placeOutput(run.record, Buffer.from(run.answer)));
    else writeAtomic(jobFile(id, 'output'), run.answer);
  } catch (error) {
    const happened = advice`The task is finished, but ${field('output_file')} could not be written: ${messageOf(error)}`;
    throw new CrewError('machine', happened, advice`${tool('wait_job')} gives the whole answer.`);
  }
}

export function autoSave(run: Run<TaskRecord>): void {
  const { id, agent, folder, savedTo, spec } = run.record;
  if (savedTo || !spec.autoSave || run.answer.length <= SHORT_ANSWER || !callerMayWrite(run.caller, folder)) return;
  try {
    run.progress({ savedTo: saveToAidocs(folder, agent, id, run.answer) });
  } catch {
    run.note('.aidocs cannot be written, or leads outside the project, so the answer was not saved there.');
  }
}

/** Takes back a job's `output_file`, if it wrote one, and gives the way to put it back. Refuses an edited file. */
export function undoOutput({ id, folder, spec, outputDigest }: TaskRecord): { path: string; redo(): void } | undefined {
  if (!spec.outputFile || !outputDigest) return undefined;
  const path = outputPath(folder, spec.outputFile);
  const current = readIfPresent(path);
  if (current && digest(current) !== outputDigest) {
    throw new CrewError('conflict', `${path} has been edited since ${id} wrote it.`, 'Move it away and undo again.');
  }
  if (current) writeAtomic(jobFile(id, 'output'), current);
  const put = (content: Buffer | undefined): void => {
    if (content) writeOutput(folder, path, content);
    else rmSync(path, { force: true });
  };
  put(readIfPresent(jobFile(id, 'replaced-output')));
  return { path, redo: () => put(current) };
}
