import { Jobs } from '../jobs/index.ts';
import { sandboxWorks } from '../sandbox/sandbox.ts';
import { reportFault } from '../system/errors.ts';
import { openCrewLink } from './crew.ts';
import { hostCaller, hostLimits } from './host.ts';
import { serveMcp } from './server.ts';

/** The detached server: it serves its host, then finishes its background jobs, then exits. */
export async function serveHost(): Promise<never> {
  const jobs = new Jobs();
  const stop = (cause: string): void => void jobs.interrupt(cause).finally(() => process.exit(1));
  for (const signal of ['SIGTERM', 'SIGINT', 'SIGHUP']) process.on(signal, () => stop(signal));
  // Its host may have gone, and then nobody else is there to end its agents.
  process.on('uncaughtException', (error) => stop(reportFault(error).message));
  // One job's fault must not take the others with it.
  process.on('unhandledRejection', reportFault);

  jobs.serveHost();
  await serveMcp(process.stdin, process.stdout, {
    jobs,
    caller: (...known) => ({ ...hostCaller(...known), openCrewLink: (member) => openCrewLink(jobs, member) }),
    limits: hostLimits,
    // While the host's model is still thinking.
    onListed: () => Promise.all([sandboxWorks(), jobs.prepare()]),
  });
  await jobs.finish();
  process.exit(0);
}
