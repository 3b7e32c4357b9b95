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
  /** The same for the committed files, which were not read. */
  readonly #committed = new Map<string, number>();
  readonly #earlier: Map<string, number> | undefined;
  readonly #started = Date.now();

  constructor(earlier?: KeyReader) {
    this.#earlier = earlier ? earlier.#clean : undefined;
  }

  /** `isCommitted`: git has found the file unchanged since this reader was made. */
  holdsKey(path: string, isCommitted = false): boolean {
    const [now, time] = [Date.now(), changedAt(path)];
    if (isCommitted && time < this.#started - CLOCK_TICK_MS) this.#committed.set(path, time);
    else if (time !== this.#earlier?.get(path) && holdsKey(path)) return true;
    else this.#clean.set(path, time < now - CLOCK_TICK_MS ? time : Number.NaN);
    return false;
  }

  /** Whether a key has been typed into one of the files that had none. */
  findsNewKey(): boolean {
    for (const times of [this.#committed, this.#clean]) {
      for (const [path, time] of times) {
        if (changedAt(path) === time) continue;
        if (this.holdsKey(path)) return true;
        this.#committed.delete(path);
      }
    }
    return false;
  }
}
