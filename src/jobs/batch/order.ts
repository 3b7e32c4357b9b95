import { existsSync } from 'node:fs';
import type { Prompt } from '../plan/prompt.ts';
import type { JobRecord, TaskRecord } from '../record.ts';
import { earlierResults, originalPrompt } from '../run/briefing.ts';
import type { Run } from '../run/run.ts';
import type { TaskStart } from '../run/task-run.ts';
import { ending, isDone, isFinished } from '../state.ts';
import { jobFile } from '../store/files.ts';
import { follow } from '../wait.ts';

// When a task of a batch may start.

/** Only `done` releases a task, and one that may yet be done does not hold it back for good. */
const holdsBack = (record: JobRecord): boolean => isFinished(record) && !isDone(record);

/** Skipped, or still waiting for the tasks before it when its process ended. */
const wasHeldBack = (task: TaskRecord): boolean =>
  task.status === 'skipped' ||
  (task.status === 'interrupted' &&
    Boolean(task.spec.after?.length) &&
    [...task.earlierRuns, task].every(({ startedAt }) => startedAt === undefined));

/** Whether a task can wait again, because what held it back has been taken up or applied. */
export const mayRequeue = (task: TaskRecord, recordOf: (id: string) => JobRecord): boolean =>
  wasHeldBack(task) && !(task.spec.after ?? []).map(recordOf).some(holdsBack);

/** Resolves with the records of its `after`, once all that it waits for have ended at the same time. */
async function waitForEarlier({ job, record, signal }: Run<TaskRecord>): Promise<JobRecord[]> {
  const { after = [], behind = [] } = record.spec;
  const earlier = [...after, ...behind].map((id) => job.owner.job(id));
  for (;;) {
    await Promise.all(earlier.map((one) => follow(one, { signal })));
    signal.throwIfAborted();
    // One of them may have been taken up again while the others ran.
    const records = earlier.map((one) => one.record);
    if (records.every(isFinished)) return records.slice(0, after.length);
  }
}

/** The prompt of a batch's task, which waits for the tasks before it and has their results. */
export function inOrder(run: Run<TaskRecord>, build: (afresh?: boolean) => Promise<Prompt>): TaskStart['prompt'] {
  let results: string | undefined;
  return async (afresh) => {
    if (results === undefined) {
      const earlier = await waitForEarlier(run);
      const cause = earlier.find(holdsBack);
      if (cause) throw ending.skipped(cause);
      results = earlierResults(run, earlier);
    }
    const prompt = await build(afresh);
    return { ...prompt, attached: prompt.attached + results };
  };
}

/** For a follow-up that sends the task itself. One that was skipped starts at once, with the results that there are. */
export function outOfOrder(run: Run<TaskRecord>, before: TaskRecord): TaskStart['prompt'] {
  if (existsSync(jobFile(before.id, 'prompt.md'))) return () => originalPrompt(before);
  return async () => {
    const prompt = await originalPrompt(before, true);
    const earlier = (before.spec.after ?? []).flatMap((id) => run.job.owner.job(id).recordIfSound ?? []);
    return { ...prompt, attached: prompt.attached + earlierResults(run, earlier) };
  };
}
