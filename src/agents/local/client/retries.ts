import { setTimeout as sleep } from 'node:timers/promises';
import { CrewError } from '../../../system/errors.ts';
import type { Emit } from '../../agent.ts';
import { Patience } from '../../patience.ts';
import { wasDropped } from './http.ts';

const PAUSES_MS = [100, 500, 1500, 4000, 8000];
const LONGEST_PAUSE_MS = 15_000;

interface Circumstances {
  /** The model has replied in this conversation before. */
  isUnderWay: boolean;
  signal: AbortSignal;
  emit: Emit;
  /** Whether this server is down and another of its pool is up, which beats waiting. */
  mayMove?(): Promise<boolean>;
}

/** Repeats `request` for as long as its faults are worth waiting out. */
export async function withRetries<Result>(
  { isUnderWay, signal, emit, mayMove }: Circumstances,
  request: () => Promise<Result>,
): Promise<Result> {
  const patience = new Patience(isUnderWay);
  for (let tries = 0; ; tries++) {
    try {
      return await request();
    } catch (fault) {
      signal.throwIfAborted();
      if (!(fault instanceof CrewError)) throw fault;
      // With no work to lose, a server that is switched off is named at once.
      if (!isUnderWay && fault.cause && !wasDropped(fault.cause)) throw fault;
      if (fault.code === 'no_connection' && (await mayMove?.())) throw fault;
      const pause = Math.max(PAUSES_MS[tries] ?? LONGEST_PAUSE_MS, (fault.resetsAt ?? 0) - Date.now());
      patience.waitOut(fault, pause, emit);
      await sleep(pause, undefined, { signal });
    }
  }
}
