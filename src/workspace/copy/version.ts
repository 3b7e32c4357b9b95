import { allowancesSchema } from '../../config/allowances.ts';
import type { Rights } from '../../sandbox/rights.ts';
import { namedByOwns, ownedFiles } from '../owned-ignored.ts';
import { including, type Snapshot } from '../snapshots/snapshot.ts';
import type { SnapshotStore } from '../snapshots/store.ts';
import { type Patch, pathsOf } from '../snapshots/trees.ts';
import type { Packages } from './packages.ts';

/** The rights that decide which ignored paths a copy has. */
export type Showing = Pick<Rights, 'files' | 'directories' | 'ignored' | 'allow' | 'owns' | 'denied'>;

const NOTHING_MORE: Showing = { files: [], directories: [], allow: allowancesSchema.parse({}) };

/** One state of the project: all that is needed to make a copy of it. */
export interface Version {
  store: SnapshotStore;
  /** The working directory, in the project. */
  folder: string;
  /** The files that the copy holds. */
  tree: string;
  /** The project, which gives the copy its times, ignored paths and repos. */
  project: Snapshot;
  /** The project's tree without any ignored file. */
  unignored: string;
  showing: Showing;
  /** The ignored paths that `owns` names. */
  owned: string[];
  /** What jobs have installed, in place of the project's own dependencies. */
  packages: Packages;
  /** What HEAD is, where it is not the user's. */
  commit?: string;
}

/** The project as it is now, with the ignored files that `owns` names or `patches` touch. The caller holds the lock. */
export async function versionOf(
  store: SnapshotStore,
  now: Snapshot,
  folder: string,
  showing: Showing = NOTHING_MORE,
  patches: Patch[] = [],
): Promise<Version> {
  const place = { root: store.root, folder };
  const owned = await namedByOwns(store, place, now.ignored, showing.owns);
  const project = await including(store, now, [
    ...ownedFiles(store.root, place, owned, showing.owns),
    ...(await pathsOf(store, patches)),
  ]);
  return { store, folder, tree: project.tree, project, unignored: now.tree, showing, owned, packages: {} };
}
