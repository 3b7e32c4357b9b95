import { text } from 'node:stream/consumers';
import { currentRecord, waitForJobs } from '../jobs/follow.ts';
import type { Job } from '../jobs/job.ts';
import { Ending, isFinished } from '../jobs/record.ts';
import type { Started } from '../jobs/start.ts';
import { CrewError } from '../system/errors.ts';
import { launcherScript } from '../system/locations.ts';
import { EXIT, type JsonOption } from './command.ts';
import { CLI_NAME, exitCodeOf, printResults } from './job-output.ts';
import { showProgress } from './progress.ts';

// How the commands that start or wait for a job see it through.

export async function typedOrPiped(typed: string | undefined, what: string): Promise<string> {
  if (typed !== undefined && typed !== '-') return typed;
  if (!process.stdin.isTTY || typed === '-') return text(process.stdin);
  throw new CrewError('bad_input', `There is no ${what}.`, 'Give it in quotes, before any list of paths, or on stdin.');
}

export async function waitAndPrint(
  ids: string[],
  options: JsonOption & { any?: boolean; timeoutMs?: number },
): Promise<void> {
  const { any, timeoutMs } = options;
  const signal = timeoutMs === undefined ? new AbortController().signal : AbortSignal.timeout(timeoutMs);
  const progress = showProgress();
  const records = await waitForJobs(ids, { any, signal, onChange: progress.update }).finally(progress.stop);
  printResults(records, options);
  const ended = records.filter(isFinished);
  process.exitCode = exitCodeOf(any && ended.length > 0 ? ended : records);
}

/** This process owns the job, so it stays until the end, questions or not. */
async function own(job: Job, options: JsonOption): Promise<void> {
  let wasInterrupted = false;
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) {
    process.on(signal, () => {
      wasInterrupted = true;
      void job.stop(new Ending('killed', `Stopped by ${signal}. \`crewmesh message\` takes it up again.`));
    });
  }
  const progress = showProgress();
  job.watch(() => isFinished(job.record) || progress.update(job.record));
  await job.finished;
  progress.stop();
  printResults([job.record], options);
  process.exitCode = wasInterrupted ? EXIT.interrupted : exitCodeOf([job.record]);
  if (job.record.work) await (await import('../jobs/lifetime.ts')).keepHouse();
}

export const attend = ({ id, job }: Started, options: JsonOption): Promise<void> =>
  job ? own(job, options) : waitAndPrint([id], options);

/** A job that outlives this command needs a detached server, which is what a host gets. */
export async function startInBackground(tool: string, input: object, options: JsonOption): Promise<void> {
  const { connect } = await import('../mcp/client.ts');
  const env = { ...process.env, CREWMESH_PROVIDER: '' };
  const server = await connect(CLI_NAME, { file: process.execPath, args: [launcherScript(), 'mcp'], env });
  try {
    const reply = await server.call(tool, { ...input, background: true });
    const id = /^job_\w{8}/.exec(reply.text)?.[0];
    if (!id) throw new CrewError('refused', reply.text, '');
    printResults([await currentRecord(id)], options);
    if (reply.isError) process.exitCode = EXIT.failed;
  } finally {
    await server.close();
  }
}
