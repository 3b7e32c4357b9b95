import { join, relative } from 'node:path';
import { advice } from '../../system/advice.ts';
import { CrewError, toCrewError } from '../../system/errors.ts';
import { withSlashes } from '../../system/files.ts';
import { someOf } from '../../system/text.ts';
import { type Change, diffWork, hasUnlandedWork } from '../../workspace/index.ts';
import { changesetsIn } from '../../workspace/work.ts';
import type { Job } from '../job.ts';
import type { JobRecord } from '../record.ts';
import { hasFailed, requireEnded } from '../state.ts';
import { currentRecord } from '../wait.ts';
import type { Moved } from '../work.ts';

// The work of a batch whose tasks add up, unlike the rivals of a race or a `best`.

export const addsUp = ({ tasks, batch }: JobRecord): boolean => tasks !== undefined && (batch?.kind ?? 'all') === 'all';

/** In the order in which they ended, since each builds on those that landed before it. */
async function tasksOf({ owner, record }: Job): Promise<JobRecord[]> {
  const tasks = await Promise.all((record.tasks ?? []).map((id) => currentRecord(owner.job(id))));
  const endOf = ({ endedAt }: JobRecord): number => endedAt ?? Number.MAX_SAFE_INTEGER;
  return tasks.sort((a, b) => endOf(a) - endOf(b));
}

export async function diffBatch(batch: Job): Promise<Buffer> {
  const patches: Buffer[] = [];
  for (const { work } of await tasksOf(batch)) if (work) patches.push(await diffWork(work));
  return Buffer.concat(patches);
}

const named = (tasks: JobRecord[]): string => someOf(tasks.map(({ taskId, id }) => `${taskId} (${id})`));

type Move = (task: Job) => Promise<Moved>;

/** Each task moves whole or not at all, and the first that cannot stops the rest. */
async function moveEach(batch: Job, tasks: JobRecord[], participle: string, move: Move): Promise<Moved> {
  const { record } = batch;
  requireEnded(record);
  const changes: Change[] = [];
  for (const [index, task] of tasks.entries()) {
    const moved = await move(batch.owner.job(task.id)).catch((error: unknown) => {
      const { code, advice: why } = toCrewError(error);
      const done = index > 0 ? `Already ${participle}: ${named(tasks.slice(0, index))}. ` : '';
      throw new CrewError(code, advice`${done}Task ${task.taskId}:`, why);
    });
    const fromBatch = (path: string): string => withSlashes(relative(record.folder, join(task.folder, path)));
    changes.push(...moved.changes.map((change) => ({ ...change, path: fromBatch(change.path) })));
  }
  return { record, changes };
}

export async function applyBatch(batch: Job, apply: Move): Promise<Moved> {
  const waiting = (await tasksOf(batch)).filter(({ work }) => work && hasUnlandedWork(work));
  const failed = waiting.filter(hasFailed);
  if (failed.length === 0) return moveEach(batch, waiting, 'applied', apply);
  const happened = `${batch.id} has work that did not pass: ${named(failed)}. Nothing was written.`;
  throw new CrewError('refused', happened, `Apply its tasks one by one: ${named(waiting)}.`);
}

export async function undoBatch(batch: Job, undo: Move): Promise<Moved> {
  const landed = (await tasksOf(batch)).filter(({ work }) => work && changesetsIn(work, 'landed').length > 0);
  return moveEach(batch, landed.toReversed(), 'undone', undo);
}
