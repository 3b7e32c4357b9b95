import { readText } from '../system/files.ts';
import type { Caller } from './caller.ts';
import type { Owner } from './owners/owner.ts';
import type { JobRecord } from './record.ts';
import { Run } from './run/run.ts';
import type { Tree } from './run/tree.ts';
import { isFinished } from './state.ts';
import { earlierAnswerFile, jobFile, readRecord, readRecordIfSound } from './store/files.ts';

/** A job through all its runs, whichever process runs them. A process has one of these for each id. */
export class Job {
  readonly id: string;
  readonly owner: Owner;
  /** The jobs under it that run in this process. */
  readonly children = new Set<Job>();
  /** Known once it has run in this process. */
  parent?: Job;
  /** On the top job of a tree, while any of the tree runs here. */
  tree?: Tree;
  /** Its run in this process. One that has ended stays only if the disk would not take it. */
  #run?: Run;

  constructor(id: string, owner: Owner) {
    this.id = id;
    this.owner = owner;
  }

  /** The run that is under way in this process. */
  get run(): Run | undefined {
    return this.#run && !isFinished(this.#run.record) ? this.#run : undefined;
  }

  /** Throws if there is no such job. */
  get record(): JobRecord {
    return this.#run?.record ?? readRecord(this.id);
  }

  get recordIfSound(): JobRecord | undefined {
    return this.#run?.record ?? readRecordIfSound(this.id);
  }

  /** The answer of the run that `record` describes, even if a follow-up has begun since. */
  answerOf({ earlierRuns: { length } }: JobRecord): string {
    if (this.#run?.record.earlierRuns.length === length) return this.#run.answer;
    return readText(earlierAnswerFile(this.id, length)) ?? readText(jobFile(this.id, 'answer.md')) ?? '';
  }

  /** The answers of all its runs up to that one, since a follow-up's may say only what it mended, or nothing. */
  allAnswers(record: JobRecord): string {
    const earlier = record.earlierRuns.map((_, run) => readText(earlierAnswerFile(this.id, run)));
    return [...new Set([...earlier, this.answerOf(record)])].filter(Boolean).join('\n\n');
  }

  /** Stores `record`, which must be `queued`, as a run of this process. */
  begin<Record extends JobRecord>(record: Record, caller: Caller): Run<Record> {
    this.parent = record.parent === undefined ? undefined : this.owner.job(record.parent);
    this.parent?.children.add(this);
    this.owner.hold(this);
    const run = new Run(this, record, caller, (isStored) => {
      this.parent?.children.delete(this);
      if (!isStored) return;
      this.#run = undefined;
      this.owner.release(this);
    });
    this.#run = run;
    return run;
  }

  /** This job and those above it, nearest first. */
  lineage(): Job[] {
    const parentId = this.parent ? undefined : this.recordIfSound?.parent;
    const parent = parentId === undefined ? this.parent : this.owner.job(parentId);
    return [this, ...(parent?.lineage() ?? [])];
  }
}
