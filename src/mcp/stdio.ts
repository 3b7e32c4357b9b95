import { interruptAll, keepHouse, keepHouseSoon, windDown } from '../jobs/lifetime.ts';
import { recoverAll } from '../jobs/owners/recover.ts';
import { servePeers } from '../jobs/owners/server.ts';
import { setHasHost } from '../jobs/run/warm.ts';
import { sandboxWorks } from '../sandbox/sandbox.ts';
import { messageOf } from '../system/errors.ts';
import { openCrewLink } from './crew.ts';
import { hostCaller, hostLimits } from './host.ts';
import { type Peer, serveMcp } from './server.ts';

/** While the host's model is still thinking. None of this starts an agent. */
async function prepareFirstCall(): Promise<void> {
  await Promise.all([sandboxWorks(), import('../jobs/start.ts')]);
  servePeers();
}

/** The detached server: it serves its host, then finishes its background jobs, then exits. */
export async function serveHost(): Promise<never> {
  const stop = (cause: string): void => void interruptAll(cause).finally(() => process.exit(1));
  for (const signal of ['SIGTERM', 'SIGINT', 'SIGHUP']) process.on(signal, () => stop(signal));
  // Its host may have gone, and then nobody else is there to end its agents.
  process.on('uncaughtException', (error) => stop(`a fault in crewmesh: ${messageOf(error)}`));
  // One job's fault must not take the others with it.
  process.on('unhandledRejection', () => {});

  await setHasHost(true);
  recoverAll().catch(() => {});
  keepHouseSoon();

  const caller: Peer['caller'] = (...known) => ({ ...hostCaller(...known), openCrewLink });
  await serveMcp(process.stdin, process.stdout, { caller, limits: hostLimits, onListed: prepareFirstCall });
  await windDown();
  await keepHouse();
  // A call that was still being checked as the host left may have become a job since.
  await windDown();
  process.exit(0);
}
