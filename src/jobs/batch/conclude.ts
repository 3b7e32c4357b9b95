import { projectVersion } from '../../workspace/index.ts';
import { configFor } from '../plan/config.ts';
import { allowedFor } from '../plan/rights.ts';
import type { BatchRecord, TaskRecord } from '../record.ts';
import type { Run } from '../run/run.ts';
import { copiesOf, runVerify } from '../run/verify.ts';
import { batchEnding, type Ending, ending, isDone, isReady } from '../state.ts';

/** In a private copy, so that what the command leaves behind stays out of the project. */
async function passesTogether(run: Run<BatchRecord>, command: string): Promise<boolean> {
  const { folder, verified, tasks } = run.record;
  const config = configFor(folder, run.caller);
  const allow = allowedFor(run.caller, config, folder);
  const rights = { write: true, shell: true, directories: [], files: [], allow, ignored: config.copyIgnored };
  const version = await projectVersion(folder, { showing: rights, packagesFrom: tasks, signal: run.signal });
  const limits = { rights, timeoutMs: config.verifyTimeoutMs, tries: (verified?.tries ?? 0) + 1 };
  return !(await runVerify(run, command, copiesOf(version, run.signal), limits));
}

/** How a batch ends whose tasks have all ended. */
export async function concludeBatch(run: Run<BatchRecord>, tasks: TaskRecord[]): Promise<Ending> {
  const { kind, verify } = run.record.batch ?? {};
  if (kind === 'review') return (await import('../review/conclude.ts')).concludeReview(run, tasks);
  if (kind === 'best') return (await import('./best.ts')).concludeBest(run, tasks);
  // While work waits to be applied there is no combined result yet.
  if (verify && tasks.some(isDone) && !tasks.some(isReady) && !(await passesTogether(run, verify))) {
    return ending.verifyFailed('The combined result fails verify. Landed tasks stay; have one of them mend it.');
  }
  return batchEnding(run.record, tasks);
}
