import { existsSync, rmSync } from 'node:fs';
import { CrewError } from '../system/errors.ts';
import { someOf } from '../system/text.ts';
import { Copy } from './copy/copy.ts';
import { landPatch, withProject, withSnapshot } from './landing/landing.ts';
import { checkoutOf, measureChangeset } from './measure.ts';
import { unregisterWriter } from './other-writers.ts';
import { isManifest } from './owns.ts';
import { SnapshotStore } from './snapshots/store.ts';
import { merge, type Patch } from './snapshots/trees.ts';
import {
  type Change,
  type Changeset,
  changesOf,
  fromFolder,
  hasWrites,
  isRunning,
  type Ledger,
  readLedger,
  saveLedger,
  type Work,
  withLastChangeset,
} from './work.ts';

export { tidyCopies } from './tidy.ts';

interface Moved {
  work: Work;
  changes: Change[];
}

const runsIn = (work: Work, state: Changeset['state']): Changeset[] =>
  work.runs.filter((run) => run.state === state && hasWrites(run));

/** What `apply` lands. Work that was undone is not brought back along with a later run's. */
function unlanded(work: Work): Changeset[] {
  const kept = runsIn(work, 'kept');
  return kept.length > 0 ? kept : runsIn(work, 'undone').slice(-1);
}

/** Work that was undone stops waiting once a later run has written something in its place. */
export const hasUnlandedWork = (work: Work): boolean =>
  runsIn(work, 'kept').length > 0 || work.runs.findLast(hasWrites)?.state === 'undone';

export const needsInstall = (changes: Change[]): string[] => changes.map(({ path }) => path).filter(isManifest);

function ledgerOf(store: SnapshotStore, jobId: string): Ledger {
  const ledger = readLedger(store, jobId);
  if (ledger) return ledger;
  throw new CrewError('machine', `The snapshots of ${jobId} are gone from ${store.path()}.`, 'Run the task again.');
}

/** A patch that `git apply` takes: what is waiting to be applied if anything is, else all that the job wrote. */
export function diffWork({ root, jobId }: Work): Promise<Buffer> {
  const store = new SnapshotStore(root);
  return withProject(store, async () => {
    const { work } = ledgerOf(store, jobId);
    const runs = hasUnlandedWork(work) ? unlanded(work) : runsIn(work, 'landed');
    const before = runs[0]?.before;
    if (!before) return Buffer.alloc(0);
    const whole = await merge(store, before, runs);
    const patches: Patch[] = 'tree' in whole ? [{ before, after: whole.tree }] : runs;
    const diffs = patches.map((patch) => store.git(['diff-tree', '-p', '-M', '--binary', patch.before, patch.after]));
    return Buffer.concat(await Promise.all(diffs));
  });
}

/** Lands the chosen runs, or takes them back, in one step. */
function move({ root }: Work, jobId: string, state: 'landed' | 'undone'): Promise<Moved> {
  const store = new SnapshotStore(root);
  return withSnapshot(store, async (now) => {
    const ledger = ledgerOf(store, jobId);
    if (isRunning(ledger)) throw new CrewError('refused', `${jobId} is still running.`, 'Wait for it, or kill it.');
    const { work } = ledger;
    const conflict = (paths: string[]): CrewError =>
      new CrewError(
        'conflict',
        `Later edits clash with ${jobId} in ${someOf([...new Set(paths)].map((path) => fromFolder(work, path)))}, so nothing was written.`,
        `See its work with \`crewmesh diff ${jobId}\` and make the change by hand.`,
      );
    const runs = state === 'landed' ? unlanded(work) : runsIn(work, 'landed');
    const reversed = runs.toReversed().map(({ before, after }) => ({ before: after, after: before }));
    const merged = await merge(store, now.tree, state === 'landed' ? runs : reversed);
    if ('conflicts' in merged) throw conflict(merged.conflicts);

    const patch = { before: now.tree, after: merged.tree };
    // The record is of what really changed, so that undo never takes back what the user had also done, and vice versa.
    const run: Changeset =
      state === 'landed' ? { ...patch, state } : { before: patch.after, after: patch.before, state };
    const others = work.runs.filter((each) => !runs.includes(each));
    const done = { ...work, runs: [...others, run] };
    const inTheWay = await landPatch(store, { ...patch, done, notDone: work });
    if (inTheWay.length > 0) throw conflict(inTheWay);
    return { work: done, changes: await changesOf(store, work, patch) };
  });
}

/** Lands the work that did not land, or was undone. */
export const applyWork = (jobId: string, work: Work): Promise<Moved> => move(work, jobId, 'landed');

/** Takes back what all of the job's runs wrote, and keeps later edits. */
export const undoWork = (jobId: string, work: Work): Promise<Moved> => move(work, jobId, 'undone');

/** Lets `tidyCopies` collect the job's snapshots. */
export async function forgetWork(jobId: string, { root }: Work): Promise<void> {
  const store = new SnapshotStore(root);
  for (const name of [`${jobId}.json`, `${jobId}.index`]) rmSync(store.path('jobs', name), { force: true });
}

/** After the job's process died: finishes or rolls back its landing, or else keeps what the agent had written. */
export function recoverWork(jobId: string, recorded: Work): Promise<Moved & { landed: boolean }> {
  const store = new SnapshotStore(recorded.root);
  return withProject(store, async () => {
    const ledger = readLedger(store, jobId);
    let run = ledger?.work.runs.at(-1);
    if (!ledger || !run) return { work: { ...recorded, runs: [] }, changes: [], landed: false };
    const { session } = ledger;
    const { folder, index } = checkoutOf(store, ledger.work);
    if (session?.measurable && existsSync(folder) && existsSync(index)) {
      ({ run } = await measureChangeset(store, { work: ledger.work, session }, run));
    }
    const work = withLastChangeset(ledger.work, run);
    saveLedger(store, { work });
    unregisterWriter(store, jobId);
    rmSync(index, { force: true });
    // It is not reused, since a process of the dead owner may still be writing there.
    new Copy(store, jobId).discard();
    const landed = run.state === 'landed' && work.isolated;
    return { work, changes: await changesOf(store, work, run), landed };
  });
}
