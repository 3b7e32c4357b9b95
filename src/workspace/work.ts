import { join, relative } from 'node:path';
import { listFolder, makePrivateFolder, writeAtomic } from '../system/files.ts';
import { isOwnerAlive } from '../system/owner.ts';
import { withSlashes } from './owns.ts';
import type { Shadow } from './shadow.ts';
import { entriesOf, lineCounts, type Patch } from './trees.ts';

export interface Change {
  /** Relative to the working directory. */
  path: string;
  kind: 'added' | 'modified' | 'deleted';
  /** Lines. Absent for a binary file. */
  added?: number;
  removed?: number;
}

/** What one run of a job wrote, and whether the project has it. */
export interface Run extends Patch {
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
  runs: Run[];
}

/** The last run, while it lasts. */
export interface Session {
  owner: string;
  /** What the project ignored when the run began. */
  ignored: string[];
  /** False while the folder is no picture of the job's work, as while a copy is filled or verify runs. */
  measurable: boolean;
}

/** Saved with the snapshots as each step happens, so it is never behind the project, as a job's record can be. */
export interface Ledger {
  work: Work;
  session?: Session;
}

export const readLedger = (shadow: Shadow, jobId: string): Ledger | undefined => shadow.read('jobs', `${jobId}.json`);

export const ledgersOf = (shadow: Shadow): Ledger[] =>
  listFolder(shadow.path('jobs')).flatMap(
    (name) => (name.endsWith('.json') && shadow.read<Ledger>('jobs', name)) || [],
  );

export function saveLedger(shadow: Shadow, ledger: Ledger): void {
  writeAtomic(join(makePrivateFolder(shadow.path('jobs')), `${ledger.work.jobId}.json`), JSON.stringify(ledger));
}

export const isRunning = (ledger?: Ledger): boolean =>
  ledger?.session !== undefined && isOwnerAlive(ledger.session.owner);

export const hasWrites = (run: Run): boolean => run.before !== run.after;

export const withLastRun = (work: Work, run: Run): Work => ({ ...work, runs: work.runs.with(-1, run) });

/** A path of a snapshot, as seen from the working directory. */
export const fromFolder = (work: Work, path: string): string =>
  withSlashes(relative(work.folder, join(work.root, path)));

export async function changesOf(shadow: Shadow, work: Work, patch: Patch): Promise<Change[]> {
  const [entries, counts] = await Promise.all([entriesOf(shadow, patch), lineCounts(shadow, patch)]);
  return entries.map(({ path, before, after }) => ({
    path: fromFolder(work, path),
    kind: before && after ? 'modified' : before ? 'deleted' : 'added',
    ...counts.get(path),
  }));
}
