import { ownerId } from '../system/owner.ts';
import { Copy } from './copy/copy.ts';
import { packagesOf } from './copy/packages.ts';
import type { Site } from './copy/site.ts';
import { copyAhead } from './copy/throw-away.ts';
import { type Version, versionOf } from './copy/version.ts';
import { InCopy } from './in-copy.ts';
import { InPlace } from './in-place.ts';
import { withSnapshot } from './landing/landing.ts';
import { registerWriter } from './other-writers.ts';
import type { Snapshot } from './snapshots/snapshot.ts';
import { SnapshotStore } from './snapshots/store.ts';
import { splitMerge } from './snapshots/trees.ts';
import { settledWork } from './stored-work.ts';
import { inProject, projectVersion, type VersionOptions } from './versions.ts';
import { type Changeset, copyNameOf, hasWrites, type Work } from './work.ts';
import type { Workspace } from './workspace.ts';

/** A copy that was made before its job came, so that an agent's CLI can be started in it meanwhile. */
export interface SpareCopy {
  readonly copy: Copy;
  /** A second one, for verify. */
  readonly forVerify?: Copy;
  readonly root: string;
  readonly site: Site;
  /** The CLI is still good for the job that takes the copy if this and `site.copy` are then as they were. */
  revision(): number;
  /** Makes it show the project as it is now. */
  catchUp(): Promise<void>;
  /** For one that no job took. Nothing may be running in it. */
  release(): void;
}

interface Opening extends VersionOptions {
  jobId: string;
  /** The working directory, absolute and real. */
  folder: string;
  isolated: boolean;
  ancestors?: string[];
  /** For a follow-up: what the job's earlier runs wrote. */
  earlier?: Work;
  /** For a new job in a copy: one that was prepared for the same folder. The workspace takes it over. */
  spare?: SpareCopy;
  /** Makes verify's copy while the agent works. */
  willVerify?: boolean;
}

export async function prepareCopy(
  folder: string,
  options: VersionOptions & Pick<Opening, 'willVerify'>,
): Promise<SpareCopy> {
  const version = await projectVersion(folder, options);
  const copy = new Copy(version.store);
  await copy.show(version, 'agent').catch(async (error: unknown) => {
    await copy.discard();
    throw error;
  });
  const forVerify = options.willVerify ? await copyAhead(version) : undefined;
  return {
    copy,
    forVerify,
    root: version.store.root,
    get site() {
      return copy.site(folder);
    },
    revision: () => copy.revision,
    async catchUp() {
      const now = await projectVersion(folder, options);
      await copy.show(now, 'agent');
      await forVerify?.show(now, 'command');
    },
    release() {
      copy.release();
      forVerify?.release();
    },
  };
}

/** Unlanded work moves onto the project as it is now. The files of it that clash stay behind, as changesets of their own. */
async function carryOver(
  { store, tree: now }: Version,
  earlier: Changeset[],
): Promise<{ runs: Changeset[]; changeset: Changeset }> {
  const runs = earlier.filter(({ state }) => state !== 'kept');
  let after = now;
  for (const waiting of earlier.filter(({ state }) => state === 'kept')) {
    const { tree, clashing } = await splitMerge(store, after, waiting);
    after = tree;
    if (clashing) runs.push({ ...clashing, state: 'kept' });
  }
  return { runs, changeset: { before: now, after, state: 'kept' } };
}

async function begin(store: SnapshotStore, now: Snapshot, opening: Opening): Promise<InCopy | InPlace> {
  const { jobId, folder, isolated, ancestors, earlier, spare, showing, signal } = opening;
  const settled = earlier && (await settledWork(store, earlier));
  const runs = settled?.runs.filter(hasWrites) ?? [];
  const session = { owner: ownerId(), ignored: now.ignored, measurable: !isolated };
  const work = { jobId, root: store.root, folder, isolated, ancestors, runs };
  if (!isolated) {
    const base = await versionOf(store, now, folder, { ...showing, owns: undefined });
    const inPlace = new InPlace(base, work, { before: now.tree, after: now.tree, state: 'landed' }, session, signal);
    store.keepIndex(now.index, inPlace.index);
    registerWriter(store, work);
    return inPlace;
  }
  const waiting = runs.filter(({ state }) => state === 'kept');
  const packages = packagesOf(store, opening.packagesFrom, earlier && jobId);
  const base = { ...(await versionOf(store, now, folder, showing, waiting)), packages };
  const carried = await carryOver(base, runs);
  // A CLI finds an earlier conversation by its folder, so a moved copy keeps its name.
  const copy = earlier ? copyNameOf(earlier) : spare?.root === store.root ? spare.copy.name : undefined;
  return new InCopy(
    base,
    { ...work, copy, runs: carried.runs, discarded: settled?.discarded, dropped: settled?.dropped },
    carried.changeset,
    { ...session, large: now.large, owns: showing.owns },
    signal,
  );
}

/** Begins a run of a writing job, in the project or in a private copy of it. */
export async function openWorkspace(opening: Opening): Promise<Workspace> {
  const { folder, earlier, spare, willVerify, signal } = opening;
  const known = earlier && new SnapshotStore(earlier.root);
  const workspace = await (known
    ? withSnapshot(known, (now) => begin(known, now, opening), signal)
    : inProject(folder, (store, now) => begin(store, now, opening), signal));
  const isTaken = spare !== undefined && workspace.work().copy === spare.copy.name;
  if (workspace instanceof InCopy) await workspace.fill({ spare: isTaken ? spare : undefined, willVerify });
  return workspace;
}
