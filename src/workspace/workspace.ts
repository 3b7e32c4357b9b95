import { relative } from 'node:path';
import { ownerId } from '../system/owner.ts';
import { Isolated } from './copy/isolated.ts';
import { InPlace } from './in-place.ts';
import { withSnapshot } from './landing/landing.ts';
import type { Workspace } from './open-workspace.ts';
import { registerWriter } from './other-writers.ts';
import { withSlashes } from './owns.ts';
import { coveredBy } from './snapshots/scan.ts';
import { projectRoot, type Snapshot } from './snapshots/snapshot.ts';
import { SnapshotStore } from './snapshots/store.ts';
import { splitMerge } from './snapshots/trees.ts';
import { type Changeset, hasWrites, readLedger, type Work } from './work.ts';

export type { Clash, Workspace } from './open-workspace.ts';
export type { Change, Work } from './work.ts';

interface Opening {
  jobId: string;
  /** The working directory, absolute and real. */
  folder: string;
  isolated: boolean;
  copyIgnored: string[];
  ancestors?: string[];
  /** For a follow-up: what the job's earlier runs wrote. */
  earlier?: Work;
}

/** Unlanded work moves onto the project as it is now. The files of it that clash stay behind, in runs of their own. */
async function carryOver(
  store: SnapshotStore,
  now: Snapshot,
  earlier: Changeset[],
): Promise<{ runs: Changeset[]; run: Changeset }> {
  const runs = earlier.filter(({ state }) => state !== 'kept');
  let after = now.tree;
  for (const kept of earlier.filter(({ state }) => state === 'kept')) {
    const { tree, clashing } = await splitMerge(store, after, kept);
    after = tree;
    if (clashing) runs.push({ ...clashing, state: 'kept' });
  }
  return { runs, run: { before: now.tree, after, state: 'kept' } };
}

async function openIn(root: string, opening: Opening): Promise<Workspace> {
  const { jobId, folder, isolated, copyIgnored, ancestors, earlier } = opening;
  const store = new SnapshotStore(root);
  const workspace = await withSnapshot(store, async (now) => {
    if (!earlier && root !== folder && coveredBy(now.ignored)(withSlashes(relative(root, folder)))) return undefined;
    const runs = (earlier && readLedger(store, jobId)?.work.runs.filter(hasWrites)) ?? [];
    const session = { owner: ownerId(), ignored: now.ignored, measurable: !isolated };
    const work = { jobId, root, folder, isolated, ancestors, runs };
    if (isolated) {
      const carried = await carryOver(store, now, runs);
      return new Isolated(store, { ...work, runs: carried.runs }, carried.run, session);
    }
    const inPlace = new InPlace(store, work, { before: now.tree, after: now.tree, state: 'landed' }, session);
    store.keepIndex(now.index, inPlace.index);
    registerWriter(store, work);
    return inPlace;
  });
  // A folder that the repo around it ignores is a project of its own.
  if (!workspace) return openIn(folder, opening);
  if (workspace instanceof Isolated) await workspace.fill(copyIgnored);
  return workspace;
}

/** Begins a run of a writing job, in the project or in a private copy of it. */
export const openWorkspace = (opening: Opening): Promise<Workspace> =>
  openIn(opening.earlier?.root ?? projectRoot(opening.folder), opening);
