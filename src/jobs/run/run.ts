import { setMaxListeners } from 'node:events';
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { mapText } from '../../system/advice.ts';
import { messageOf, toCrewError } from '../../system/errors.ts';
import { makePrivateFolder, writeAtomic } from '../../system/files.ts';
import { ownFolder } from '../../system/owner.ts';
import { redact } from '../../system/secrets.ts';
import type { Caller } from '../caller.ts';
import type { Job } from '../job.ts';
import type { JobRecord, Update } from '../record.ts';
import { Ending, ending, isFinished, type StatusEvent, transition } from '../state.ts';
import { catalogue } from '../store/catalogue.ts';
import { appendLog, jobFile, jobFolder, type LogEntry, writeRecord } from '../store/files.ts';

const PROGRESS_SAVE_MS = 200;

/** What carries a run out: a task's agent, or a batch's scheduler. */
export interface Driver {
  /** Its result, or an Ending that it throws, ends the run. Any other throw is an `error`. */
  work(): Promise<Ending>;
  /** Takes a message. False while the inbox is closed, as when the work is landing. */
  receive(text: string, from: string): boolean;
  /** Tells a batch that one of its tasks has a new run or status. False once it is too late for this run. */
  taskChanged?(id: string): boolean;
}

/** What an error means for the run that it ends. */
export function endingOf(error: unknown): Ending {
  if (error instanceof Ending) return error;
  const { code, advice } = toCrewError(error);
  return ending.failed(code, mapText(advice, redact));
}

/** One run of a job in this process: its record, and the way to stop it. */
export class Run<Record extends JobRecord = JobRecord> {
  readonly job: Job;
  /** Who asked for this run. */
  readonly caller: Caller;
  readonly finished: Promise<void>;
  /** The answer, or until there is one, all that the agent has said. */
  answer = '';

  readonly #stopper = new AbortController();
  readonly #watchers = new Set<() => void>();
  readonly #onEnd: (isStored: boolean) => void;
  #record: Record;
  #driver?: Driver;
  #saveTimer?: NodeJS.Timeout;
  #isStored = true;

  constructor(job: Job, record: Record, caller: Caller, onEnd: (isStored: boolean) => void) {
    this.job = job;
    this.caller = caller;
    this.#record = record;
    this.#onEnd = onEnd;
    // A batch listens once for each of its tasks.
    setMaxListeners(0, this.signal);
    this.finished = new Promise((resolve) => this.watch(() => isFinished(this.#record) && resolve()));
    this.store(() => {
      makePrivateFolder(jobFolder(job.id));
      // Written before the record, so that no stored job is ever active without a trace of its owner.
      writeFileSync(this.#ownerNote(), '');
      writeRecord(record);
      catalogue(record);
    });
  }

  get record(): Record {
    return this.#record;
  }

  get signal(): AbortSignal {
    return this.#stopper.signal;
  }

  drive(driver: Driver): void {
    this.#driver = driver;
    driver.work().then(
      (result) => this.#end(result),
      (error: unknown) => this.#end(endingOf(this.signal.aborted ? this.signal.reason : error)),
    );
  }

  receive(text: string, from: string): boolean {
    return !this.signal.aborted && (this.#driver?.receive(text, from) ?? false);
  }

  taskChanged(id: string): boolean {
    return this.#driver?.taskChanged?.(id) ?? false;
  }

  /** A full disk must not cost the answer, so a failed write is only noted. */
  store(write: () => void): void {
    try {
      write();
    } catch (error) {
      const notes = [...this.#record.notes, `This job could not be stored in full: ${messageOf(error)}.`];
      if (this.#isStored) this.#record = { ...this.#record, notes };
      this.#isStored = false;
    }
  }

  log(entry: LogEntry): void {
    this.store(() => appendLog(this.job.id, entry));
  }

  /** Calls `watcher` after each save. Gives the way to stop. */
  watch(watcher: () => void): () => void {
    this.#watchers.add(watcher);
    return () => this.#watchers.delete(watcher);
  }

  /** For what changes often and may be lost in a crash: saved a moment later, together. */
  progress(update: Update): void {
    // Once it has ended, the stored record may belong to a follow-up.
    if (isFinished(this.#record)) return;
    this.#record = { ...this.#record, ...update };
    this.#saveTimer ??= setTimeout(() => this.save(), PROGRESS_SAVE_MS);
  }

  save(update: Update = {}): void {
    if (!isFinished(this.#record)) this.#write({ ...this.#record, ...update });
  }

  start(activity?: string): void {
    this.#record = transition(this.#record, { type: 'started' });
    this.progress({ activity });
  }

  ask(event: Omit<Extract<StatusEvent, { type: 'asks' }>, 'type'>): void {
    if (!isFinished(this.#record)) this.#write(transition(this.#record, { type: 'asks', ...event }));
  }

  note(text: string): void {
    if (this.#record.notes.includes(text)) return;
    this.log({ type: 'note', text });
    this.progress({ notes: [...this.#record.notes, text] });
  }

  /** Stops it and everything under it, and resolves once their processes have ended. */
  stop(reason: Error): Promise<void> {
    this.#stopper.abort(reason);
    void this.stopChildren();
    return this.finished;
  }

  async stopChildren(): Promise<void> {
    if (this.job.children.size === 0) return;
    const reason = ending.withParent(this.job.id, this.signal.reason);
    await Promise.all([...this.job.children].map(({ run }) => run?.stop(reason)));
  }

  #ownerNote(): string {
    return join(ownFolder('jobs'), this.job.id);
  }

  #write(record: Record, beforeWatchers?: () => void): void {
    this.#record = record;
    clearTimeout(this.#saveTimer);
    this.#saveTimer = undefined;
    this.store(() => writeRecord(record));
    beforeWatchers?.();
    for (const watcher of [...this.#watchers]) watcher();
  }

  #end(result: Ending): void {
    this.store(() => writeAtomic(jobFile(this.job.id, 'answer.md'), this.answer));
    this.log({ type: 'ended', status: result.status, text: result.message || undefined, advice: result.advice });
    this.#write(transition(this.#record, { type: 'ended', ending: result }), () => {
      this.store(() => catalogue(this.#record));
      this.#onEnd(this.#isStored);
      if (this.#isStored) this.store(() => rmSync(this.#ownerNote(), { force: true }));
    });
  }
}
