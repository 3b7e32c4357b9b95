import { checkAgents } from '../agents/readiness.ts';
import { backendsOf, resolveWorker } from '../agents/workers.ts';
import type { LoadedConfig } from '../config/load.ts';
import { spentUntil } from './store/quotas.ts';

type CheckedWorker = Awaited<ReturnType<typeof checkAgents>>[number];

export interface WorkerStatus extends CheckedWorker {
  /** Set while its quota is known to be spent: when it comes back. */
  spentUntil?: number;
}

async function quotaOf({ name, agent }: CheckedWorker, config: LoadedConfig): Promise<number | undefined> {
  const worker = await (agent ? resolveWorker(agent, name, config) : resolveWorker(name, undefined, config));
  const resets = (await backendsOf(worker)).map((backend) => spentUntil({ backend, profile: worker.profile }) ?? 0);
  return Math.min(...resets) || undefined;
}

/** Every agent and profile, and whether it can work now. */
export async function workerStatuses(config: LoadedConfig): Promise<WorkerStatus[]> {
  const withQuota = async (checked: CheckedWorker): Promise<WorkerStatus> => {
    const until = checked.ready ? await quotaOf(checked, config).catch(() => undefined) : undefined;
    return { ...checked, ready: checked.ready && !until, spentUntil: until };
  };
  return Promise.all((await checkAgents(config, { quick: true })).map(withQuota));
}
