import { join, relative, resolve } from 'node:path';
import { listFolder, withSlashes } from '../system/files.ts';
import { isOwnerAlive } from '../system/owner.ts';
import { readJson, type SnapshotStore } from './snapshots/store.ts';
import { entriesOf, type Patch } from './snapshots/trees.ts';

// What is stored of a job's work. Users keep these across releases, so the keys and their values do not change.

export interface Change {
  /** Relative to the working directory. */
  path: string;
  kind: 'added' | 'modified' | 'deleted';
  /** Lines. Absent for a binary file. */
  added?: number;
  removed?: number;
}

/** What one run of a job wrote, and whether the project has it. `kept` is work that waits to land. */
export interface Changeset extends Patch {
  state: 'landed' | 'kept' | 'undone';
}

export interface Place {
  /** The top of the project, which is what snapshots and copies hold. */
  root: string;
  /** The working directory, at or under `root`. */
  folder: string;
}

/** All that a job wrote, as plain JSON. */
export interface Work extends Place {
  jobId: string;
  /** Whether the last run was in a private copy. */
  isolated: boolean;
  /** The name of that copy, if it is not the job's id. */
  copy?: string;
  /** Set while the copy may hold work that no changeset has, because measuring it failed. */
  unmeasured?: true;
  /** Until the work lands: the files from which it takes the user's uncommitted work. These paths are from the top. */
  discarded?: string[];
  /** Until the work lands: the files in which its edits clashed, and have not been made again. */
  dropped?: string[];
  /** The jobs that it was started under. */
  ancestors?: string[];
  /** A changeset for each run. */
  runs: Changeset[];
}

/** The last run, until it has been measured for good. */
export interface Activity {
  owner: string;
  /** What the project ignored when the run began. */
  ignored: string[];
  /** Those of them that were left out only for their size. */
  large?: string[];
  owns?: string[];
  /** False while the folder is no picture of the job's work, as while a copy is filled. */
  measurable: boolean;
}

/** Saved with the snapshots as each step happens, so it is never behind the project, as a job's record can be. */
export interface Ledger {
  work: Work;
  session?: Activity;
}

export const readLedger = (store: SnapshotStore, jobId: string): Ledger | undefined =>
  store.read('jobs', `${jobId}.json`);

/** The ledgers in a store's folder. One that is damaged is listed as undefined. */
export const ledgersIn = (store: string): (Ledger | undefined)[] =>
  listFolder(join(store, 'jobs'))
    .filter((name) => name.endsWith('.json'))
    .map((name) => readJson<Ledger>(join(store, 'jobs', name)));

export const hasWrites = ({ before, after }: Patch): boolean => before !== after;

export function saveLedger(store: SnapshotStore, ledger: Ledger): void {
  store.write(join('jobs', `${ledger.work.jobId}.json`), ledger, { flush: ledger.work.runs.some(hasWrites) });
}

export const isRunning = (ledger?: Ledger): boolean =>
  ledger?.session !== undefined && isOwnerAlive(ledger.session.owner);

export const copyNameOf = ({ copy, jobId }: Work): string => copy ?? jobId;

export const withLastChangeset = (work: Work, changeset: Changeset): Work => ({
  ...work,
  runs: work.runs.with(-1, changeset),
});

export const changesetsIn = (work: Work, state: Changeset['state']): Changeset[] =>
  work.runs.filter((changeset) => changeset.state === state && hasWrites(changeset));

/** Work that was undone stops waiting once a later run has written something in its place. */
export const hasUnlandedWork = (work: Work): boolean =>
  work.unmeasured || changesetsIn(work, 'kept').length > 0 || work.runs.findLast(hasWrites)?.state === 'undone';

/** A path of a snapshot, as seen from the working directory. */
export const fromFolder = ({ root, folder }: Place, path: string): string =>
  withSlashes(relative(folder, join(root, path)));

/** A path in the working directory, as a snapshot spells it. */
export const fromRoot = ({ root, folder }: Place, path: string): string =>
  withSlashes(relative(root, resolve(folder, path)));

export async function changesOf(store: SnapshotStore, place: Place, patch: Patch): Promise<Change[]> {
  return (await entriesOf(store, patch)).map(({ path, before, after, lines }) => ({
    path: fromFolder(place, path),
    kind: before && after ? 'modified' : before ? 'deleted' : 'added',
    ...lines,
  }));
}
