import { logIfFault } from '../../system/errors.ts';
import { recoverAll } from './recover.ts';

/** Late enough to be off the path of start-up, and of the next call of a burst. */
const DELAY_MS = 15_000;

/** Clears away what dead processes, old jobs and finished copies have left. */
export class Housekeeping {
  #timer?: NodeJS.Timeout;
  #isDue = false;

  soon(): void {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.ifDue(), DELAY_MS).unref();
    this.#isDue = true;
  }

  /** Never fails: what it cannot do now is left for the next process. */
  async ifDue(): Promise<void> {
    if (!this.#isDue) return;
    this.#isDue = false;
    clearTimeout(this.#timer);
    await recoverAll().catch(logIfFault);
    const { pruneJobs } = await import('../store/prune.ts');
    const { tidyCopies } = await import('../../workspace/index.ts');
    await Promise.all([pruneJobs().catch(logIfFault), tidyCopies().catch(logIfFault)]);
  }
}
