import type { Owner } from '../owners/owner.ts';
import { recoverAll } from '../owners/recover.ts';
import type { JobRecord, Status } from '../record.ts';
import { hasFailed, isFinished } from '../state.ts';
import { latestListings } from './catalogue.ts';

export const STATUS_FILTERS = ['active', 'completed', 'failed', 'all'] as const;

export type StatusFilter = (typeof STATUS_FILTERS)[number];

const FILTERS: Record<StatusFilter, (job: { status: Status }) => boolean> = {
  active: (job) => !isFinished(job),
  completed: (job) => isFinished(job) && !hasFailed(job),
  failed: hasFailed,
  all: () => true,
};

export interface ListOptions {
  /** Absent: every project. */
  project?: string;
  status?: StatusFilter;
  limit?: number;
  include?(id: string): boolean;
}

/** The last to start or end comes first. A damaged record is passed over. */
export async function listJobs(
  owner: Owner,
  { project, status = 'all', limit = Infinity, include }: ListOptions,
): Promise<JobRecord[]> {
  await recoverAll();
  const matches = FILTERS[status];
  const found: JobRecord[] = [];
  for (const listing of latestListings(project)) {
    if (found.length >= limit) break;
    if (!matches(listing) || include?.(listing.id) === false) continue;
    const record = owner.job(listing.id).recordIfSound;
    if (record && matches(record)) found.push(record);
  }
  return found;
}
