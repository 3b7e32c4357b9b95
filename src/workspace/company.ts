import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { isInside, listFolder, makePrivateFolder, writeAtomic } from '../system/files.ts';
import type { Shadow } from './shadow.ts';
import { type Patch, splitMerge } from './trees.ts';
import { isRunning, type Ledger, readLedger, type Work } from './work.ts';

// Who else wrote in the project while a job was writing in place. All of this happens under the project's lock.

interface Company {
  /** What landed, or was applied or undone, since the job was last measured. */
  landings: Patch[];
  /** The other jobs that wrote in place in its folder. Their writes cannot be told from its own. */
  writers: string[];
}

const FOLDER = 'company';

export const companyOf = (shadow: Shadow, jobId: string): Company =>
  shadow.read<Company>(FOLDER, jobId) ?? { landings: [], writers: [] };

function update(shadow: Shadow, jobId: string, change: (company: Company) => Partial<Company>): void {
  const company = companyOf(shadow, jobId);
  writeAtomic(join(makePrivateFolder(shadow.path(FOLDER)), jobId), JSON.stringify({ ...company, ...change(company) }));
}

export const leaveCompany = (shadow: Shadow, jobId: string): void =>
  rmSync(shadow.path(FOLDER, jobId), { force: true });

/** The open runs in place, but for those of the jobs above this one: what a job delegates is its own work. */
const othersInPlace = (shadow: Shadow, { jobId, ancestors }: Work): Ledger[] =>
  listFolder(shadow.path(FOLDER))
    .filter((other) => other !== jobId && !ancestors?.includes(other))
    .flatMap((other) => readLedger(shadow, other) ?? [])
    .filter(({ session }) => session);

export function joinCompany(shadow: Shadow, work: Work): void {
  const others = othersInPlace(shadow, work)
    .filter(isRunning)
    .filter(({ work: { folder } }) => isInside(folder, work.folder) || isInside(work.folder, folder))
    .map((other) => other.work.jobId);
  for (const other of others) update(shadow, other, ({ writers }) => ({ writers: [...writers, work.jobId] }));
  update(shadow, work.jobId, () => ({ landings: [], writers: others }));
}

export function announceLanding(shadow: Shadow, work: Work, { before, after }: Patch): void {
  for (const other of othersInPlace(shadow, work)) {
    update(shadow, other.work.jobId, ({ landings }) => ({ landings: [...landings, { before, after }] }));
  }
}

/** Moves the start of a run in place past what others have landed, so that it does not count as the run's. */
export async function skipLandings(shadow: Shadow, jobId: string, start: string): Promise<string> {
  let tree = start;
  for (const landing of companyOf(shadow, jobId).landings) tree = (await splitMerge(shadow, tree, landing)).tree;
  return tree;
}

export const forgetLandings = (shadow: Shadow, jobId: string): void => update(shadow, jobId, () => ({ landings: [] }));
