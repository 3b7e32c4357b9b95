import type { Usage } from '../agents/agent.ts';
import { type JobRecord, totalUsage, type WorkerName } from '../jobs/index.ts';
import { oneLine, plural } from '../system/text.ts';

function duration(ms: number): string {
  const seconds = ms / 1000;
  if (seconds < 10) return `${Number(seconds.toFixed(1))} s`;
  return seconds < 600 ? `${Math.round(seconds)} s` : `${Math.round(seconds / 60)} min`;
}

export function shortCount(count: number): string {
  const [size, suffix] = count >= 999_500 ? [1e6, 'M'] : count >= 1000 ? [1e3, 'k'] : [1, ''];
  return `${Number((count / size).toFixed(count / size < 10 ? 1 : 0))}${suffix}`;
}

const tokens = ({ inputTokens, outputTokens }: Usage): string =>
  [
    inputTokens !== undefined && `${shortCount(inputTokens)} in`,
    outputTokens !== undefined && `${shortCount(outputTokens)} out`,
  ]
    .filter(Boolean)
    .join(', ');

export const cost = ({ costUsd }: Usage): string =>
  costUsd === undefined
    ? ''
    : `$${costUsd > 0 && costUsd < 0.01 ? Number(costUsd.toPrecision(1)) : costUsd.toFixed(2)}`;

export const spending = (usage: Usage): string[] => [tokens(usage), cost(usage)].filter(Boolean);

export const elapsed = ({ startedAt, endedAt = Date.now() }: JobRecord): string =>
  startedAt === undefined ? '' : duration(endedAt - startedAt);

export function whoWorks({ agent, worker, model, tasks }: WorkerName & { tasks?: string[] }): string {
  if (tasks) return `${agent} of ${tasks.length}`;
  return [worker && worker !== agent ? `${agent}:${worker}` : agent, model].filter(Boolean).join(' ');
}

/** The first line of every reply about a job. */
export function headline(record: JobRecord): string {
  const { id, status, steps, taskId } = record;
  const parts = [taskId && `task ${taskId}`, whoWorks(record), elapsed(record), steps > 0 && plural(steps, 'step')];
  return [`${id} ${status}`, ...parts, ...spending(totalUsage(record))].filter(Boolean).join(' · ');
}

export const listLine = (record: JobRecord): string => `${headline(record)} · ${oneLine(record.summary, 50)}`;
