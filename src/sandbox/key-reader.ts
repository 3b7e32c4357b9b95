import { statSync } from 'node:fs';
import { orNothing } from '../system/files.ts';
import { holdsKey } from './key-files.ts';

/** A file system's clock runs behind ours by up to a tick. */
const CLOCK_TICK_MS = 20;

const changedAt = (path: string): number => orNothing(() => statSync(path, { throwIfNoEntry: false })?.ctimeMs) ?? 0;

/** Whether a path last changed so long before `time` that any later change shows in its times. */
export const isSettled = (path: string, time: number): boolean => changedAt(path) < time - CLOCK_TICK_MS;

/** Looks for keys in a project's files, and reads a file that had none again only once it has changed. */
export class KeyReader {
  /** When each file without a key last changed. NaN if that was too recent to rely on. */
  readonly #clean = new Map<string, number>();
  readonly #earlier: Map<string, number> | undefined;

  constructor(earlier?: KeyReader) {
    this.#earlier = earlier ? earlier.#clean : undefined;
  }

  holdsKey(path: string, known = this.#earlier?.get(path)): boolean {
    const [now, time] = [Date.now(), changedAt(path)];
    if (time !== known && holdsKey(path)) return true;
    this.#clean.set(path, time < now - CLOCK_TICK_MS ? time : Number.NaN);
    return false;
  }

  /** Whether a key has been typed into one of the files that had none. */
  findsNewKey(): boolean {
    for (const [path, time] of this.#clean) if (this.holdsKey(path, time)) return true;
    return false;
  }
}
