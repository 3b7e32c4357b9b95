import { lstatSync } from 'node:fs';
import { join } from 'node:path';
import type { Rights } from '../sandbox/rights.ts';
import type { View } from '../sandbox/view.ts';
import { ifPresent } from '../system/files.ts';
import { someOf } from '../system/text.ts';
import { checkoutOf } from './measure.ts';
import { isGenerated } from './snapshots/ignore-rules.ts';
import type { SnapshotStore } from './snapshots/store.ts';
import type { Patch } from './snapshots/trees.ts';
import {
  type Activity,
  type Change,
  type Changeset,
  changesOf,
  fromFolder,
  saveLedger,
  type Work,
  withLastChangeset,
} from './work.ts';

export type Landing = { status: 'landed' } | { status: 'conflict'; paths: string[] } | { status: 'recheck_failed' };

/** Unlanded edits that clashed with the project, and so are missing from a follow-up's copy. */
export interface Clash {
  paths: string[];
  patch: string;
}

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
  /** What the lead should know that the measured changes do not show. */
  caveats(): string[];
  /** What the agent has to be told before its first turn. */
  clash?(): Promise<Clash | undefined>;
  /** The agent has had its turn at the clash, so the old edits no longer wait to land. */
  settleClash?(): void;
  /** The measured files into which the agent wrote its copy's path. */
  filesNamingCopy?(): Promise<string[]>;
  /** The sandbox in which verify runs. */
  view(rights: Rights): View;
  /** Runs verify. What it leaves behind will neither land nor count as a change, even if this process dies. */
  withoutLeftovers<T>(verify: () => Promise<T>): Promise<T>;
  /**
   * Lands what was last measured. If the project has moved, the copy becomes the merged tree and `recheck` runs first;
   * after `recheck_failed` the agent can go on there. Once `signal` is aborted, it throws and writes nothing.
   */
  land(recheck?: () => Promise<boolean>, signal?: AbortSignal): Promise<Landing>;
  /** Quick. Whatever runs in a copy must have ended, because the copy goes to the next job. */
  close(): Promise<void>;
}

/** What a run in place and a run in a copy share: the ledger, and measuring. */
export abstract class OpenWorkspace {
  protected readonly store: SnapshotStore;
  protected ledger: { work: Work; session: Activity };
  protected run: Changeset;
  private measured?: Patch & { changes: Change[] };
  /** Ignored paths that changed during the agent's turns. */
  private unmeasured = new Set<string>();
  protected turnBegan = Date.now();

  /** `run` is added to `work`. The caller holds the store's lock, so the run's trees cannot be collected meanwhile. */
  constructor(store: SnapshotStore, work: Work, run: Changeset, session: Activity) {
    this.store = store;
    this.run = run;
    this.ledger = { work: { ...work, runs: [...work.runs, run] }, session };
    saveLedger(store, this.ledger);
  }

  work(): Work {
    return this.ledger.work;
  }

  /** Looks at the folder, saves the run, and gives the ignored paths that are there. */
  protected abstract look(): Promise<string[]>;

  protected abstract dropLeftovers(): Promise<void>;

  async measure(): Promise<Change[]> {
    if (this.ledger.session.measurable) {
      const { folder } = checkoutOf(this.store, this.work());
      const isTouched = (path: string): boolean =>
        this.unmeasured.has(path) || (ifPresent(() => lstatSync(join(folder, path)).ctimeMs) ?? 0) > this.turnBegan + 1;
      this.unmeasured = new Set((await this.look()).filter((path) => !isGenerated(path) && isTouched(path)));
    }
    const { before, after } = this.run;
    if (this.measured?.before !== before || this.measured.after !== after) {
      this.measured = { before, after, changes: await changesOf(this.store, this.work(), this.run) };
    }
    return this.measured.changes;
  }

  caveats(): string[] {
    const work = this.work();
    const paths = someOf([...this.unmeasured].map((path) => fromFolder(work, path)));
    const fate = work.isolated ? 'do not land' : 'undo does not restore';
    return paths ? [`Files that git ignores changed, which ${fate}: ${paths}.`] : [];
  }

  async withoutLeftovers<T>(verify: () => Promise<T>): Promise<T> {
    this.save(this.run, { measurable: false });
    try {
      return await verify();
    } finally {
      await this.dropLeftovers();
      this.save(this.run, { measurable: true });
      this.turnBegan = Date.now();
    }
  }

  protected save(run: Changeset, session: Partial<Activity> = {}): void {
    this.run = run;
    this.ledger = { work: withLastChangeset(this.ledger.work, run), session: { ...this.ledger.session, ...session } };
    saveLedger(this.store, this.ledger);
  }

  protected end(): void {
    saveLedger(this.store, { work: this.ledger.work });
  }
}
