import { setImmediate as letOthersRun } from 'node:timers/promises';
import { createContext, Script } from 'node:vm';
import { errnoOf } from '../../../system/errors.ts';

// A pattern can backtrack for years, and only a script's time limit can stop one that is running.

const SLICE_MS = 25;
/** On a busy machine a slice can pass without any work being done. */
const SLICES_FOR_ONE_ITEM = 4;

const timed = { script: new Script('work()'), context: createContext() };

function forOneSlice(work: () => void): void {
  timed.context.work = work;
  try {
    timed.script.runInContext(timed.context, { timeout: SLICE_MS });
  } catch (error) {
    if (errnoOf(error) !== 'ERR_SCRIPT_EXECUTION_TIMEOUT') throw error;
  } finally {
    timed.context.work = undefined;
  }
}

/** Like `map`, but other jobs run between slices of it. An item that no slice is long enough for gives undefined. */
export async function mapInSlices<Item, Result>(
  items: Item[],
  work: (item: Item) => Result,
  { signal, onTooSlow }: { signal: AbortSignal; onTooSlow(): void },
): Promise<(Result | undefined)[]> {
  const results: (Result | undefined)[] = [];
  for (let wasted = 0; results.length < items.length; await letOthersRun(undefined, { signal })) {
    const before = results.length;
    forOneSlice(() => {
      while (results.length < items.length) results.push(work(items[results.length] as Item));
    });
    wasted = results.length > before ? 0 : wasted + 1;
    if (wasted < SLICES_FOR_ONE_ITEM) continue;
    onTooSlow();
    results.push(undefined);
    wasted = 0;
  }
  return results;
}
