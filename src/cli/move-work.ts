import { applyJob, undoJob } from '../jobs/work.ts';
import { describeChanges } from '../replies/job-reply.ts';
import type { JsonOption } from './command.ts';
import { print, printJson } from './output.ts';

export async function moveWork(direction: 'apply' | 'undo', id: string, { json }: JsonOption): Promise<void> {
  const changes = await (direction === 'apply' ? applyJob(id) : undoJob(id));
  if (json) printJson({ id, changes });
  else print(`changed: ${describeChanges(changes, 100)}`);
}
