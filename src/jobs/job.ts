import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { redact } from '../sandbox/redact.ts';
import { CrewError, messageOf, toCrewError } from '../system/errors.ts';
import { makePrivateFolder, readText, writeAtomic } from '../system/files.ts';
import { ownFolder } from '../system/owner.ts';
import type { Caller } from './caller.ts';
import { Ending, isFinished, type JobRecord, type Run } from './state.ts';
import { catalogue } from './store/catalogue.ts';
import {
  appendLog,
  earlierAnswerFile,
  jobFile,
  jobFolder,
  type LogEntry,
  readRecordIfSound,
  writeRecord,
} from './store/files.ts';

const PROGRESS_SAVE_MS = 200;

const live = new Map<string, Job>();

/** A job that this process runs. One that could not be stored stays here after its end. */
export const liveJob = (id: string): Job | undefined => live.get(id);

export const liveJobCount = (): number => live.size;

export const unfinishedJobs = (): Job[] => [...live.values()].filter(({ record }) => !isFinished(record));

export const knownRecord = (id: string): JobRecord | undefined => live.get(id)?.record ?? readRecordIfSound(id);

/** The answer of the run that `record` describes, even if a follow-up has begun since. */
export function answerOf(record: JobRecord): string {
  const job = live.get(record.id);
  if (job?.record === record) return job.answer;
  return (
    readText(earlierAnswerFile(record.id, record.earlierRuns.length)) ?? readText(jobFile(record.id, 'answer.md')) ?? ''
  );
}

/** One run of a job in this process: its record, its place in the tree, and the way to stop it. */
export class Job {
  readonly record: JobRecord;
  /** Who asked for this run. */
  readonly caller: Caller;
  readonly parent?: Job;
  readonly children = new Set<Job>();
  readonly finished: Promise<void>;
  /** The answer, or until there is one, all that the agent has said. */
  answer = '';
  /** Hands a message to the agent. False once it is too late for this run. */
  receive: (text: string, from: string) => boolean = () => false;

  readonly #stopper = new AbortController();
  readonly #watchers = new Set<() => void>();
  #saveTimer?: NodeJS.Timeout;
  #isStored = true;

  constructor(record: JobRecord, caller: Caller, parent = caller.member?.job) {
    this.record = record;
    this.caller = caller;
    this.parent = parent;
    parent?.children.add(this);
    live.set(record.id, this);
    this.finished = new Promise((resolve) => this.watch(() => isFinished(record) && resolve()));
    this.store(() => {
      makePrivateFolder(jobFolder(record.id));
      // Written before the record, so that no stored job is ever active without a trace of its owner.
      writeFileSync(this.#ownerNote(), '');
      writeRecord(record);
      catalogue(record);
    });
  }

  get signal(): AbortSignal {
    return this.#stopper.signal;
  }

  #ownerNote(): string {
    return join(ownFolder('jobs'), this.record.id);
  }

  /** A full disk must not cost the answer, so a failed write is only noted. */
  store(write: () => void): void {
    try {
      write();
    } catch (error) {
      if (this.#isStored) this.record.notes.push(`This job could not be stored in full: ${messageOf(error)}.`);
      this.#isStored = false;
    }
  }

  log(entry: LogEntry): void {
    this.store(() => appendLog(this.record.id, entry));
  }

  /** Calls `watcher` after each save. Gives the way to stop. */
  watch(watcher: () => void): () => void {
    this.#watchers.add(watcher);
    return () => this.#watchers.delete(watcher);
  }

  save(changes: Partial<JobRecord> = {}): void {
    // Once it has ended, the record may belong to a follow-up.
    if (isFinished(this.record)) return;
    Object.assign(this.record, changes);
    clearTimeout(this.#saveTimer);
    this.#saveTimer = undefined;
    this.store(() => writeRecord(this.record));
    for (const watcher of [...this.#watchers]) watcher();
  }

  /** For what changes often and may be lost in a crash: saved a moment later, together. */
  progress(changes: Partial<JobRecord>): void {
    if (isFinished(this.record)) return;
    Object.assign(this.record, changes);
    this.#saveTimer ??= setTimeout(() => this.save(), PROGRESS_SAVE_MS);
  }

  note(text: string): void {
    if (this.record.notes.includes(text)) return;
    this.log({ type: 'note', text });
    this.progress({ notes: [...this.record.notes, text] });
  }

  /** Stops it and everything under it, and resolves once their processes have ended. */
  stop(reason: Error): Promise<void> {
    this.#stopper.abort(reason);
    void this.stopChildren();
    return this.finished;
  }

  async stopChildren(): Promise<void> {
    if (this.children.size === 0) return;
    const reason: unknown = this.signal.reason;
    const status = reason instanceof Ending && reason.status === 'interrupted' ? 'interrupted' : 'killed';
    const ending = new Ending(status, `Its parent ${this.record.id} ended. message_job takes it up again.`);
    await Promise.all([...this.children].map((child) => child.stop(ending)));
  }

  /** Runs `work`, whose return is `done` and whose throw is a failure. */
  run(work: () => Promise<void>): void {
    work().then(
      () => this.#finish({ status: 'done' }),
      (error: unknown) => this.#finish(failureOf(this.signal.aborted ? this.signal.reason : error)),
    );
  }

  #finish(outcome: Pick<Run, 'status' | 'failure'>): void {
    const { record } = this;
    this.store(() => writeAtomic(jobFile(record.id, 'answer.md'), this.answer));
    this.log({ type: 'ended', status: outcome.status, text: outcome.failure });
    this.parent?.children.delete(this);
    this.save({ ...outcome, endedAt: Date.now(), activity: undefined, question: undefined });
    this.store(() => catalogue(record));
    if (!this.#isStored) return;
    live.delete(record.id);
    this.store(() => rmSync(this.#ownerNote(), { force: true }));
  }
}

function failureOf(error: unknown): Pick<Run, 'status' | 'failure'> {
  if (error instanceof Ending) return { status: error.status, failure: error.message };
  const status = error instanceof CrewError && error.code === 'max_steps' ? 'max_steps' : 'error';
  return { status, failure: redact(toCrewError(error).message) };
}
