import {
  hasFailed,
  isFinished,
  isInconclusive,
  type JobRecord,
  needsLook,
  outcomeOf,
  totalUsage,
  withVerdict,
} from '../jobs/index.ts';
import { currentFolder } from '../mcp/host.ts';
import { jobsReply, type Reply, type ReplyOptions } from '../replies/job-reply.ts';
import { EXIT, type JsonOption } from './command.ts';
import { jobs } from './jobs.ts';
import { print, printJson } from './output.ts';
import { cliWording } from './wording.ts';

export const replyOptions = (): ReplyOptions => ({
  jobs,
  replyBytes: Infinity,
  project: currentFolder(),
  wording: cliWording,
});

/** The documented part of a record. The rest is ours to change. */
export function jobJson(record: JobRecord): object {
  const { id, status, agent, worker, model, summary, caller, folder, parent, taskId, tasks } = record;
  const { createdAt, startedAt, endedAt, steps, usage, activity, question, changes, verified } = record;
  const { refused, notes, failure, savedTo, reviewed, ranking } = record;
  const identity = { id, status, agent, worker, model, summary, caller, folder, parent, taskId, tasks };
  const progress = { createdAt, startedAt, endedAt, steps, usage, totalUsage: totalUsage(record), activity, question };
  return { ...identity, ...progress, changes, verified, refused, notes, failure, savedTo, reviewed, ranking };
}

export function resultJson(record: JobRecord): object {
  const results = record.tasks && jobs.tasksOf(record).map(resultJson);
  const answer = isFinished(record) && !results ? jobs.answerOf(record) : undefined;
  const review = jobs.reviewOf(record);
  return { ...jobJson(record), outcome: review && outcomeOf(review), ...review, answer, results };
}

/** A terminal gets it rendered, and a pipe as it is. */
export async function printReply(reply: (options: ReplyOptions) => Reply): Promise<void> {
  const { stdout } = process;
  if (!stdout.isTTY) return print(reply(replyOptions()).text);
  const { renderReply } = await import('./render/results.ts');
  stdout.write(`${renderReply(reply, replyOptions(), stdout.columns || 80)}\n`);
}

export async function printResults(records: JobRecord[], { json }: JsonOption, asList = false): Promise<void> {
  const results = json ? records.map(resultJson) : undefined;
  if (results) printJson(asList ? results : results[0]);
  else await printReply((options) => jobsReply(records, { ...options, whole: true }));
}

export function exitCodeOf(records: JobRecord[]): number {
  const reviews = records.flatMap((record) => jobs.reviewOf(record) ?? []);
  const hasDefect = reviews.some(({ findings }) => withVerdict(findings, 'reproduced').length > 0);
  if (hasDefect || records.some(hasFailed)) return EXIT.failed;
  if (reviews.some(isInconclusive)) return EXIT.unfinished;
  return records.every(isFinished) && !records.some(needsLook) ? EXIT.ok : EXIT.unfinished;
}
