import { setImmediate as letOthersRun } from 'node:timers/promises';

const SLICE_MS = 10;

/** For a long loop of quick steps: awaiting the result after each lets other calls run every few milliseconds. */
export function pacer(): () => Promise<void> {
  let sliceEnd = performance.now() + SLICE_MS;
  return async () => {
    if (performance.now() < sliceEnd) return;
    await letOthersRun();
    sliceEnd = performance.now() + SLICE_MS;
  };
}
