import { lstatSync } from 'node:fs';
import { join } from 'node:path';
import { readIfSmall } from '../sandbox/key-files.ts';
import { countStandIns } from '../sandbox/stand-ins.ts';
import { ifPresent } from '../system/files.ts';
import { pacer } from '../system/pacer.ts';
import { someOf } from '../system/text.ts';
import type { Site } from './copy/site.ts';
import type { Version } from './copy/version.ts';
import type { Landing, Recheck } from './landing/land-work.ts';
import { isGenerated } from './snapshots/ignore-rules.ts';
import type { SnapshotStore } from './snapshots/store.ts';
import {
  type Activity,
  type Change,
  type Changeset,
  changesOf,
  fromFolder,
  fromRoot,
  type Ledger,
  saveLedger,
  type Work,
  withLastChangeset,
} from './work.ts';

/** A bundler can carry a masked key into a file far larger than its source. */
const MOST_SEARCHED_BYTES = 50_000_000;

/** Unlanded edits that clashed with the project, and so are missing from a follow-up's copy. */
export interface Clash {
  paths: string[];
  patch: string;
}

/** Where one run of a job works, and what it has changed there. Paths are relative to the working directory. */
export interface Workspace {
  /** Its `folder` is the same on every run of one job. Any number of agents may work there, one after another. */
  readonly site: Site;
  work(): Work;
  /** After a turn, or a kill: all that this run changed, or carries unlanded. */
  measure(): Promise<Change[]>;
  /** What the lead should know that the measured changes do not show. */
  caveats(): string[];
  /** What the agent has to be told before its first turn. */
  clash?(): Promise<Clash | undefined>;
  /** The agent has had its turn at the clash, so the old edits no longer wait to land. */
  settleClash?(): Promise<void>;
  /** Why the measured work should wait for `apply`, however well it has passed. */
  reasonToHold?(): string | undefined;
  /** What the agent should know of why its earlier work was held. */
  reminder?(): string | undefined;
  /** The measured files into which the agent wrote the path of its moved copy. */
  filesNamingCopy?(): Promise<string[]>;
  /** Those of the measured changes that add what the sandbox showed in place of a hidden file or a key. */
  filesWithStandIns(changes: Change[]): Promise<string[]>;
  /** Makes these measured files what they were before the job, in its copy too. Gives the changes that are left. */
  putBack?(paths: string[]): Promise<Change[]>;
  /** What the user would have if the measured work landed, to make throw-away copies of. */
  result(): Promise<Version>;
  /** Runs verify on the measured work. Nothing else that the job left helps it, and nothing that it leaves is a change. */
  verifying<T>(verify: (site: Site) => Promise<T>): Promise<T>;
  /**
   * Lands what was last measured. If the project has moved, `recheck` runs first; after `recheck_failed` the copy holds
   * the merged work, and the agent can go on there. Once the job's signal is aborted, it throws and writes nothing.
   */
  land(recheck?: Recheck): Promise<Landing>;
  /** Work that has not landed waits for `apply`. Whatever runs in a copy must have ended: it goes to the next job. */
  close(): Promise<void>;
}

/** What a run in place and a run in a copy share: the ledger, and measuring. */
export abstract class OpenWorkspace {
  abstract readonly site: Site;
  protected readonly store: SnapshotStore;
  protected readonly signal?: AbortSignal;
  /** The project as the run found it. */
  protected base: Version;
  protected ledger: Required<Ledger>;
  protected changeset: Changeset;
  /** The ignored paths that were there when it was last measured. */
  protected ignored: string[] = [];
  protected turnBegan = Date.now();
  /** Those of them that changed during the agent's turns. */
  private written = new Set<string>();

  /** `changeset` is added to `work`. The caller holds the store's lock, so its trees cannot be collected meanwhile. */
  constructor(base: Version, work: Work, changeset: Changeset, session: Activity, signal?: AbortSignal) {
    this.store = base.store;
    this.signal = signal;
    this.base = base;
    this.changeset = changeset;
    this.ledger = { work: { ...work, runs: [...work.runs, changeset] }, session };
    saveLedger(this.store, this.ledger);
  }

  work(): Work {
    return this.ledger.work;
  }

  /** Looks at the folder, saves the changeset, and gives the ignored paths that are there. */
  protected abstract look(): Promise<string[]>;

  /** Whether an ignored path was written during the turn. */
  protected abstract wasWritten(path: string): boolean;

  protected isRecent(file: string): boolean {
    return (ifPresent(() => lstatSync(file).ctimeMs) ?? 0) > this.turnBegan + 1;
  }

  async measure(): Promise<Change[]> {
    if (this.ledger.session.measurable) {
      const isWritten = (path: string): boolean => this.written.has(path) || this.wasWritten(path);
      this.ignored = await this.look();
      this.written = new Set(this.ignored.filter((path) => !isGenerated(path) && isWritten(path)));
    }
    return changesOf(this.store, this.work(), this.changeset);
  }

  caveats(): string[] {
    const work = this.work();
    const paths = someOf([...this.written].map((path) => fromFolder(work, path)));
    const fate = work.isolated ? 'do not land' : 'undo does not restore';
    return paths ? [`Files that git ignores changed, which ${fate}: ${paths}.`] : [];
  }

  async filesWithStandIns(changes: Change[]): Promise<string[]> {
    const found: string[] = [];
    const pace = pacer();
    for (const { path } of changes) {
      await pace();
      const count = countStandIns(readIfSmall(join(this.site.realFolder, path), MOST_SEARCHED_BYTES));
      if (count === 0) continue;
      const blob = `${this.changeset.before}:${fromRoot(this.work(), path)}`;
      const before = await this.store.git(['cat-file', 'blob', blob]).catch(() => '');
      if (count > countStandIns(String(before))) found.push(path);
    }
    return found;
  }

  async result(): Promise<Version> {
    return { ...this.base, tree: this.changeset.after };
  }

  protected save(changeset: Changeset, session: Partial<Activity> = {}): void {
    const ledger = {
      work: withLastChangeset(this.ledger.work, changeset),
      session: { ...this.ledger.session, ...session },
    };
    saveLedger(this.store, ledger);
    this.changeset = changeset;
    this.ledger = ledger;
  }

  protected end(): void {
    saveLedger(this.store, { work: this.ledger.work });
  }
}
