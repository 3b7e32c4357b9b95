import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { listFolder, removeLargeTree, writeAtomic } from '../../system/files.ts';
import { stateFolder } from '../../system/locations.ts';
import { withLock } from '../../system/lock.ts';
import { forgetWork, hasUnlandedWork } from '../../workspace/index.ts';
import type { JobRecord } from '../record.ts';
import { isFinished } from '../state.ts';
import { catalogueFolder, dayOf, type Listing, listingsOf } from './catalogue.ts';
import { jobFolder, keyFile, readRecordIfSound, withJobLock } from './files.ts';

const RETENTION_MS = 30 * 24 * 60 * 60 * 1000;

const isExpired = (record: JobRecord): boolean =>
  isFinished(record) &&
  (record.endedAt ?? 0) < Date.now() - RETENTION_MS &&
  !(record.work && hasUnlandedWork(record.work));

/** Whether the job can still be listed. A record that cannot be read may hold unlanded work, so its folder stays. */
async function survives(id: string): Promise<boolean> {
  const seen = readRecordIfSound(id);
  if (!seen || !isExpired(seen)) return seen !== undefined;
  return withJobLock(id, async () => {
    const record = readRecordIfSound(id);
    if (!record || !isExpired(record)) return true;
    const stored = record.work ?? record.batch?.pinned ?? record.spec?.review?.pinned;
    if (stored) await forgetWork({ root: stored.root, jobId: id });
    if (record.idempotency) await rm(keyFile(record.idempotency.key), { force: true });
    await removeLargeTree(jobFolder(id));
    return false;
  });
}

async function pruneDay(day: string): Promise<void> {
  const surviving = new Map<string, Listing | undefined>();
  for (const listing of listingsOf(day)) {
    if (!surviving.has(listing.id)) surviving.set(listing.id, (await survives(listing.id)) ? listing : undefined);
  }
  const lines = [...surviving.values()].flatMap((listing) => (listing ? [JSON.stringify(listing)] : [])).reverse();
  const file = join(catalogueFolder(), day);
  if (lines.length > 0) writeAtomic(file, lines.join('\n'));
  else await rm(file, { force: true });
}

/** Removes jobs that ended over 30 days ago, but never one whose work has not landed. */
export async function pruneJobs(): Promise<void> {
  const oldDays = listFolder(catalogueFolder()).filter((day) => day < dayOf(Date.now() - RETENTION_MS));
  for (const day of oldDays) await withLock(stateFolder('pruning'), () => pruneDay(day));
}
