import { interruptAll, keepHouse, keepHouseSoon, windDown } from '../jobs/lifetime.ts';
import { servePeers } from '../jobs/peer-server.ts';
import { recoverAll } from '../jobs/recover.ts';
import { setHasHost } from '../jobs/warm.ts';
import { sandboxWorks } from '../workspace/sandbox.ts';
import { hostCaller, hostLimits } from './host.ts';
import { serveMcp } from './server.ts';

/** While the host's model is still thinking. None of this starts an agent. */
async function prepareFirstCall(): Promise<void> {
  await Promise.all([sandboxWorks(), import('../jobs/start.ts')]);
  servePeers();
}

/** The detached server: it serves its host, then finishes its background jobs, then exits. */
export async function serveHost(): Promise<never> {
  for (const signal of ['SIGTERM', 'SIGINT', 'SIGHUP']) {
    process.on(signal, () => void interruptAll().then(() => process.exit(1)));
  }
  // One job's fault must not take the others with it.
  process.on('unhandledRejection', () => {});

  await setHasHost(true);
  recoverAll().catch(() => {});
  keepHouseSoon();

  await serveMcp(process.stdin, process.stdout, { caller: hostCaller, limits: hostLimits, onListed: prepareFirstCall });
  await windDown();
  await keepHouse();
  // A call that was still being checked as the host left may have become a job since.
  await windDown();
  process.exit(0);
}
