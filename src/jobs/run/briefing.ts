import { readText } from '../../system/files.ts';
import { clipMiddle, someOf } from '../../system/text.ts';
import { hasUnlandedWork } from '../../workspace/work.ts';
import { imagesOf } from '../plan/attachments.ts';
import { checkPromptSize } from '../plan/limits.ts';
import { buildPrompt, type Prompt, section } from '../plan/prompt.ts';
import type { JobRecord, TaskRecord } from '../record.ts';
import { isDone } from '../state.ts';
import { jobFile, readLog } from '../store/files.ts';
import type { Run } from './run.ts';

// What a worker is told besides its task: by the tasks before it, or by the worker from whom it takes over.

const ANSWER_SHOWN = 20_000;

/** The task as it was first sent. One that was never sent, or is wanted `afresh`, is built from its log. */
export async function originalPrompt({ id, folder, spec }: TaskRecord, afresh = false): Promise<Prompt> {
  const stored = !afresh && readText(jobFile(id, 'prompt.md'));
  if (stored) return { words: stored, attached: '', images: await imagesOf(spec, folder) };
  return buildPrompt(readLog(id).find((entry) => entry.type === 'asked') ?? { prompt: '' }, spec, folder);
}

/** The results of the tasks that it comes after. */
export function earlierResults({ job }: Run, earlier: JobRecord[]): string {
  const results = earlier.map((record) => {
    const changed = record.changes?.map(({ path, kind }) => `${path} (${kind})`) ?? [];
    const isHeld = !isDone(record) && record.work && hasUnlandedWork(record.work);
    const list = changed.length > 0 ? `\n\n${isHeld ? 'Not landed' : 'It changed'}: ${someOf(changed, 200)}` : '';
    return section(
      'answer',
      `task=${JSON.stringify(record.taskId)}${isDone(record) ? '' : ` status="${record.status}"`}`,
      job.owner.job(record.id).allAnswers(record) + list,
    );
  });
  checkPromptSize(Buffer.byteLength(results.join('')), 'What the earlier tasks answered');
  return results.join('');
}

/** For a worker whose conversation starts in the middle of a job. `earlier` is the job as the last worker left it. */
export function handoverNotes(earlier: TaskRecord, answer: string): string {
  const messages = readLog(earlier.id).flatMap((entry) => (entry.type === 'message' ? [entry.text] : []));
  // Those that still wait reach it through the inbox.
  const delivered = messages.filter((text) => !earlier.inbox.includes(text));
  const output = earlier.verified?.output ?? earlier.earlierRuns.findLast(({ verified }) => verified)?.verified?.output;
  if (!answer && !output && delivered.length === 0 && !earlier.changes?.length) return '';
  const files = earlier.spec.rights.write
    ? ' Its changes are in the working directory, so read a file before you edit it.'
    : '';
  return [
    section('handover', '', `Another agent began this task, and you take it over.${files}`),
    ...delivered.map((text) => section('message', '', text)),
    answer && section('its_last_answer', '', clipMiddle(answer, ANSWER_SHOWN)),
    output && section('verify_output', '', output),
  ].join('');
}
