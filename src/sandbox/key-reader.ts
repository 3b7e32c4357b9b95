import { statSync } from 'node:fs';
import { orNothing, stampOf } from '../system/files.ts';
import { holdsKey } from './key-files.ts';

/** A file system's clock runs behind ours by up to a tick. */
const CLOCK_TICK_MS = 20;

/** Whether a path last changed so long before `time` that any later change alters its stamp. */
export const isSettled = (path: string, time: number): boolean =>
  (orNothing(() => statSync(path).ctimeMs) ?? 0) < time - CLOCK_TICK_MS;

/** Looks for keys in a project's files, and reads a file that had none again only once it has changed. */
export class KeyReader {
  /** The stamp of each file without a key, if it can be relied on. */
  readonly #clean = new Map<string, string | undefined>();
  readonly #earlier: Map<string, string | undefined> | undefined;

  constructor(earlier?: KeyReader) {
    this.#earlier = earlier ? earlier.#clean : undefined;
  }

  holdsKey(path: string, known = this.#earlier?.get(path)): boolean {
    const stamp = stampOf([path]);
    const isReliable = stamp === known || isSettled(path, Date.now());
    if (stamp !== known && holdsKey(path)) return true;
    this.#clean.set(path, isReliable ? stamp : undefined);
    return false;
  }

  /** Whether a key has been typed into one of the files that had none. */
  findsNewKey(): boolean {
    for (const [path, stamp] of this.#clean) if (this.holdsKey(path, stamp ?? 'unknown')) return true;
    return false;
  }
}
