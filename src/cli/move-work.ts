import { movedLines } from '../replies/work-reply.ts';
import type { JsonOption } from './command.ts';
import { cliCaller, jobs } from './jobs.ts';
import { print, printJson } from './output.ts';
import { stayForJobs } from './waiting.ts';
import { inCliWords } from './wording.ts';

export const moveWork = (direction: 'apply' | 'undo', id: string, options: JsonOption): Promise<void> =>
  stayForJobs(options, async () => {
    const moved = await jobs[direction](id, cliCaller());
    if (options.json) printJson({ id: moved.record.id, changes: moved.changes });
    else print(inCliWords(movedLines({ ...moved, batch: undefined })));
    return [];
  });
