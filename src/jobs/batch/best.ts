import pLimit from 'p-limit';
import { advice, tool } from '../../system/advice.ts';
import { toCrewError } from '../../system/errors.ts';
import { reasonToHoldSince, withFilesOf, workVersion } from '../../workspace/index.ts';
import { configFor } from '../plan/config.ts';
import type { BatchRecord, Standing, TaskRecord } from '../record.ts';
import { withVerdict } from '../review/findings.ts';
import { commandsAtOnce } from '../review/proofs.ts';
import type { Run } from '../run/run.ts';
import { isTestFile } from '../run/test-files.ts';
import { copiesOf, runLent } from '../run/verify.ts';
import { batchEnding, type Ending, ending, isCandidate, isDone, needsLook } from '../state.ts';
import { landWinner } from '../work.ts';

// Best-of-N: candidates hold their work, and the best of them lands.

const testsOf = ({ changes = [] }: TaskRecord): string[] => changes.map(({ path }) => path).filter(isTestFile);

const hasNewTests = ({ changes = [] }: TaskRecord): boolean =>
  changes.some(({ path, kind }) => kind !== 'deleted' && isTestFile(path));

/** Tests do not count, or writing them would lose. */
const linesChanged = ({ changes = [] }: TaskRecord): number =>
  changes.filter(({ path }) => !isTestFile(path)).reduce((sum, { added = 1, removed = 0 }) => sum + added + removed, 0);

/** Whether a candidate passes the author's verify with the author's tests. Its own are left out, as the two may clash. */
async function passesTestsOf(author: TaskRecord, candidate: TaskRecord, { caller, signal }: Run): Promise<boolean> {
  const { verify, rights, userFolder } = author.spec;
  if (author === candidate || !verify || !author.work || !candidate.work) return true;
  const own = await workVersion(candidate.work, 'after', { showing: rights, signal });
  const untested = await withFilesOf(own, candidate.work, 'before', testsOf(candidate));
  const version = await withFilesOf(untested, author.work, 'after', testsOf(author));
  if (version.tree === own.tree && verify === candidate.spec.verify) return true;
  const timeoutMs = configFor(userFolder, caller).verifyTimeoutMs;
  return (await runLent(verify, copiesOf(version, signal), { rights, timeoutMs, signal })).code === 0;
}

const findingsOf = ({ reviewed }: TaskRecord): number | undefined =>
  reviewed && !reviewed.failure ? withVerdict(reviewed.findings, 'reproduced').length : undefined;

/** One of two such candidates has a wrong test or wrong code, and its size does not say which. */
const contradict = (a: Standing, b: Standing): boolean =>
  a.passes === b.passes &&
  a.findings === b.findings &&
  a.failsTestsOf.includes(b.task) &&
  b.failsTestsOf.includes(a.task);

/** The best first. Of equals, the one that was listed first. */
async function rank(run: Run<BatchRecord>, candidates: TaskRecord[]): Promise<Standing[]> {
  run.progress({ activity: "running the candidates' tests on each other" });
  const authors = candidates.filter((task) => task.spec.verify && hasNewTests(task));
  const inTurn = pLimit(Math.min(...candidates.map(({ spec }) => commandsAtOnce(spec.rights))));
  const trials = candidates.map((candidate) => authors.map((author) => inTurn(passesTestsOf, author, candidate, run)));
  // None may still be running when the batch ends.
  await Promise.allSettled(trials.flat());
  run.signal.throwIfAborted();
  const standingOf = async (candidate: TaskRecord, index: number): Promise<Standing> => {
    const passed = await Promise.all(trials[index] ?? []);
    return {
      job: candidate.id,
      task: candidate.taskId ?? '',
      passes: passed.filter(Boolean).length,
      failsTestsOf: authors.filter((_, at) => !passed[at]).map(({ taskId }) => taskId ?? ''),
      findings: findingsOf(candidate),
      lines: linesChanged(candidate),
    };
  };
  // Work that its reviewer could not judge comes after work that was judged.
  const faults = ({ findings }: Standing): number => findings ?? Number.MAX_SAFE_INTEGER;
  const standings = await Promise.all(candidates.map(standingOf));
  return standings.sort((a, b) => b.passes - a.passes || faults(a) - faults(b) || a.lines - b.lines);
}

export async function concludeBest(run: Run<BatchRecord>, tasks: TaskRecord[]): Promise<Ending> {
  const { record } = run;
  const candidates = tasks.filter(isCandidate);
  if (tasks.some(isDone) || candidates.length === 0) return batchEnding(record, tasks);
  const ranking = await rank(run, candidates);
  run.save({ ranking });
  const [first, ...rest] = ranking as [Standing, ...Standing[]];
  const winner = candidates.find(({ id }) => id === first.job) as TaskRecord;
  if (needsLook(winner)) return ending.winnerWaits(winner, winner.advice ?? winner.failure);
  const rival = rest.find((other) => contradict(first, other));
  if (rival) {
    const why = `It and ${rival.task} (${rival.job}) fail each other's new tests, so a test may be wrong.`;
    return ending.winnerWaits(
      winner,
      advice`${why} Compare them with ${tool('diff_job')}, then ${tool('apply_job')} one.`,
    );
  }
  if (record.batch?.land === false) return ending.ready();
  try {
    const { position } = record.batch ?? {};
    const reason = position && (await reasonToHoldSince(position, record.folder));
    if (reason) return ending.winnerWaits(winner, reason);
    await landWinner(run.job.owner.job(winner.id), winner, run);
    return ending.done();
  } catch (error) {
    run.signal.throwIfAborted();
    return ending.winnerWaits(winner, toCrewError(error).advice);
  }
}
