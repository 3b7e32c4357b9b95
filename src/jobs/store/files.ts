import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Rights } from '../../sandbox/rights.ts';
import { type Advice, advice, tool } from '../../system/advice.ts';
import { CrewError } from '../../system/errors.ts';
import { orNothing, readText, writeAtomic } from '../../system/files.ts';
import { jsonOrUndefined } from '../../system/lines.ts';
import { stateFolder } from '../../system/locations.ts';
import { withLock } from '../../system/lock.ts';
import { oneLine } from '../../system/text.ts';
import { FORMAT_VERSION, type JobRecord, type Status } from '../record.ts';
import type { ReviewResult } from '../review/findings.ts';

// A job is a folder. Its owner writes it; any process may read it.

export type LogEntry =
  | { type: 'asked'; from: string; agent: string; prompt: string; contract?: string; diff?: string; rights?: Rights }
  | { type: 'message'; from: string; text: string }
  | { type: 'text' | 'step' | 'question' | 'feedback' | 'refused' | 'note'; text: string }
  | { type: 'ended'; status: Status; text?: string; advice?: Advice };

export type LoggedEntry = LogEntry & { at: number };

const noSuchJob = (id: string): CrewError =>
  new CrewError('bad_input', `There is no job "${oneLine(id, 40)}".`, advice`Find its id with ${tool('list_jobs')}.`);

export const isJobId = (id: string): boolean => /^job_[a-z0-9]{8}$/.test(id);

export function jobFolder(id: string): string {
  if (!isJobId(id)) throw noSuchJob(id);
  return stateFolder('jobs', id);
}

export type JobFileName =
  | 'record.json'
  | 'log.jsonl'
  | 'prompt.md'
  | 'answer.md'
  | 'verify.log'
  | 'work.patch'
  /** A review's diff, and its result for programs and for people. */
  | 'reviewed.patch'
  | 'findings.json'
  | 'review.md'
  /** What `output_file` is to hold when the work is applied, and what it held before. */
  | 'output'
  | 'replaced-output'
  | 'winner';

export const jobFile = (id: string, name: JobFileName): string => join(jobFolder(id), name);

/** Where a follow-up puts the answer of the run before it. Runs count from 0. */
export const earlierAnswerFile = (id: string, run: number): string => join(jobFolder(id), `answer-${run + 1}.md`);

export const keyFile = (idempotencyKey: string): string => stateFolder('keys', idempotencyKey);

function isRecord(value: unknown): value is JobRecord {
  const { status, owner, usage, notes, refused, inbox, earlierRuns } = (value ?? {}) as Partial<JobRecord>;
  return Boolean(status && owner && usage) && [notes, refused, inbox, earlierRuns].every(Array.isArray);
}

export function readRecord(id: string): JobRecord {
  const text = readText(jobFile(id, 'record.json'));
  if (text === undefined) throw noSuchJob(id);
  const record = jsonOrUndefined(text) as { version?: number } | undefined;
  if ((record?.version ?? 0) > FORMAT_VERSION) {
    throw new CrewError('refused', `${id} was stored by a newer crewmesh.`, 'Update this one.');
  }
  if (isRecord(record)) return record;
  throw new CrewError(
    'machine',
    `The record of ${id} is damaged.`,
    `Its log and answer are still in ${jobFolder(id)}.`,
  );
}

/** For going over many jobs, where one that is damaged or gone must not stop the rest. */
export function readRecordIfSound(id: string): JobRecord | undefined {
  return orNothing(() => readRecord(id));
}

/** Absent until a review has checked its findings for the first time. */
export const readFindings = (id: string): ReviewResult | undefined =>
  jsonOrUndefined(readText(jobFile(id, 'findings.json')) ?? '') as ReviewResult | undefined;

export const writeRecord = (record: JobRecord): void =>
  writeAtomic(jobFile(record.id, 'record.json'), JSON.stringify(record));

/** Held by whoever changes a job that has no live owner. */
export const withJobLock = <T>(id: string, work: () => Promise<T>, signal?: AbortSignal): Promise<T> =>
  withLock(`${jobFolder(id)}.lock`, work, { signal });

/** Each entry starts its own line, so one cut short by a crash does not spoil the next. */
export const appendLog = (id: string, entry: LogEntry): void =>
  appendFileSync(jobFile(id, 'log.jsonl'), `\n${JSON.stringify({ at: Date.now(), ...entry })}`, { mode: 0o600 });

export const readLog = (id: string): LoggedEntry[] =>
  (readText(jobFile(id, 'log.jsonl')) ?? '')
    .split('\n')
    .flatMap((line) => (jsonOrUndefined(line) as LoggedEntry) ?? []);
