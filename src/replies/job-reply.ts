import { relative } from 'node:path';
import { answerOf, knownRecord } from '../jobs/job.ts';
import { hasFailed, isFinished, isWorking, type JobRecord } from '../jobs/state.ts';
import { earlierAnswerFile, jobFile } from '../jobs/store/files.ts';
import { isInside } from '../system/files.ts';
import { clipMiddle, oneLine, plain, plural, someOf, spelledOut } from '../system/text.ts';
import { hasUnlandedWork } from '../workspace/stored-work.ts';
import type { Change } from '../workspace/workspace.ts';
import { headline } from './headline.ts';
import { fitBytes, preview } from './preview.ts';

export interface Reply {
  text: string;
  isError: boolean;
}

const PREVIEW_LENGTH = 2000;

interface ReplyOptions {
  /** The whole answer and stderr, as for a wait. Otherwise a preview. */
  whole?: boolean;
  replyBytes: number;
  /** Paths inside it are shown relative to it. */
  project?: string;
  /** Puts our own advice into the terms of a caller that has no tools. */
  reword?(advice: string): string;
}

const advise = (advice: string, { reword }: ReplyOptions): string => reword?.(advice) ?? advice;

export function describeChanges(changes: Change[], most: number): string {
  const describe = ({ path, kind, added, removed }: Change): string => {
    const counts = [added && `+${added}`, removed && `-${removed}`].filter(Boolean).join(' ');
    return `${oneLine(spelledOut(path), 300)} (${kind === 'deleted' ? kind : counts || kind})`;
  };
  return someOf(changes.map(describe), most) || 'nothing';
}

const quoteStatus = (line: string): string =>
  line.includes('_') && /^[^\w>]{0,20}job_[a-z0-9]{8}\s/.test(plain(line)) ? `> ${line}` : line;

/**
 * Only our own lines may start with a job id, so that nothing an agent says can pass for a status. Some readers end a
 * line at \r or U+2028, and others do not.
 */
function disarmed(text: string): string {
  const mayHoldId = text.includes('job_') || plain(text) !== text;
  return mayHoldId ? text.replace(/.+/g, quoteStatus).replace(/[^\n]+/g, quoteStatus) : text;
}

function workLines({ id, changes, verified, work, status }: JobRecord): string[] {
  const isKept = status !== 'done' && work && hasUnlandedWork(work);
  const tries = verified && (verified.passed ? `passed on try ${verified.tries}` : `failed on try ${verified.tries}`);
  return [
    changes && `${isKept ? 'not landed' : 'changed'}: ${describeChanges(changes, 20)}`,
    isKept && `kept: \`crewmesh diff ${id}\`, \`crewmesh apply ${id}\``,
    tries && `verify: ${tries}`,
  ].filter((line) => typeof line === 'string');
}

function endedLines(record: JobRecord, options: ReplyOptions): string[] {
  const { whole, project } = options;
  const { failure, refused, notes, inbox, savedTo, spec, verified, stderr } = record;
  const mend = spec?.rights.write ? '' : '. It is read-only; pass `writable` to let it write';
  const shownPath = savedTo && project && isInside(project, savedTo) ? relative(project, savedTo) : savedTo;
  const isBrief = record.taskId && !whole;
  const lastGood = record.earlierRuns.findLastIndex(({ status }) => status === 'done');
  const output = hasFailed(record) && verified?.output;
  return [
    failure && advise(failure, options),
    ...workLines(record),
    refused.length > 0 && `refused: ${refused.join('; ')}${advise(mend, options)}`,
    hasFailed(record) && lastGood >= 0 && `note: Its earlier answer is in ${earlierAnswerFile(record.id, lastGood)}`,
    ...notes.map((note) => `note: ${note}`),
    inbox.length > 0 &&
      advise(
        `note: ${plural(inbox.length, 'message')} not delivered; the next message_job brings them along.`,
        options,
      ),
    shownPath && `saved: ${spelledOut(shownPath)}`,
    output && `verify output:\n${isBrief ? clipMiddle(output, 600) : output}`,
    whole && hasFailed(record) && stderr && `stderr:\n${stderr}`,
  ].filter((line) => typeof line === 'string');
}

function statusLines(record: JobRecord, options: ReplyOptions): string[] {
  if (isFinished(record)) return endedLines(record, options);
  if (record.question)
    return [`It asks: ${preview(record.question, 4000)}`, advise(`Answer with message_job to ${record.id}.`, options)];
  return record.activity ? [`now: ${record.activity}`] : [];
}

function taskText(record: JobRecord, options: ReplyOptions, showAnswer = true): string {
  const lines = statusLines(record, options).map(disarmed);
  const answer = showAnswer && isFinished(record) ? disarmed(answerOf(record)) : '';
  const room = options.replyBytes - Buffer.byteLength(lines.join('\n')) - 400;
  // A cut can bring a job id to the start of a line.
  const shown = disarmed(fitBytes(options.whole ? answer : preview(answer, PREVIEW_LENGTH), room));
  if (shown !== answer && !record.savedTo) {
    lines.push(options.whole ? `whole answer: ${jobFile(record.id, 'answer.md')}` : 'wait_job gives the whole answer.');
  }
  return [headline(record), ...lines].join('\n') + (shown && `\n\n${shown}`);
}

/** Shares the room among several jobs. Where it does not suffice, those that need the lead come first. */
function severalTexts(records: JobRecord[], options: ReplyOptions, render: typeof jobText): string[] {
  const replyBytes = Math.max(1200, options.replyBytes / records.length);
  const texts = records.map((record) => ({ record, text: render(record, { ...options, replyBytes }) }));
  const urgency = ({ record }: (typeof texts)[number]): number => (record.question ? 2 : Number(hasFailed(record)));
  let room = options.replyBytes;
  const fitting = new Set(
    texts
      .toSorted((a, b) => urgency(b) - urgency(a))
      .filter(({ text }) => {
        room -= Buffer.byteLength(text) + 2;
        return room >= 0;
      }),
  );
  const shown = texts.filter((entry) => fitting.has(entry)).map(({ text }) => text);
  const rest = texts.length - shown.length;
  return rest > 0 ? [...shown, `${rest} more do not fit; list_jobs has them.`] : shown;
}

function jobText(record: JobRecord, options: ReplyOptions): string {
  const own = taskText(record, options, !record.tasks);
  if (!record.tasks || isWorking(record)) return own;
  const tasks = record.tasks
    .flatMap((id) => knownRecord(id) ?? [])
    .filter((task) => isFinished(record) || task.question);
  const left = { ...options, replyBytes: options.replyBytes - Buffer.byteLength(own) - 100 };
  // A writer's result is its files; a reader's is its answer.
  const render: typeof jobText = (task, share) => {
    const isReader = !task.spec?.rights.write;
    return taskText(task, { ...share, whole: share.whole && isReader }, isReader);
  };
  return [own, ...severalTexts(tasks, left, render)].join('\n\n');
}

export function jobsReply(records: JobRecord[], options: ReplyOptions): Reply {
  const [only] = records;
  const text =
    only && records.length === 1 ? jobText(only, options) : severalTexts(records, options, jobText).join('\n\n');
  const next = records.some(isWorking) ? advise('\nwait_job gives the result.', options) : '';
  return { text: text + next, isError: records.some(hasFailed) };
}

/** Never blocks, and stays short whatever the answer's length. */
export function checkReply(record: JobRecord, options: ReplyOptions): Reply {
  const tasks = (record.tasks ?? []).flatMap((id) => knownRecord(id) ?? []);
  const lines = [
    headline(record),
    ...statusLines(record, options).map(disarmed),
    ...severalTexts(tasks, { ...options, replyBytes: 8000 }, headline),
  ];
  return {
    text: lines.join('\n') + (record.lastWords ? `\n\n${disarmed(record.lastWords)}` : ''),
    isError: hasFailed(record),
  };
}
