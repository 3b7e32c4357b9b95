import type { WorkerStatus } from '../jobs/index.ts';
import { localTime, someOf } from '../system/text.ts';

const DAY_MS = 86_400_000;

const moment = (time: number): string =>
  localTime(time)
    .slice(time - Date.now() < DAY_MS ? 11 : 0, 16)
    .replace('T', ' ');

/** What is known of a worker, after its name and whether it is ready. */
export function workerDetail({ detail, login, headroom, models = [], spentUntil }: WorkerStatus): string {
  return [
    spentUntil && `out of quota until ${moment(spentUntil)}`,
    detail,
    login && `paid by ${login}`,
    headroom &&
      `${Math.round(headroom.percentLeft)}% of its quota left${headroom.resetsAt ? ` until ${moment(headroom.resetsAt)}` : ''}`,
    models.length > 0 && `models: ${someOf(models, 12)}`,
  ]
    .filter(Boolean)
    .join(' · ');
}

export function workerLine(worker: WorkerStatus): string {
  const { name, agent, ready } = worker;
  return `${agent ? `worker ${name} (${agent})` : name}: ${ready ? 'ready' : 'not ready'} · ${workerDetail(worker)}`;
}
