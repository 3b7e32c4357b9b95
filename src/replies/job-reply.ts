import { relative } from 'node:path';
import {
  hasFailed,
  isDone,
  isFinished,
  isWorking,
  type JobRecord,
  type Jobs,
  type ReviewResult,
  usageByWorker,
} from '../jobs/index.ts';
import { type Advice, advice, field, tool, type Wording, worded } from '../system/advice.ts';
import { isInside } from '../system/files.ts';
import { clipMiddle, oneLine, plain, plural, someOf, spelledOut } from '../system/text.ts';
import type { Change } from '../workspace/index.ts';
import { headline, spending, whoWorks } from './headline.ts';
import { fitBytes, preview } from './preview.ts';
import { rankingLines, reviewedLines, reviewHeadline, reviewLines, reviewSummary } from './review-reply.ts';

export interface Reply {
  text: string;
  isError: boolean;
  /** For a program that calls a tool. No model sees it. */
  meta?: Record<string, unknown>;
}

const PREVIEW_LENGTH = 2000;
/** A writer's result is its files, but its answer may say what is missing. */
const BATCH_WRITER_PREVIEW_LENGTH = 500;
const LEAST_SHARE_BYTES = 1200;

export interface ReplyOptions {
  jobs: Jobs;
  /** The whole answer and stderr, as for a wait. Otherwise a preview. */
  whole?: boolean;
  replyBytes: number;
  /** Paths inside it are shown relative to it. */
  project?: string;
  /** Default: a lead's. */
  wording?: Wording;
  /** Gives what stands in the reply for an answer. Default: its own text. */
  showAnswer?(answer: string): string;
}

type Line = Advice | false | undefined;

const wordLines = (lines: Line[], { wording }: ReplyOptions): string[] =>
  lines.flatMap((line) => (line ? disarmed(worded(line, wording)) : []));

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
export function disarmed(text: string): string {
  const mayHoldId = text.includes('job_') || plain(text) !== text;
  return mayHoldId ? text.replace(/.+/g, quoteStatus).replace(/[^\n]+/g, quoteStatus) : text;
}

export const BEING_APPLIED = advice`Its work is still being applied, and lands if verify passes. ${tool('wait_job')} gives the result.`;

function workLines(record: JobRecord, { jobs }: ReplyOptions): Line[] {
  const { id, changes, verified } = record;
  const isHeld = !isDone(record) && jobs.hasUnlandedWork(record);
  return [
    changes && `${isHeld ? 'not landed' : record.undone ? 'undone' : 'changed'}: ${describeChanges(changes, 20)}`,
    jobs.isBeingApplied(record)
      ? BEING_APPLIED
      : isHeld && advice`kept: ${tool('diff_job', id)}, ${tool('apply_job', id)}`,
    verified && `verify: ${verified.passed ? 'passed' : 'failed'} on try ${verified.tries}`,
  ];
}

function refusedLine({ refused, refusedAccess = [], spec }: JobRecord): Line {
  const read =
    refusedAccess.includes('read') && advice`. ${field('files')} or ${field('directories')} lets it read more`;
  const mayBeWrite = refusedAccess.includes('write') || !read;
  const write =
    mayBeWrite &&
    !spec?.rights.write &&
    !spec?.review &&
    advice`. It is read-only; pass ${field('writable')} to let it write`;
  return refused.length > 0 && advice`refused: ${refused.join('; ')}${read || ''}${write || ''}`;
}

function costLine(record: JobRecord): Line {
  const workers = usageByWorker(record);
  const costs = workers.map((worker) => `${whoWorks(worker)} ${spending(worker.usage).join(', ') || 'not reported'}`);
  return workers.length > 1 && `cost: ${costs.join(' · ')}`;
}

const shownPath = (path: string, { project }: ReplyOptions): string =>
  project && isInside(project, path) ? relative(project, path) : path;

function endedLines(record: JobRecord, options: ReplyOptions): Line[] {
  const { whole, jobs } = options;
  const { notes, inbox, savedTo, verified, stderr } = record;
  const lastGood = record.earlierRuns.findLastIndex(isDone);
  const output = hasFailed(record) && verified?.output;
  return [
    record.advice ?? record.failure,
    ...workLines(record, options),
    ...reviewedLines(record),
    ...rankingLines(record),
    costLine(record),
    refusedLine(record),
    hasFailed(record) &&
      record.spec &&
      lastGood >= 0 &&
      `note: Its earlier answer is in ${jobs.file(record.id, lastGood)}`,
    ...notes.map((note) => `note: ${note}`),
    inbox.length > 0 &&
      advice`note: ${plural(inbox.length, 'message')} not delivered; the next ${tool('message_job')} brings them along.`,
    savedTo && `saved: ${spelledOut(shownPath(savedTo, options))}`,
    output && verified?.log && `verify log: ${verified.log}`,
    output && `verify output:\n${record.taskId && !whole ? clipMiddle(output, 600) : output}`,
    whole && hasFailed(record) && stderr && `stderr:\n${stderr}`,
  ];
}

function statusLines(record: JobRecord, options: ReplyOptions): string[] {
  const { id, question, activity } = record;
  if (isFinished(record)) return wordLines(endedLines(record, options), options);
  const asking = question && [
    `It asks: ${preview(question, 4000)}`,
    advice`Answer with ${tool('message_job')} to ${id}.`,
  ];
  return wordLines(asking || [activity && `now: ${activity}`], options);
}

function ownText(record: JobRecord, options: ReplyOptions, previewLength = PREVIEW_LENGTH): string {
  const { jobs, whole } = options;
  const lines = statusLines(record, options);
  const answer = isFinished(record) ? disarmed(jobs.answerOf(record)) : '';
  const room = options.replyBytes - Buffer.byteLength(lines.join('\n')) - 400;
  // A cut can bring a job id to the start of a line.
  const shown = disarmed(fitBytes(whole ? answer : preview(answer, previewLength), room));
  if (shown !== answer && !record.savedTo) {
    const where = whole
      ? `whole answer: ${jobs.file(record.id, 'answer.md')}`
      : advice`${tool('wait_job')} gives the whole answer.`;
    lines.push(...wordLines([where], options));
  }
  return [headline(record), ...lines].join('\n') + (shown && `\n\n${options.showAnswer?.(shown) ?? shown}`);
}

/** The most that each of several texts may take, where the short ones leave what they do not need to the long. */
function fairShare(sizes: number[], room: number): number {
  let left = room;
  for (const [index, size] of sizes.toSorted((a, b) => a - b).entries()) {
    const share = left / (sizes.length - index);
    if (size > share) return Math.max(LEAST_SHARE_BYTES, share);
    left -= size;
  }
  return Infinity;
}

/** Shares the room among several jobs. Where it does not suffice, those that need the lead come first. */
function severalTexts(records: JobRecord[], options: ReplyOptions, render: typeof jobText): string[] {
  const sizeOf = (text: string): number => Buffer.byteLength(text) + 2;
  const uncut = records.map((record) => ({ record, text: render(record, options) }));
  const replyBytes = fairShare(
    uncut.map(({ text }) => sizeOf(text)),
    options.replyBytes,
  );
  const texts = uncut.map(({ record, text }) => ({
    record,
    text: sizeOf(text) > replyBytes ? render(record, { ...options, replyBytes }) : text,
  }));
  const urgency = ({ record }: (typeof texts)[number]): number => (record.question ? 2 : Number(!isDone(record)));
  let room = options.replyBytes;
  const fitting = new Set(
    texts
      .toSorted((a, b) => urgency(b) - urgency(a))
      .filter(({ text }) => {
        room -= sizeOf(text);
        return room >= 0;
      }),
  );
  const shown = texts.filter((entry) => fitting.has(entry)).map(({ text }) => text);
  const rest = texts.length - shown.length;
  return [
    ...shown,
    ...wordLines([rest > 0 && advice`${rest} more do not fit; ${tool('list_jobs')} has them.`], options),
  ];
}

/** The checked findings stand in for the reviewers' own answers. */
function reviewText(record: JobRecord, result: ReviewResult, options: ReplyOptions): string {
  const status = [reviewHeadline(record, result), ...statusLines({ ...record, savedTo: undefined }, options)];
  const report = shownPath(record.savedTo ?? options.jobs.file(record.id, 'review.md'), options);
  const room = options.replyBytes - Buffer.byteLength(status.join('\n'));
  return [...status, ...wordLines(reviewLines(result, report, room), options)].join('\n');
}

function jobText(record: JobRecord, options: ReplyOptions): string {
  const review = options.jobs.reviewOf(record);
  if (review) return reviewText(record, review, options);
  const own = ownText(record, options);
  if (!record.tasks || isWorking(record)) return own;
  const tasks = options.jobs.tasksOf(record).filter((task) => isFinished(record) || task.question);
  const left = { ...options, replyBytes: options.replyBytes - Buffer.byteLength(own) - 100 };
  const render: typeof jobText = (task, share) =>
    ownText(task, share, task.spec?.rights.write ? BATCH_WRITER_PREVIEW_LENGTH : PREVIEW_LENGTH);
  return [own, ...severalTexts(tasks, left, render)].join('\n\n');
}

export function jobsReply(records: JobRecord[], options: ReplyOptions): Reply {
  const [only] = records;
  const text =
    only && records.length === 1 ? jobText(only, options) : severalTexts(records, options, jobText).join('\n\n');
  const next = wordLines(
    [records.some(isWorking) && advice`${tool('wait_job', records.map(({ id }) => id).join(' '))} gives the result.`],
    options,
  );
  return {
    text: [text, ...next].join('\n'),
    isError: records.some(hasFailed),
    meta: { jobIds: records.map(({ id }) => id) },
  };
}

/** Never blocks, and stays short whatever the answer's length. */
export function checkReply(record: JobRecord, options: ReplyOptions): Reply {
  const review = options.jobs.reviewOf(record);
  const lines = [
    review ? reviewHeadline(record, review) : headline(record),
    ...statusLines(record, options),
    ...wordLines([review && advice`${reviewSummary(review)} ${tool('wait_job')} gives the result.`], options),
    ...severalTexts(options.jobs.tasksOf(record), { ...options, replyBytes: 8000 }, headline),
  ];
  return {
    text: lines.join('\n') + (record.lastWords ? `\n\n${disarmed(record.lastWords)}` : ''),
    isError: hasFailed(record),
  };
}
