import { setImmediate as letOthersRun } from 'node:timers/promises';

const SLICE_MS = 10;

/** Synchronous file calls are several times faster than the others. A long row of them pauses, so as to block nobody. */
export class Slices {
  #end = performance.now() + SLICE_MS;

  isOver = (): boolean => performance.now() > this.#end;

  async pause(): Promise<void> {
    await letOthersRun();
    this.#end = performance.now() + SLICE_MS;
  }
}
