import type { Usage } from '../../agents/agent.ts';
import { localTime } from '../../system/text.ts';
import { addUsage, type EarlierRun, type JobRecord, usageByWorker, type WorkerName } from '../record.ts';

// Sums over the jobs that are still stored. A batch counts through its tasks.

export interface UsageRow extends Usage {
  /** In local time. */
  day: string;
  agent: string;
  project: string;
  /** Asks and follow-ups. */
  runs: number;
}

export interface WorkerRow extends WorkerName, Usage {
  /** Those that it worked on. */
  jobs: number;
  /** Of the jobs with a `verify` that it began, those that came to a verdict. */
  verified: number;
  /** Of those, the ones that passed with no retry, follow-up or other worker. */
  passedFirstTime: number;
  /** The jobs that it finished and whose work reached the project. */
  landed: number;
  /** Of those, the ones that were taken back. */
  undone: number;
  /** What it spent on all its writing jobs, landed or not, for each that landed. */
  tokensPerLanded?: number;
}

const FIGURES = ['inputTokens', 'outputTokens', 'costUsd'] as const;

/** Sums of dollars are not exact. */
const isSpent = (usage: Usage): boolean => FIGURES.some((figure) => (usage[figure] ?? 0) > 1e-9);

const runsOf = (record: JobRecord): EarlierRun[] =>
  [...record.earlierRuns, record].filter(({ startedAt }) => startedAt !== undefined);

type Share = WorkerName & { usage: Usage };

/** Who spent what in each run. A record has only the sums by run and by worker, but both are in the order of time. */
function sharesByRun(record: JobRecord): { run: EarlierRun; shares: Share[] }[] {
  const workers = usageByWorker(record).map((worker) => ({ ...worker }));
  return runsOf(record).map((run) => {
    const shares: Share[] = [];
    let left = run.usage;
    for (let first = workers[0]; first; first = workers[0]) {
      const isLast = workers.length === 1;
      const { usage: has } = first;
      const least = FIGURES.flatMap((name) => (has[name] ? [[name, Math.min(has[name], left[name] ?? 0)]] : []));
      const usage: Usage = isLast ? left : Object.fromEntries(least);
      shares.push({ ...first, usage });
      first.usage = addUsage(has, usage, -1);
      left = addUsage(left, usage, -1);
      if (isLast || isSpent(first.usage)) break;
      workers.shift();
      if (!isSpent(left)) break;
    }
    return { run, shares };
  });
}

/** The latest day first. */
export function usageRows(records: JobRecord[]): UsageRow[] {
  const rows = new Map<string, UsageRow>();
  for (const record of records) {
    if (record.tasks) continue;
    const { project } = record;
    for (const { run, shares } of sharesByRun(record)) {
      const day = localTime(run.startedAt ?? 0).slice(0, 10);
      for (const [index, { agent, usage }] of shares.entries()) {
        const key = `${day} ${agent} ${project}`;
        const row = rows.get(key) ?? { day, agent, project, runs: 0 };
        // A run that changed hands counts once, for the agent that ended it.
        rows.set(key, { ...row, ...addUsage(row, usage), runs: row.runs + Number(index === shares.length - 1) });
      }
    }
  }
  return [...rows.values()].sort((a, b) => b.day.localeCompare(a.day) || a.agent.localeCompare(b.agent));
}

/** Whether the first worker passed at once. Undefined where it was not put to the test, as when it was killed first. */
function passedFirstTime(record: JobRecord): boolean | undefined {
  const [first] = sharesByRun(record);
  if (!record.spec?.verify || !first) return undefined;
  const { verified, status } = first.run;
  if (!verified) return ['unchanged', 'max_steps', 'verify_failed'].includes(status) ? false : undefined;
  return verified.passed && verified.tries === 1 && first.shares.length === 1;
}

const hasLanded = ({ work }: JobRecord): boolean =>
  work?.runs.some(({ state, before, after }) => state !== 'kept' && before !== after) ?? false;

/** The busiest first. */
export function workerRows(records: JobRecord[]): WorkerRow[] {
  const rows = new Map<string, WorkerRow & { writingTokens?: number }>();
  for (const record of records) {
    if (record.tasks || runsOf(record).length === 0) continue;
    const involved = usageByWorker(record).map(({ agent, worker, model, usage }) => {
      const key = JSON.stringify([agent, worker, model]);
      const row = rows.get(key) ?? {
        agent,
        worker,
        model,
        jobs: 0,
        verified: 0,
        passedFirstTime: 0,
        landed: 0,
        undone: 0,
      };
      rows.set(key, Object.assign(row, addUsage(row, usage)));
      const tokens = (usage.inputTokens ?? 0) + (usage.outputTokens ?? 0);
      if (record.spec.rights.write && tokens > 0) row.writingTokens = (row.writingTokens ?? 0) + tokens;
      return row;
    });
    for (const row of new Set(involved)) row.jobs++;
    const [first, last, passed] = [involved[0], involved.at(-1), passedFirstTime(record)];
    if (first && passed !== undefined) {
      first.verified++;
      first.passedFirstTime += Number(passed);
    }
    if (last && hasLanded(record)) {
      last.landed++;
      last.undone += Number(record.undone ?? false);
    }
  }
  return [...rows.values()]
    .map(({ writingTokens, ...row }) => ({
      ...row,
      tokensPerLanded: writingTokens && row.landed ? Math.round(writingTokens / row.landed) : undefined,
    }))
    .sort((a, b) => b.jobs - a.jobs || a.agent.localeCompare(b.agent));
}
