import { relative } from 'node:path';
import { ownerId } from '../system/owner.ts';
import { joinCompany } from './company.ts';
import { InPlace } from './in-place.ts';
import { Isolated } from './isolated.ts';
import { withSnapshot } from './landing.ts';
import type { Workspace } from './open-run.ts';
import { withSlashes } from './owns.ts';
import { coveredBy } from './scan.ts';
import { Shadow } from './shadow.ts';
import { projectRoot, type Snapshot } from './snapshot.ts';
import { splitMerge } from './trees.ts';
import { hasWrites, type Run, readLedger, type Work } from './work.ts';

export type { Clash, Workspace } from './open-run.ts';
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
async function carryOver(shadow: Shadow, now: Snapshot, earlier: Run[]): Promise<{ runs: Run[]; run: Run }> {
  const runs = earlier.filter(({ state }) => state !== 'kept');
  let after = now.tree;
  for (const kept of earlier.filter(({ state }) => state === 'kept')) {
    const { tree, clashing } = await splitMerge(shadow, after, kept);
    after = tree;
    if (clashing) runs.push({ ...clashing, state: 'kept' });
  }
  return { runs, run: { before: now.tree, after, state: 'kept' } };
}

async function openIn(root: string, opening: Opening): Promise<Workspace> {
  const { jobId, folder, isolated, copyIgnored, ancestors, earlier } = opening;
  const shadow = new Shadow(root);
  const workspace = await withSnapshot(shadow, async (now) => {
    if (!earlier && root !== folder && coveredBy(now.ignored)(withSlashes(relative(root, folder)))) return undefined;
    const runs = (earlier && readLedger(shadow, jobId)?.work.runs.filter(hasWrites)) ?? [];
    const session = { owner: ownerId(), ignored: now.ignored, measurable: !isolated };
    const work = { jobId, root, folder, isolated, ancestors, runs };
    if (isolated) {
      const carried = await carryOver(shadow, now, runs);
      return new Isolated(shadow, { ...work, runs: carried.runs }, carried.run, session);
    }
    const inPlace = new InPlace(shadow, work, { before: now.tree, after: now.tree, state: 'landed' }, session);
    shadow.keepIndex(now.index, inPlace.index);
    joinCompany(shadow, work);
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
