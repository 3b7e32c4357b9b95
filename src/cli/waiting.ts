import { hasFailed, isFinished, type JobHandle, type JobRecord } from '../jobs/index.ts';
import { checkReply } from '../replies/job-reply.ts';
import { EXIT, type JsonOption } from './command.ts';
import { exitCodeOf, printReply, printResults } from './job-output.ts';
import { cliCaller, jobs } from './jobs.ts';
import { print } from './output.ts';
import { showProgress } from './progress.ts';

// How the commands that start or wait for a job see it through.

export async function waitAndPrint(
  ids: string[],
  options: JsonOption & { any?: boolean; timeoutMs?: number },
): Promise<void> {
  const { any, timeoutMs } = options;
  const over = new AbortController();
  const { signal } = over;
  if (timeoutMs !== undefined) setTimeout(() => over.abort(), timeoutMs).unref();
  // Ctrl-C ends only the wait, and the result shows that the job goes on.
  process.once('SIGINT', () => over.abort(EXIT.interrupted));
  const progress = await showProgress();
  const records = await jobs.wait(ids, cliCaller(), { any, signal, onChange: progress.update }).finally(progress.stop);
  await printResults(records, options, ids.length > 1);
  const ended = records.filter(isFinished);
  const decisive = any && ended.length > 0 ? ended : records;
  process.exitCode = signal.reason === EXIT.interrupted ? EXIT.interrupted : exitCodeOf(decisive);
}

/** Waits for a job of this process to its end, questions or not. */
async function untilEnded(id: string): Promise<JobRecord> {
  const progress = await showProgress();
  const signal = new AbortController().signal;
  progress.update(await jobs.check(id, cliCaller()));
  const [record] = await jobs.wait([id], cliCaller(), { signal, pastQuestions: true, onChange: progress.update });
  progress.stop();
  return record as JobRecord;
}

/** This process runs jobs, so it stays until they end. `report` prints what the command was asked for. */
export async function stayForJobs(options: JsonOption, report: () => Promise<JobRecord[]>): Promise<void> {
  let wasInterrupted = false;
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) {
    process.on(signal, () => {
      wasInterrupted = true;
      jobs.stopAll(signal);
    });
  }
  const records = await report();
  // A batch that has resumed. JSON output stays one value, and the batch can be asked for with `wait`.
  for (const id of jobs.running()) {
    const batch = await untilEnded(id);
    if (options.json) continue;
    print('');
    await printReply((replyOptions) => checkReply(batch, replyOptions));
  }
  process.exitCode = wasInterrupted ? EXIT.interrupted : exitCodeOf(records);
  await jobs.finish();
}

/** Sees a job through that this command has started or joined, and prints its result. */
export function printWhenEnded({ id, cancel }: JobHandle, options: JsonOption): Promise<void> {
  if (!cancel) return waitAndPrint([id], options);
  return stayForJobs(options, async () => {
    const record = await untilEnded(id);
    await printResults([record], options);
    return [record];
  });
}

export async function startInBackground(tool: string, input: object, options: JsonOption): Promise<void> {
  const { callDetached } = await import('./detached.ts');
  const record = await jobs.check(await callDetached(tool, input), cliCaller());
  await printResults([record], options);
  if (hasFailed(record)) process.exitCode = EXIT.failed;
}
