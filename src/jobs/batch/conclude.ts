import type { Advice } from '../../system/advice.ts';
import { changesOfWork, hasUnlandedWork, projectVersion } from '../../workspace/index.ts';
import { configFor } from '../plan/config.ts';
import { allowedFor } from '../plan/rights.ts';
import type { BatchRecord, TaskRecord } from '../record.ts';
import type { Author } from '../run/new-tests.ts';
import { doubtAboutChecks } from '../run/original-checks.ts';
import type { Run } from '../run/run.ts';
import { copiesOf, runVerify } from '../run/verify.ts';
import { batchEnding, type Ending, ending, isDone, isReady } from '../state.ts';

/** The tasks whose work is in `root` without the lead having applied it, the latest first. */
async function authorsAmong(tasks: TaskRecord[], root: string, signal: AbortSignal): Promise<Author[]> {
  const authors: Author[] = [];
  for (const { work, spec, applied } of tasks.toSorted((a, b) => (b.endedAt ?? 0) - (a.endedAt ?? 0))) {
    if (applied || work?.root !== root || hasUnlandedWork(work)) continue;
    authors.push({ work, owns: spec.rights.owns, changes: await changesOfWork(work, signal) });
  }
  return authors;
}

/** Why the combined result does not pass. It is verified in a copy, so that nothing is left behind in the project. */
async function objectionTo(run: Run<BatchRecord>, records: TaskRecord[], verify: string): Promise<Advice | undefined> {
  const { folder, verified, tasks } = run.record;
  const config = configFor(folder, run.caller);
  const allow = allowedFor(run.caller, config, folder);
  const rights = { write: true, shell: true, directories: [], files: [], allow, ignored: config.copyIgnored };
  const version = await projectVersion(folder, { showing: rights, packagesFrom: tasks, signal: run.signal });
  const limits = { rights, timeoutMs: config.verifyTimeoutMs, tries: (verified?.tries ?? 0) + 1 };
  if (await runVerify(run, verify, copiesOf(version, run.signal), limits)) {
    return 'The combined result fails verify. Landed tasks stay; have one of them mend it.';
  }
  const authors = await authorsAmong(records, version.store.root, run.signal);
  return doubtAboutChecks(run, authors, { ...limits, verify, result: async () => version });
}

/** How a batch ends whose tasks have all ended. */
export async function concludeBatch(run: Run<BatchRecord>, tasks: TaskRecord[]): Promise<Ending> {
  const { kind, verify } = run.record.batch ?? {};
  if (kind === 'review') return (await import('../review/conclude.ts')).concludeReview(run, tasks);
  if (kind === 'best') return (await import('./best.ts')).concludeBest(run, tasks);
  // While work waits to be applied there is no combined result yet.
  const objection = verify && tasks.some(isDone) && !tasks.some(isReady) && (await objectionTo(run, tasks, verify));
  return objection ? ending.verifyFailed(objection) : batchEnding(run.record, tasks);
}
