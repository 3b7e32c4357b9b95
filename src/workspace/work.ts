import { join, relative } from 'node:path';
import { listFolder, makePrivateFolder, writeAtomic } from '../system/files.ts';
import { isOwnerAlive } from '../system/owner.ts';
import { withSlashes } from './owns.ts';
import type { SnapshotStore } from './snapshots/store.ts';
import { entriesOf, lineCounts, type Patch } from './snapshots/trees.ts';

export interface Change {
  /** Relative to the working directory. */
  path: string;
  kind: 'added' | 'modified' | 'deleted';
  /** Lines. Absent for a binary file. */
  added?: number;
  removed?: number;
}

/** What one run of a job wrote, and whether the project has it. */
export interface Changeset extends Patch {
  state: 'landed' | 'kept' | 'undone';
}

/** All that a job wrote, as plain JSON. */
export interface Work {
  jobId: string;
  /** The top of the project, which is what snapshots and copies hold. */
  root: string;
  /** The working directory, at or under `root`. */
  folder: string;
  /** Whether the last run was in a private copy. */
  isolated: boolean;
  /** The jobs that it was started under. */
  ancestors?: string[];
  runs: Changeset[];
}

/** The last run, while it lasts. */
export interface Activity {
  owner: string;
  /** What the project ignored when the run began. */
  ignored: string[];
  /** False while the folder is no picture of the job's work, as while a copy is filled or verify runs. */
  measurable: boolean;
}

/** Saved with the snapshots as each step happens, so it is never behind the project, as a job's record can be. */
export interface Ledger {
  work: Work;
  session?: Activity;
}

export const readLedger = (store: SnapshotStore, jobId: string): Ledger | undefined =>
  store.read('jobs', `${jobId}.json`);

export const ledgersOf = (store: SnapshotStore): Ledger[] =>
  listFolder(store.path('jobs')).flatMap((name) => (name.endsWith('.json') && store.read<Ledger>('jobs', name)) || []);

export function saveLedger(store: SnapshotStore, ledger: Ledger): void {
  writeAtomic(join(makePrivateFolder(store.path('jobs')), `${ledger.work.jobId}.json`), JSON.stringify(ledger));
}

export const isRunning = (ledger?: Ledger): boolean =>
  ledger?.session !== undefined && isOwnerAlive(ledger.session.owner);

export const hasWrites = (run: Changeset): boolean => run.before !== run.after;

export const withLastChangeset = (work: Work, run: Changeset): Work => ({ ...work, runs: work.runs.with(-1, run) });

/** A path of a snapshot, as seen from the working directory. */
export const fromFolder = (work: Work, path: string): string =>
  withSlashes(relative(work.folder, join(work.root, path)));

export async function changesOf(store: SnapshotStore, work: Work, patch: Patch): Promise<Change[]> {
  const [entries, counts] = await Promise.all([entriesOf(store, patch), lineCounts(store, patch)]);
  return entries.map(({ path, before, after }) => ({
    path: fromFolder(work, path),
    kind: before && after ? 'modified' : before ? 'deleted' : 'added',
    ...counts.get(path),
  }));
}
