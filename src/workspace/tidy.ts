import { rmSync, statSync, writeFileSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { ifPresent, listFolder, makePrivateFolder, removeLargeTree } from '../system/files.ts';
import { copiesFolder, snapshotsFolder } from '../system/locations.ts';
import { withLock } from '../system/lock.ts';
import { isOwnerAlive } from '../system/owner.ts';
import { IDLE, idleIn, idleSince, PACKAGES, poolOf, TRASH, throwAway } from './copy/pool.ts';
import { withProject } from './landing/landing.ts';
import { LAST_SNAPSHOT, type LastSnapshot } from './snapshots/snapshot.ts';
import { readJson, SnapshotStore } from './snapshots/store.ts';
import { copyNameOf, isRunning, type Ledger, ledgersIn } from './work.ts';

const HOUR_MS = 3_600_000;
const DAY_MS = 24 * HOUR_MS;

/** How long a project's idle copies are kept, the latest first. A verified job uses two. Any more are deleted at once. */
const KEEP_IDLE_MS = [3 * DAY_MS, 3 * DAY_MS, HOUR_MS, HOUR_MS, HOUR_MS, HOUR_MS];
const KEEP_PACKAGES_MS = 3 * DAY_MS;
const COLLECT_EVERY_MS = DAY_MS;
const KEEP_UNUSED_STORE_MS = 7 * DAY_MS;

const ageOf = (path: string): number => Date.now() - (ifPresent(() => statSync(path).mtimeMs) ?? 0);

const isInUse = (copyName: string): boolean => /^\d/.test(copyName) && isOwnerAlive(copyName);

/** A job's copy stays while the job runs, or may have work in it that is still to be measured. */
const needsCopy = (ledger: Ledger): boolean => isRunning(ledger) || Boolean(ledger.session?.measurable);

async function tidyPool(key: string): Promise<void> {
  const pool = poolOf(key);
  // Listed before the ledgers are read: a job saves its ledger before it takes a copy.
  const names = listFolder(pool).filter((name) => !name.startsWith(IDLE) && !isInUse(name));
  const ledgers = names.length > 0 ? ledgersIn(snapshotsFolder(key)) : [];
  const needed = new Set(ledgers.flatMap((ledger) => (ledger && needsCopy(ledger) ? copyNameOf(ledger.work) : [])));
  const isWanted = (name: string): boolean =>
    name.startsWith(PACKAGES) ? ageOf(join(pool, name)) < KEEP_PACKAGES_MS : needed.has(name);
  const surplus = idleIn(pool).filter((path, rank) => Date.now() - idleSince(path) >= (KEEP_IDLE_MS[rank] ?? 0));
  const remove = (name: string): Promise<void> =>
    name.startsWith(TRASH) ? removeLargeTree(join(pool, name)) : throwAway(pool, join(pool, name));
  await Promise.all([
    ...surplus.map((path) => throwAway(pool, path)),
    ...names.filter((name) => !isWanted(name)).map(remove),
  ]);
}

/** Drops what no job refers to. What is in use now may be in no ledger, so it waits for a quiet time. */
async function collect(store: SnapshotStore): Promise<void> {
  const ledgers = ledgersIn(store.path());
  const last = store.read<LastSnapshot>(LAST_SNAPSHOT);
  if (!last || ledgers.some((ledger) => !ledger || needsCopy(ledger)) || listFolder(poolOf(store.key)).some(isInUse))
    return;
  if (ledgers.length === 0 && ageOf(store.path('scratch')) > KEEP_UNUSED_STORE_MS) {
    // This file goes first: without it, whatever is left is set up afresh.
    rmSync(store.path(LAST_SNAPSHOT));
    return rm(store.path(), { recursive: true });
  }
  writeFileSync(store.path('collected'), '');
  const trees = ledgers.flatMap((ledger) => ledger?.work.runs ?? []).flatMap(({ before, after }) => [before, after]);
  const refs = store.path('refs', 'kept');
  rmSync(refs, { recursive: true, force: true });
  makePrivateFolder(refs);
  for (const tree of new Set([last.tree, ...trees])) writeFileSync(join(refs, tree), `${tree}\n`);
  await store.git(['repack', '-a', '-d', '-q', '-n', '--no-write-bitmap-index']);
  await store.git(['prune', '--expire=now']);
}

async function tidyStore(key: string): Promise<void> {
  const last = readJson<LastSnapshot>(snapshotsFolder(key, LAST_SNAPSHOT));
  if (!last) return;
  const store = new SnapshotStore(last.root);
  for (const name of listFolder(store.path('scratch'))) {
    if (!isOwnerAlive(name)) rmSync(store.path('scratch', name), { force: true });
  }
  const age = Math.min(ageOf(store.path('collected')), ageOf(store.path('HEAD')));
  if (age > COLLECT_EVERY_MS) await withProject(store, () => collect(store));
}

/** Deletes finished and surplus copies, and snapshots that no job needs. Slow, so no call waits for it. */
export function tidyCopies(): Promise<void> {
  return withLock(snapshotsFolder('tidy.lock'), async () => {
    // One damaged project should not keep the others from being tidied.
    const keysIn = (folder: string): string[] => listFolder(folder).filter((name) => !name.includes('.'));
    const results = await Promise.allSettled([
      ...keysIn(copiesFolder()).map(tidyPool),
      ...keysIn(snapshotsFolder()).map(tidyStore),
    ]);
    for (const result of results) if (result.status === 'rejected') throw result.reason;
  });
}
