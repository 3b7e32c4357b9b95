import { interruptAll, keepHouse, windDown } from '../jobs/lifetime.ts';
import { recoverAll } from '../jobs/recover.ts';
import { setHasHost } from '../jobs/warm.ts';
import { sandboxWorks } from '../workspace/sandbox.ts';
import { hostCaller, hostLimits } from './host.ts';
import { serveMcp } from './server.ts';

/** Late enough to be off the path of start-up and of a call that follows it at once. */
const HOUSEKEEPING_AFTER_MS = 3000;

/** The detached server: it serves its host, then finishes its background jobs, then exits. */
export async function serveHost(): Promise<never> {
  for (const signal of ['SIGTERM', 'SIGINT', 'SIGHUP']) {
    process.on(signal, () => void interruptAll().then(() => process.exit(1)));
  }
  // One job's fault must not take the others with it.
  process.on('unhandledRejection', () => {});

  await setHasHost(true);
  const recovered = recoverAll().catch(() => {});
  let housekeeping: Promise<void> | undefined;
  const timer = setTimeout(() => {
    housekeeping = keepHouse();
  }, HOUSEKEEPING_AFTER_MS);

  // The first call will need to know whether the sandbox works.
  await serveMcp(process.stdin, process.stdout, { caller: hostCaller, limits: hostLimits, onListed: sandboxWorks });
  clearTimeout(timer);
  await Promise.all([windDown(), recovered, housekeeping]);
  await keepHouse();
  await windDown();
  process.exit(0);
}
