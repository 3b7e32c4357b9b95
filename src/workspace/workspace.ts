import { relative } from 'node:path';
import { ownerId } from '../system/owner.ts';
import { InPlace } from './in-place.ts';
import { Isolated } from './isolated.ts';
import { withSnapshot } from './landing.ts';
import type { Workspace } from './open-run.ts';
import { withSlashes } from './owns.ts';
import { coveredBy } from './scan.ts';
import { Shadow } from './shadow.ts';
import { projectRoot, type Snapshot } from './snapshot.ts';
import { merge } from './trees.ts';
import { hasWrites, type Run, readLedger, type Work } from './work.ts';

export type { Workspace } from './open-run.ts';
export type { Change, Work } from './work.ts';

interface Opening {
  jobId: string;
  /** The working directory, absolute and real. */
  folder: string;
  isolated: boolean;
  copyIgnored: string[];
  /** For a follow-up: what the job's earlier runs wrote. */
  earlier?: Work;
}

/** Unlanded work moves onto the project as it is now. Work that clashes with it stays on its old ground. */
async function startOfRun(shadow: Shadow, now: Snapshot, kept: Run | undefined): Promise<Run> {
  const merged = await merge(shadow, now.tree, kept ? [kept] : []);
  if ('tree' in merged) return { before: now.tree, after: merged.tree, state: 'kept' };
  return kept as Run;
}

async function openIn(root: string, opening: Opening): Promise<Workspace> {
  const { jobId, folder, isolated, copyIgnored, earlier } = opening;
  const shadow = new Shadow(root);
  const workspace = await withSnapshot(shadow, async (now) => {
    if (!earlier && root !== folder && coveredBy(now.ignored)(withSlashes(relative(root, folder)))) return undefined;
    const runs = (earlier && readLedger(shadow, jobId)?.work.runs.filter(hasWrites)) ?? [];
    const session = { owner: ownerId(), ignored: now.ignored, measurable: !isolated };
    if (isolated) {
      const kept = runs.find(({ state }) => state === 'kept');
      const work = { jobId, root, folder, isolated, runs: runs.filter((run) => run !== kept) };
      return new Isolated(shadow, work, await startOfRun(shadow, now, kept), session);
    }
    const run: Run = { before: now.tree, after: now.tree, state: 'landed' };
    const inPlace = new InPlace(shadow, { jobId, root, folder, isolated, runs }, run, session);
    shadow.keepIndex(now.index, inPlace.index);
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
