import { rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { settingsFolder } from '../../config/hosts.ts';

// Gemini locks its list of projects for a few milliseconds, several times as it starts and with each session. One that
// is ended just then leaves the lock. The next takes it for abandoned only after 10 s, and doubles its pause between
// looks, so it stalls for up to 13 s.

const ABANDONED_AFTER_MS = 700;
const LOOK_EVERY_MS = 50;

function clearAbandoned(lock: string): void {
  try {
    const taken = statSync(lock, { throwIfNoEntry: false })?.mtimeMs;
    if (taken && Date.now() - taken > ABANDONED_AFTER_MS) rmSync(lock, { recursive: true });
  } catch {
    // Its holder was only slow, and has just let go.
  }
}

/** Clears an abandoned lock until `starting` settles. The list is replaced whole, so a slow holder cannot damage it. */
export function withoutAbandonedLock<Started>(env: NodeJS.ProcessEnv, starting: Promise<Started>): Promise<Started> {
  const lock = join(settingsFolder('gemini', env), 'projects.json.lock');
  clearAbandoned(lock);
  const timer = setInterval(clearAbandoned, LOOK_EVERY_MS, lock);
  return starting.finally(() => clearInterval(timer));
}
