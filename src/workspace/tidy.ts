import { chmodSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { ifPresent, listFolder, makePrivateFolder, readText } from '../system/files.ts';
import { copiesFolder, snapshotsFolder } from '../system/locations.ts';
import { withLock } from '../system/lock.ts';
import { isOwnerAlive } from '../system/owner.ts';
import { discard, IDLE, TRASH } from './copy/copy.ts';
import { withProject } from './landing/landing.ts';
import { LAST_SNAPSHOT, type LastSnapshot } from './snapshots/snapshot.ts';
import { SnapshotStore } from './snapshots/store.ts';
import { isRunning, type Ledger, ledgersOf } from './work.ts';

const HOUR_MS = 3_600_000;
const DAY_MS = 24 * HOUR_MS;

/** How long a project's idle copies are kept, the latest first. Any more are deleted at once. */
const KEEP_IDLE_MS = [3 * DAY_MS, HOUR_MS, HOUR_MS, HOUR_MS];
const KEEP_UNRECOVERED_MS = 30 * DAY_MS;
const COLLECT_EVERY_MS = DAY_MS;
const KEEP_UNUSED_STORE_MS = 7 * DAY_MS;

const ageOf = (path: string): number => Date.now() - (ifPresent(() => statSync(path).mtimeMs) ?? 0);

/** Some tools, such as Go, leave folders that cannot be written. */
function makeWritable(folder: string): void {
  chmodSync(folder, 0o700);
  for (const entry of readdirSync(folder, { withFileTypes: true })) {
    if (entry.isDirectory()) makeWritable(join(folder, entry.name));
  }
}

/** A job's copy stays while the job runs, or may have work in it that is still to be recovered. */
function isWanted(ledgerFile: string): boolean {
  const ledger = JSON.parse(readText(ledgerFile) ?? '{}') as Ledger;
  return isRunning(ledger) || (Boolean(ledger.session?.measurable) && ageOf(ledgerFile) < KEEP_UNRECOVERED_MS);
}

async function tidyPool(key: string): Promise<void> {
  const pool = copiesFolder(key);
  const idle = listFolder(pool).filter((name) => name.startsWith(IDLE));
  for (const [rank, name] of idle.sort().reverse().entries()) {
    const idleMs = Date.now() - Number.parseInt(name.slice(IDLE.length), 10);
    if (idleMs >= (KEEP_IDLE_MS[rank] ?? 0)) discard(join(pool, name));
  }
  // Moved aside before the slow part, so that a follow-up can take the same path meanwhile.
  for (const name of listFolder(pool)) {
    if (name.startsWith(IDLE) || name.startsWith(TRASH)) continue;
    if (!isWanted(snapshotsFolder(key, 'jobs', `${name}.json`))) discard(join(pool, name));
  }
  for (const name of listFolder(pool)) {
    if (!name.startsWith(TRASH)) continue;
    const remove = (): Promise<void> => rm(join(pool, name), { recursive: true, force: true });
    await remove().catch(() => {
      makeWritable(join(pool, name));
      return remove();
    });
  }
}

/** Drops what no job refers to. A running job's newest objects are in no ledger yet, so it waits for a quiet time. */
async function collect(store: SnapshotStore): Promise<void> {
  const ledgers = ledgersOf(store);
  const last = store.read<LastSnapshot>(LAST_SNAPSHOT);
  if (!last || ledgers.some(isRunning)) return;
  if (ledgers.length === 0 && ageOf(store.path(LAST_SNAPSHOT)) > KEEP_UNUSED_STORE_MS) {
    // This file goes first: without it, whatever is left is set up afresh.
    rmSync(store.path(LAST_SNAPSHOT));
    return rm(store.path(), { recursive: true });
  }
  writeFileSync(store.path('collected'), '');
  const trees = ledgers.flatMap(({ work }) => work.runs.flatMap(({ before, after }) => [before, after]));
  const refs = store.path('refs', 'kept');
  rmSync(refs, { recursive: true, force: true });
  makePrivateFolder(refs);
  for (const tree of new Set([last.tree, ...trees])) writeFileSync(join(refs, tree), `${tree}\n`);
  await store.git(['repack', '-a', '-d', '-q', '-n', '--no-write-bitmap-index']);
  await store.git(['prune', '--expire=now']);
}

async function tidyStore(key: string): Promise<void> {
  const last = readText(snapshotsFolder(key, LAST_SNAPSHOT));
  if (!last) return;
  const store = new SnapshotStore((JSON.parse(last) as LastSnapshot).root);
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
