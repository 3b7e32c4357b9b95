import { readText, writeAtomic } from '../../system/files.ts';
import { withLock } from '../../system/lock.ts';
import type { TaskRecord } from '../record.ts';
import type { Run } from '../run/run.ts';
import { type Ending, ending, hasFailed } from '../state.ts';
import { jobFile } from '../store/files.ts';

/** Wraps a task's last step, after which its work counts. A string is an objection, with which the task goes on. */
export type FinishLine = (cross: () => Promise<Ending | string>) => Promise<Ending | string>;

/** The task id of a race's winner. It is a file, because a follow-up may bring a task back in from another process. */
export const winnerOf = (batchId: string): string | undefined => readText(jobFile(batchId, 'winner'));

/** The tasks of an open race cross one at a time, and the first to get through stops the rest. */
export function finishLineOf(run: Run<TaskRecord>): FinishLine {
  const batch = run.job.parent;
  if (batch?.recordIfSound?.batch?.kind !== 'race' || winnerOf(batch.id)) return (cross) => cross();
  const file = jobFile(batch.id, 'winner');
  const crossAlone: FinishLine = async (cross) => {
    const winner = winnerOf(batch.id);
    if (winner) throw ending.lostRace(winner);
    const result = await cross();
    // Work that passed with a doubt, such as changed tests, has a reason attached and wins nothing.
    if (typeof result === 'string' || hasFailed(result) || result.advice) return result;
    const { taskId = '' } = run.record;
    run.store(() => writeAtomic(file, taskId));
    for (const rival of batch.children) if (rival !== run.job) void rival.run?.stop(ending.lostRace(taskId));
    return result;
  };
  return (cross) => withLock(`${file}.lock`, () => crossAlone(cross), { signal: run.signal });
}
