import { knownRecord } from '../job.ts';
import { recoverAll } from '../owners/recover.ts';
import { hasFailed, isFinished, type JobRecord, type Status } from '../state.ts';
import { latestListings } from './catalogue.ts';

export const STATUS_FILTERS = ['active', 'completed', 'failed', 'all'] as const;

export type StatusFilter = (typeof STATUS_FILTERS)[number];

const FILTERS: Record<StatusFilter, (job: { status: Status }) => boolean> = {
  active: (job) => !isFinished(job),
  completed: (job) => job.status === 'done',
  failed: hasFailed,
  all: () => true,
};

interface ListOptions {
  /** Absent: every project. */
  project?: string;
  status?: StatusFilter;
  limit?: number;
  include?(id: string): boolean;
}

/** The last to start or end comes first. A damaged record is passed over. */
export async function listJobs({
  project,
  status = 'all',
  limit = Infinity,
  include,
}: ListOptions): Promise<JobRecord[]> {
  await recoverAll();
  const matches = FILTERS[status];
  const found: JobRecord[] = [];
  for (const listing of latestListings(project)) {
    if (found.length >= limit) break;
    if (!matches(listing) || include?.(listing.id) === false) continue;
    const record = knownRecord(listing.id);
    if (record && matches(record)) found.push(record);
  }
  return found;
}
