import type { Caller } from '../jobs/caller.ts';
import { answerOf, knownRecord } from '../jobs/job.ts';
import { hasFailed, isFinished, type JobRecord } from '../jobs/state.ts';
import { currentFolder } from '../mcp/host.ts';
import { jobsReply } from '../replies/job-reply.ts';
import { EXIT, type JsonOption } from './command.ts';
import { print, printJson } from './output.ts';
import { inCliWords } from './wording.ts';

export const CLI_NAME = 'the command line';

export const cliCaller = (): Caller => ({
  name: CLI_NAME,
  project: currentFolder(),
  openCrewLink: async (member) => (await import('../mcp/crew.ts')).openCrewLink(member),
});

/** The documented part of a record. The rest is ours to change. */
export function jobJson(record: JobRecord): object {
  const { id, status, agent, worker, model, summary, caller, folder, parent, taskId, tasks } = record;
  const { createdAt, startedAt, endedAt, steps, usage, activity, question, changes, verified } = record;
  const { refused, notes, failure, savedTo } = record;
  const identity = { id, status, agent, worker, model, summary, caller, folder, parent, taskId, tasks };
  const progress = { createdAt, startedAt, endedAt, steps, usage, activity, question };
  return { ...identity, ...progress, changes, verified, refused, notes, failure, savedTo };
}

export function resultJson(record: JobRecord): object {
  const results = record.tasks?.flatMap((id) => knownRecord(id) ?? []).map(resultJson);
  return { ...jobJson(record), answer: isFinished(record) && !results ? answerOf(record) : undefined, results };
}

export function printResults(records: JobRecord[], { json }: JsonOption, asList = false): void {
  const results = json ? records.map(resultJson) : undefined;
  if (results) printJson(asList ? results : results[0]);
  else {
    const options = { whole: true, replyBytes: Infinity, project: currentFolder(), reword: inCliWords };
    print(jobsReply(records, options).text);
  }
}

export function exitCodeOf(records: JobRecord[]): number {
  if (records.some(hasFailed)) return EXIT.failed;
  return records.every(isFinished) ? EXIT.ok : EXIT.unfinished;
}
