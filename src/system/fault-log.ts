import { appendFileSync, mkdirSync, renameSync, statSync } from 'node:fs';
import { version } from '../../package.json';
import { stateFolder } from './locations.ts';
import { redact } from './secrets.ts';
import { head, plain } from './text.ts';

/** Past this size the log becomes faults.log.old, in place of the one before. */
const MAX_LOG_BYTES = 256_000;
const MAX_STACK_LENGTH = 4000;
const MAX_CAUSES = 4;

export const faultLog = (): string => stateFolder('faults.log');

/** Only stacks: an error's other fields may hold a request or an environment. */
function stacksOf(error: unknown, causesLeft = MAX_CAUSES): string {
  const isError = error instanceof Error;
  const stack = plain(head(redact(String((isError && error.stack) || error)), MAX_STACK_LENGTH));
  return isError && error.cause && causesLeft > 0
    ? `${stack}\nCaused by ${stacksOf(error.cause, causesLeft - 1)}`
    : stack;
}

/** Never throws, since it runs when things have gone wrong already. Gives whether the fault was written. */
export function logFault(error: unknown): boolean {
  try {
    const file = faultLog();
    mkdirSync(stateFolder(), { recursive: true, mode: 0o700 });
    if ((statSync(file, { throwIfNoEntry: false })?.size ?? 0) > MAX_LOG_BYTES) renameSync(file, `${file}.old`);
    const title = `${new Date().toISOString()} crewmesh ${version}, Node ${process.version}, ${process.platform}`;
    appendFileSync(file, `${title}\n${stacksOf(error)}\n\n`, { mode: 0o600 });
    return true;
  } catch {
    return false;
  }
}

/** When the last fault was logged. */
export const lastFaultTime = (): number | undefined => statSync(faultLog(), { throwIfNoEntry: false })?.mtimeMs;
