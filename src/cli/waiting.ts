import { fstatSync } from 'node:fs';
import { currentRecord, waitForJobs } from '../jobs/follow.ts';
import type { Job } from '../jobs/job.ts';
import { checkPromptSize } from '../jobs/plan/limits.ts';
import type { Started } from '../jobs/start.ts';
import { Ending, hasFailed, isFinished } from '../jobs/state.ts';
import { CrewError } from '../system/errors.ts';
import { EXIT, type JsonOption } from './command.ts';
import { exitCodeOf, printResults } from './job-output.ts';
import { warn } from './output.ts';
import { showProgress } from './progress.ts';

// How the commands that start or wait for a job see it through.

async function readStdin(): Promise<string> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of process.stdin) {
    bytes += chunk.length;
    checkPromptSize(bytes, 'The text on stdin');
    chunks.push(chunk);
  }
  return new TextDecoder().decode(Buffer.concat(chunks));
}

interface StdinOption {
  stdin?: boolean;
}

/** Beside typed text, stdin is read only when asked for: a script may have left it open, or be looping over it. */
export async function typedOrPiped(typed: string | undefined, what: string, { stdin }: StdinOption): Promise<string> {
  if (typed === undefined || typed === '-') {
    const piped = typed || stdin || !process.stdin.isTTY ? await readStdin() : '';
    if (piped.trim()) return piped;
    throw new CrewError(
      'bad_input',
      `There is no ${what}.`,
      'Give it in quotes, before any list of paths, or on stdin.',
    );
  }
  if (stdin) return `${typed}\n\n${await readStdin()}`;
  const input = fstatSync(0);
  if (input.isFIFO() || input.isFile()) warn(`stdin is not read; --stdin adds it to the ${what}.`);
  return typed;
}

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
  const records = await waitForJobs([...new Set(ids)], { any, signal, onChange: progress.update }).finally(
    progress.stop,
  );
  printResults(records, options, ids.length > 1);
  const ended = records.filter(isFinished);
  const decisive = any && ended.length > 0 ? ended : records;
  process.exitCode = signal.reason === EXIT.interrupted ? EXIT.interrupted : exitCodeOf(decisive);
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
  const progress = await showProgress();
  const update = (): void => void (isFinished(job.record) || progress.update(job.record));
  update();
  job.watch(update);
  await job.finished;
  progress.stop();
  printResults([job.record], options);
  process.exitCode = wasInterrupted ? EXIT.interrupted : exitCodeOf([job.record]);
  if (job.record.work) await (await import('../jobs/lifetime.ts')).keepHouse();
}

export const attend = ({ id, job }: Started, options: JsonOption): Promise<void> =>
  job ? own(job, options) : waitAndPrint([id], options);

export async function startInBackground(tool: string, input: object, options: JsonOption): Promise<void> {
  const { callDetached } = await import('./detached.ts');
  const record = await currentRecord(await callDetached(tool, input));
  printResults([record], options);
  if (hasFailed(record)) process.exitCode = EXIT.failed;
}
