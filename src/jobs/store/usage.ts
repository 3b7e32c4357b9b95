import type { Usage } from '../../agents/agent.ts';
import { localTime } from '../../system/text.ts';
import { addUsage, type JobRecord } from '../record.ts';

export interface UsageRow extends Usage {
  /** In local time. */
  day: string;
  agent: string;
  project: string;
  /** Asks and follow-ups. */
  runs: number;
}

/** Of the jobs that are still stored, the latest day first. A batch counts through its tasks. */
export function usageRows(records: JobRecord[]): UsageRow[] {
  const rows = new Map<string, UsageRow>();
  for (const record of records) {
    if (record.tasks) continue;
    const { agent, project } = record;
    for (const { startedAt, usage } of [...record.earlierRuns, record]) {
      if (startedAt === undefined) continue;
      const day = localTime(startedAt).slice(0, 10);
      const key = JSON.stringify([day, agent, project]);
      const row = rows.get(key) ?? { day, agent, project, runs: 0 };
      rows.set(key, { ...row, ...addUsage(row, usage), runs: row.runs + 1 });
    }
  }
  return [...rows.values()].sort((a, b) => b.day.localeCompare(a.day) || a.agent.localeCompare(b.agent));
}
