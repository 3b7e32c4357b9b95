import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { logIfFault, messageOf } from '../../system/errors.ts';
import { listFolder, removeLargeTree, writeAtomic } from '../../system/files.ts';
import { stateFolder } from '../../system/locations.ts';
import { withLock } from '../../system/lock.ts';
import { isOwnerAlive, ownersFolder } from '../../system/owner.ts';
import { endAbandoned } from '../../system/processes.ts';
import { readAccessFile } from '../../system/socket-client.ts';
import type { JobRecord } from '../record.ts';
import { ending, isFinished, transition } from '../state.ts';
import { catalogue } from '../store/catalogue.ts';
import { appendLog, jobFile, readLog, readRecordIfSound, withJobLock, writeRecord } from '../store/files.ts';
import { ACCESS_FILE } from './client.ts';

/** What it had said since its last run ended. */
function lastOutput(id: string): string {
  const log = readLog(id);
  // The owner may have died between logging the end and recording it.
  const start = log.slice(0, -1).findLastIndex(({ type }) => type === 'ended') + 1;
  return log
    .slice(start)
    .map((entry) => (entry.type === 'text' ? entry.text : ''))
    .join('');
}

async function withWorkSettled(record: JobRecord): Promise<JobRecord> {
  if (!record.work) return record;
  try {
    const { recoverWork } = await import('../../workspace/index.ts');
    const { work, changes, landed } = await recoverWork(record.work);
    const notes = landed && record.spec?.isolated ? ['Its work had passed, and has landed.'] : [];
    return { ...record, work, changes, notes: [...record.notes, ...notes] };
  } catch (error) {
    logIfFault(error);
    return { ...record, notes: [...record.notes, `Its changes could not be measured: ${messageOf(error)}`] };
  }
}

function markInterrupted(id: string, owner: string): Promise<void> {
  return withJobLock(id, async () => {
    let record = readRecordIfSound(id);
    if (record?.owner !== owner) return;
    if (!isFinished(record)) {
      record = transition(await withWorkSettled(record), { type: 'ended', ending: ending.interrupted() });
      writeAtomic(jobFile(id, 'answer.md'), lastOutput(id));
      writeRecord(record);
      appendLog(id, { type: 'ended', status: record.status, text: record.failure, advice: record.advice });
    }
    catalogue(record);
  });
}

function removeSocket(folder: string): void {
  try {
    rmSync(readAccessFile(join(folder, ACCESS_FILE)).path, { force: true });
  } catch {
    // It never listened, or its pipe went with it.
  }
}

/** Ends a dead owner's agents, then its jobs. Every step can be repeated, should this process die too. */
export function recoverOwner(owner: string, knownJob?: string): Promise<void> {
  return withLock(stateFolder('recovering', owner), async () => {
    const folder = ownersFolder(owner);
    await endAbandoned(folder);
    const ids = new Set([...listFolder(join(folder, 'jobs')), ...(knownJob ? [knownJob] : [])]);
    for (const id of ids) await markInterrupted(id, owner);
    removeSocket(folder);
    await removeLargeTree(folder);
  });
}

/** One owner that cannot be cleaned up after is left for the next process, and stops nothing else. */
export async function recoverAll(): Promise<void> {
  const dead = listFolder(ownersFolder()).filter((owner) => !isOwnerAlive(owner));
  await Promise.all(dead.map((owner) => recoverOwner(owner).catch(logIfFault)));
}
