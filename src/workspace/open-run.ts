import { presentTree } from './measure.ts';
import type { Shadow } from './shadow.ts';
import { type Change, changesOf, type Run, type Session, saveLedger, type Work, withLastRun } from './work.ts';

export type Landing = { status: 'landed' } | { status: 'conflict'; paths: string[] } | { status: 'recheck_failed' };

/** Where one run of a job works, and what it has changed there. */
export interface Workspace {
  /** The same path on every run of one job. */
  readonly folder: string;
  work(): Work;
  /** Rewrites the project's path in a prompt. */
  toCopy(text: string): string;
  /** Rewrites the copy's path in an answer. */
  toProject(text: string): string;
  /** After a turn, or a kill: all that this run changed, or carries unlanded. */
  measure(): Promise<Change[]>;
  /** After verify: what appeared since `measure` will neither land nor count as a change. */
  dropLeftovers(): Promise<void>;
  /**
   * Lands what was last measured. If the project has moved, the copy becomes the merged tree and `recheck` runs first;
   * after `recheck_failed` the agent can go on there. Once `signal` is aborted, it throws and writes nothing.
   */
  land(recheck?: () => Promise<boolean>, signal?: AbortSignal): Promise<Landing>;
  /** Quick. Whatever runs in a copy must have ended, because the copy goes to the next job. */
  close(): Promise<void>;
}

/** What a run in place and a run in a copy share: the ledger, and measuring. */
export class OpenRun {
  protected readonly shadow: Shadow;
  protected ledger: { work: Work; session: Session };
  protected run: Run;
  private measured?: { run: Run; changes: Change[] };

  /** `run` is added to `work`. The caller holds the shadow's lock, so the run's trees cannot be collected meanwhile. */
  constructor(shadow: Shadow, work: Work, run: Run, session: Session) {
    this.shadow = shadow;
    this.run = run;
    this.ledger = { work: { ...work, runs: [...work.runs, run] }, session };
    saveLedger(shadow, this.ledger);
  }

  work(): Work {
    return this.ledger.work;
  }

  async measure(): Promise<Change[]> {
    if (this.ledger.session.measurable) {
      const after = (await presentTree(this.shadow, this.ledger)) ?? this.run.before;
      if (after !== this.run.after) this.save({ ...this.run, after });
    }
    const { run } = this;
    if (this.measured?.run !== run) this.measured = { run, changes: await changesOf(this.shadow, this.work(), run) };
    return this.measured.changes;
  }

  protected save(run: Run, session: Partial<Session> = {}): void {
    this.run = run;
    this.ledger = { work: withLastRun(this.ledger.work, run), session: { ...this.ledger.session, ...session } };
    saveLedger(this.shadow, this.ledger);
  }

  protected end(): void {
    saveLedger(this.shadow, { work: this.ledger.work });
  }
}
