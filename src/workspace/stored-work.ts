import { existsSync, rmSync } from 'node:fs';
import { advice, tool } from '../system/advice.ts';
import { CrewError } from '../system/errors.ts';
import { someOf } from '../system/text.ts';
import { Copy } from './copy/copy.ts';
import { forgetPackages, packagesOf } from './copy/packages.ts';
import type { Showing } from './copy/version.ts';
import { discardedByGit } from './landing/discarded.ts';
import { inTurn, landWork, type Recheck } from './landing/land-work.ts';
import { withProject } from './landing/landing.ts';
import { checkoutOf, measureChangeset } from './measure.ts';
import { unregisterWriter } from './other-writers.ts';
import { isManifest } from './owns.ts';
import { LAST_SNAPSHOT, type LastSnapshot } from './snapshots/snapshot.ts';
import { SnapshotStore } from './snapshots/store.ts';
import { merge, type Patch, reversed } from './snapshots/trees.ts';
import {
  type Change,
  type Changeset,
  changesetsIn,
  changesOf,
  copyNameOf,
  hasUnlandedWork,
  hasWrites,
  type Ledger,
  readLedger,
  saveLedger,
  type Work,
  withLastChangeset,
} from './work.ts';

// A job's work, for any process to show, land or take back.

interface Moved {
  work: Work;
  changes: Change[];
}

export const needsInstall = (changes: Change[]): string[] => changes.map(({ path }) => path).filter(isManifest);

/** What waits to land. Work that was undone is not brought back along with a later run's. */
function unlanded(work: Work): Changeset[] {
  const waiting = changesetsIn(work, 'kept');
  return waiting.length > 0 ? waiting : changesetsIn(work, 'undone').slice(-1);
}

/** What `diff` shows and `apply` lands: what is waiting if anything is, else all that the job wrote. */
const current = (work: Work): Changeset[] => (hasUnlandedWork(work) ? unlanded(work) : changesetsIn(work, 'landed'));

/** Where a power cut has damaged the ledger, the job's record is the next best thing. */
const ledgerOf = (store: SnapshotStore, recorded: Work): Ledger | undefined =>
  readLedger(store, recorded.jobId) ??
  (existsSync(store.path('jobs', `${recorded.jobId}.json`)) ? { work: recorded } : undefined);

function requireLedger(store: SnapshotStore, recorded: Work): Ledger {
  const ledger = ledgerOf(store, recorded);
  if (ledger) return ledger;
  throw new CrewError(
    'machine',
    `The snapshots of ${recorded.jobId} are gone from ${store.path()}.`,
    'Run the task again.',
  );
}

/** The work with what its last run's folder holds now, if that run is still open. The caller holds the lock. */
async function withOpenRun(store: SnapshotStore, { work, session }: Ledger, isPeek: boolean): Promise<Work> {
  const last = work.runs.at(-1);
  const { folder, index } = checkoutOf(store, work);
  if (!last || !session?.measurable || !existsSync(folder) || !existsSync(index)) return work;
  const { changeset } = await measureChangeset(store, { work, session }, last, { isPeek });
  if (isPeek || !work.isolated) return withLastChangeset(work, changeset);
  const repos = store.read<LastSnapshot>(LAST_SNAPSHOT)?.rules.repos ?? [];
  const discarded = await discardedByGit(store, changeset, { tree: folder, repos, since: 0 });
  return { ...withLastChangeset(work, changeset), discarded: [...(work.discarded ?? []), ...discarded] };
}

/** For a job that has ended: closes a run that its process could not. The caller holds the lock. */
export async function settledWork(store: SnapshotStore, recorded: Work): Promise<Work> {
  const ledger = ledgerOf(store, recorded);
  if (!ledger?.session) return ledger?.work ?? { ...recorded, runs: [] };
  const work = await withOpenRun(store, ledger, false);
  saveLedger(store, { work });
  unregisterWriter(store, work.jobId);
  // It is not reused, since a process of a dead owner may still be writing there.
  if (work.isolated) await new Copy(store, copyNameOf(work)).discard();
  else rmSync(checkoutOf(store, work).index, { force: true });
  return work;
}

/** The job's current work as one patch, or as one for each run where they do not add up. */
function patchesOf(store: SnapshotStore, recorded: Work, isPeek: boolean, signal?: AbortSignal): Promise<Patch[]> {
  const read = async (): Promise<Patch[]> => {
    const ledger = requireLedger(store, recorded);
    const changesets = current(isPeek ? await withOpenRun(store, ledger, true) : ledger.work);
    const before = changesets[0]?.before;
    if (!before) return [];
    const whole = await merge(store, before, changesets);
    return 'tree' in whole ? [{ before, after: whole.tree }] : changesets;
  };
  return withProject(store, read, signal);
}

/** The job's current work as it was last measured. */
export const patchOf = async (store: SnapshotStore, work: Work, signal?: AbortSignal): Promise<Patch | undefined> =>
  (await patchesOf(store, work, false, signal)).at(-1);

/** What `diff` shows and `apply` lands, whichever runs wrote it. */
export async function changesOfWork(work: Work, signal?: AbortSignal): Promise<Change[]> {
  const store = new SnapshotStore(work.root);
  const patches = await patchesOf(store, work, true, signal);
  return (await Promise.all(patches.map((patch) => changesOf(store, work, patch)))).flat();
}

/** A patch that `git apply` takes. For a running job it has what the job has written so far. */
export async function diffWork(work: Work, signal?: AbortSignal): Promise<Buffer> {
  const store = new SnapshotStore(work.root);
  // A running job may give its copy back in the middle of this, and by then its ledger has the work.
  const patches = await patchesOf(store, work, true, signal).catch(() => patchesOf(store, work, true, signal));
  const diffs = patches.map(({ before, after }) => store.git(['diff-tree', '-p', '-M', '--binary', before, after]));
  return Buffer.concat(await Promise.all(diffs));
}

export interface MoveOptions {
  /** For work that has passed: called first if the project has moved since. `showing` is the job's rights. */
  check?: { recheck: Recheck; showing: Showing; packagesFrom?: string[] };
  signal?: AbortSignal;
}

/** What takes the place of `changesets` once `patch` has landed them or taken them back. */
async function recordOf(
  store: SnapshotStore,
  changesets: Changeset[],
  patch: Patch,
  state: Changeset['state'],
): Promise<Changeset[]> {
  const same = changesets.map((changeset) => ({ ...changeset, state }));
  if (!hasWrites(patch) || changesets.every((changeset) => changeset.state === state)) return same;
  // Only what really changed, so that undo never takes back what the user had also done.
  if (state === 'landed') return [{ ...patch, state }];
  // All of the work, also the part that the user had already discarded.
  const again = await merge(store, patch.after, changesets);
  return [{ before: patch.after, after: 'tree' in again ? again.tree : patch.before, state }];
}

/** Lands the work of a job that has ended, or takes it back, in one step. */
async function move(recorded: Work, state: 'landed' | 'undone', { check, signal }: MoveOptions): Promise<Moved> {
  const { root, jobId } = recorded;
  const store = new SnapshotStore(root);
  const work = await withProject(store, () => settledWork(store, requireLedger(store, recorded).work), signal);
  const changesets = state === 'landed' ? current(work) : changesetsIn(work, 'landed');
  const others = work.runs.filter((each) => !changesets.includes(each));
  const packages = check && packagesOf(store, check.packagesFrom, jobId);
  let done = work;
  const landing = (): ReturnType<typeof landWork> =>
    landWork(store, {
      work,
      patches: state === 'landed' ? changesets : changesets.toReversed().map(reversed),
      showing: check?.showing,
      record: async (patch) => {
        // Whoever applies the work has accepted what it lacks.
        const accepted = state === 'landed' && { discarded: undefined, dropped: undefined };
        done = { ...work, ...accepted, runs: [...others, ...(await recordOf(store, changesets, patch, state))] };
        return done;
      },
      recheck: check && ((merged) => check.recheck({ ...merged, packages: packages ?? {} })),
      signal,
    });
  const outcome = await (check ? inTurn(store, landing, signal) : landing());
  if (outcome.status === 'landed') return { work: done, changes: await changesOf(store, work, outcome.patch) };
  if (outcome.status === 'held')
    throw new CrewError('conflict', `${outcome.reason} Nothing was written.`, 'Try again once it is quiet.');
  if (outcome.status === 'conflict') {
    const happened = `Later edits clash with ${jobId} in ${someOf(outcome.paths)}, so nothing was written.`;
    throw new CrewError('conflict', happened, advice`${tool('diff_job')} shows its work, to make the change by hand.`);
  }
  throw new CrewError('conflict', `${jobId} fails verify on the project as it is now.`, 'Nothing was written.');
}

/** Lands the work that did not land or was undone. Work that has landed is put back where it has since been discarded. */
export const applyWork = (work: Work, options: MoveOptions = {}): Promise<Moved> => move(work, 'landed', options);

/** Takes back what all of the job's runs wrote, and keeps later edits. */
export const undoWork = (work: Work, signal?: AbortSignal): Promise<Moved> => move(work, 'undone', { signal });

/** Lets `tidyCopies` collect the job's snapshots. */
export async function forgetWork({ root, jobId }: Pick<Work, 'root' | 'jobId'>): Promise<void> {
  const store = new SnapshotStore(root);
  for (const name of [`${jobId}.json`, `${jobId}.index`]) rmSync(store.path('jobs', name), { force: true });
  await forgetPackages(store, jobId);
}

/** After the job's process died: finishes or rolls back its landing, or else keeps what the agent had written. */
export function recoverWork(recorded: Work): Promise<Moved & { landed: boolean }> {
  const store = new SnapshotStore(recorded.root);
  return withProject(store, async () => {
    const work = await settledWork(store, recorded);
    const last = work.runs.at(-1);
    const changes = last ? await changesOf(store, work, last) : [];
    return { work, changes, landed: last?.state === 'landed' && work.isolated };
  });
}
