import { relative } from 'node:path';
import { CrewError } from '../system/errors.ts';
import { applyWork, diffWork, undoWork } from '../workspace/stored-work.ts';
import type { Change } from '../workspace/workspace.ts';
import { currentRecord } from './follow.ts';
import { requireUserFolder } from './plan/paths.ts';
import { undoOutput } from './run/answer-files.ts';
import { isFinished, type JobRecord } from './state.ts';
import { appendLog, readRecord, withJobLock, writeRecord } from './store/files.ts';

// Showing, applying and undoing the work of a job.

function noWork({ id, tasks }: JobRecord): CrewError {
  if (tasks)
    return new CrewError('bad_input', `${id} is a batch.`, `Name a task's job: \`crewmesh show ${id}\` lists them.`);
  return new CrewError('bad_input', `${id} wrote nothing.`, '`crewmesh jobs` lists the others.');
}

export async function diffJob(id: string): Promise<Buffer> {
  const record = await currentRecord(id);
  if (!record.work) throw noWork(record);
  return diffWork(record.work);
}

async function changeEndedJob(
  id: string,
  done: string,
  change: (record: JobRecord) => Promise<Change[]>,
): Promise<Change[]> {
  await currentRecord(id);
  return withJobLock(id, async () => {
    const record = readRecord(id);
    if (!isFinished(record))
      throw new CrewError('refused', `${id} is ${record.status}.`, 'Wait for it, or kill it first.');
    requireUserFolder(record, 'Name');
    const changes = await change(record);
    writeRecord({ ...record, notes: [...record.notes, done] });
    appendLog(id, { type: 'note', text: done });
    return changes;
  });
}

export const applyJob = (id: string): Promise<Change[]> =>
  changeEndedJob(id, 'The user applied its work.', async (record) => {
    if (!record.work) throw noWork(record);
    const { work, changes } = await applyWork(id, record.work);
    record.work = work;
    return changes;
  });

export const undoJob = (id: string): Promise<Change[]> =>
  changeEndedJob(id, 'The user undid its writes.', async (record) => {
    // It was written last, perhaps over a file of the agent's, so it is taken back first.
    const output = undoOutput(record);
    if (!record.work && !output) throw noWork(record);
    const undone =
      record.work &&
      (await undoWork(id, record.work).catch((error: unknown) => {
        output?.redo();
        throw error;
      }));
    Object.assign(record, { work: undone?.work, outputDigest: undefined });
    const changes = undone?.changes ?? [];
    const path = output && relative(record.folder, output.path);
    return path && !changes.some((change) => change.path === path) ? [...changes, { path, kind: 'modified' }] : changes;
  });
