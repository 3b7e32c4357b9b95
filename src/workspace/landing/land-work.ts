import { withLock } from '../../system/lock.ts';
import { type Showing, type Version, versionOf } from '../copy/version.ts';
import type { SnapshotStore } from '../snapshots/store.ts';
import { merge, type Patch } from '../snapshots/trees.ts';
import { fromFolder, type Work } from '../work.ts';
import { landPatch, withSnapshot } from './landing.ts';

/** A project that never stands still, as under a watcher that writes, must not hold a job up for ever. */
const MAX_RECHECKS = 3;

/** How often files may be saved between a snapshot and the landing on it. */
const MAX_SURPRISES = 5;

const KEPT_MOVING = 'The project kept changing while the work was being checked against it.';

/** Verifies the work as merged with the project, in throw-away copies of that. */
export type Recheck = (merged: Version) => Promise<boolean>;

type Unlanded = { status: 'conflict'; paths: string[] } | { status: 'held'; reason: string };

export type Landing = { status: 'landed' | 'recheck_failed' } | Unlanded;

/** The project as it was found, and the step from there to the merged work. */
interface Merged {
  base: Version;
  patch: Patch;
}

type Outcome = ({ status: 'landed' } & Merged) | ({ status: 'recheck_failed' } & Merged) | Unlanded;

interface Request {
  work: Work;
  /** Merged onto the project in this order. */
  patches: Patch[];
  showing?: Showing;
  /** The job's work once `patch` is in the project. */
  record(patch: Patch): Work | Promise<Work>;
  /** Called if the result would differ from the last patch's `after`, which has been verified. */
  recheck?: Recheck;
  reasonToHold?(): Promise<string | undefined>;
  signal?: AbortSignal;
}

/** Merges patches with the project as it is now and writes the result, all or nothing. */
export async function landWork(store: SnapshotStore, request: Request): Promise<Outcome> {
  const { work, patches, showing, recheck, signal } = request;
  const conflict = (paths: string[]): Outcome => ({
    status: 'conflict',
    paths: [...new Set(paths)].map((path) => fromFolder(work, path)),
  });
  let verified = patches.at(-1)?.after;
  let blocked: { tree: string; paths: string[] } | undefined;

  const attempt = (): Promise<Outcome | ({ status: 'unverified' } & Merged) | undefined> =>
    withSnapshot(
      store,
      async (now) => {
        const reason = await request.reasonToHold?.();
        if (reason) return { status: 'held', reason };
        const base = await versionOf(store, now, work.folder, showing, patches);
        // Nothing was saved meanwhile, so what is in the way is no part of any snapshot.
        if (base.tree === blocked?.tree) return conflict(blocked.paths);
        const merged = await merge(store, base.tree, patches);
        signal?.throwIfAborted();
        if ('conflicts' in merged) return conflict(merged.conflicts);
        const patch = { before: base.tree, after: merged.tree };
        if (recheck && merged.tree !== verified) return { status: 'unverified', base, patch };
        const paths = await landPatch(store, { ...patch, done: await request.record(patch), notDone: work });
        if (paths.length === 0) return { status: 'landed', base, patch };
        blocked = { tree: base.tree, paths };
        return undefined;
      },
      signal,
    );

  for (let rechecks = 0, surprises = 0; surprises < MAX_SURPRISES; ) {
    const outcome = await attempt();
    if (!outcome) surprises++;
    else if (outcome.status !== 'unverified') return outcome;
    else if (rechecks++ === MAX_RECHECKS) break;
    else if (await recheck?.({ ...outcome.base, tree: outcome.patch.after })) verified = outcome.patch.after;
    else return { ...outcome, status: 'recheck_failed' };
  }
  return { status: 'held', reason: KEPT_MOVING };
}

/** Taking turns, each job is verified once more. Otherwise every landing would send all the others round again. */
export const inTurn = <T>(store: SnapshotStore, land: () => Promise<T>, signal?: AbortSignal): Promise<T> =>
  withLock(store.path('recheck.lock'), land, { signal });
