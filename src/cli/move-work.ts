import { listLine } from '../replies/headline.ts';
import { movedLines } from '../replies/work-reply.ts';
import type { JsonOption } from './command.ts';
import { cliCaller, jobs } from './jobs.ts';
import { print, printJson } from './output.ts';
import { stayForJobs } from './waiting.ts';
import { inCliWords } from './wording.ts';

export const moveWork = (direction: 'apply' | 'undo', name: string, options: JsonOption): Promise<void> =>
  stayForJobs(options, async () => {
    const moved = await jobs[direction](name, cliCaller());
    if (!moved) return [];
    const { record, changes } = moved;
    // Whoever typed `last` should see which job that was.
    const which = name === record.id ? '' : `${listLine(record)}\n`;
    if (options.json) printJson({ id: record.id, changes });
    else print(which + inCliWords(movedLines({ ...moved, batch: undefined })));
    return [];
  });
