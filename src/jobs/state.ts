import { type Advice, advice, field, tool, worded } from '../system/advice.ts';
import { CrewError } from '../system/errors.ts';
import { plural, someOf } from '../system/text.ts';
import type { BatchRecord, JobRecord, Progress, Reviewed, RunState, Status, TaskRecord } from './record.ts';

// Every change of a job's status. docs/architecture.md draws them.

type HasStatus = { status: Status };

export const isWorking = ({ status }: HasStatus): boolean => status === 'queued' || status === 'running';

export const isFinished = (job: HasStatus): boolean => !isWorking(job) && job.status !== 'needs_input';

export const isDone = ({ status }: HasStatus): boolean => status === 'done';

export const isReady = ({ status }: HasStatus): boolean => status === 'ready';

export const hasFailed = (job: HasStatus): boolean => isFinished(job) && !isDone(job) && !isReady(job);

/** `ready` for a reason other than that the task asked for it. */
export const needsLook = (record: JobRecord): boolean => isReady(record) && record.failure !== undefined;

/** How a run ends, and why. It may be thrown, or given as the reason of an abort. */
export class Ending extends Error {
  readonly status: Status;
  readonly advice?: Advice;

  constructor(status: Status, why?: Advice) {
    super(why && worded(why));
    this.status = status;
    this.advice = why;
  }
}

const MESSAGE_JOB = tool('message_job');
const TAKE_UP = advice`${MESSAGE_JOB} takes it up again.`;

/** The only way to make an Ending, so that each status is chosen here. */
export const ending = {
  done: (): Ending => new Ending('done'),
  /** Without a reason, the task asked for it. */
  ready: (reason?: Advice): Ending => new Ending('ready', reason),
  winnerWaits: ({ id, taskId }: JobRecord, reason?: Advice): Ending =>
    new Ending('ready', advice`${taskId} (${id}) ranks first, but has not landed. ${reason}`),
  verifyFailed: (why: Advice): Ending => new Ending('verify_failed', why),
  unchanged: (wasRefused: boolean): Ending =>
    new Ending(
      'unchanged',
      wasRefused
        ? 'It changed nothing: what it tried was refused. Check the task against its rights.'
        : advice`It changed nothing, also when it was asked again. ${MESSAGE_JOB} can say what is missing.`,
    ),
  blocked: (reason: string): Ending =>
    new Ending('blocked', advice`It cannot go on: ${reason}\nAnswer with ${MESSAGE_JOB}.`),
  overBudget: (limit: string): Ending =>
    new Ending('over_budget', advice`It reached the config's budget of ${limit}. Once that is raised, ${TAKE_UP}`),
  conflict: (paths: string[]): Ending =>
    new Ending(
      'conflict',
      advice`It clashes with changes made meanwhile in ${someOf(paths)}. ${MESSAGE_JOB} has it redo its edits on top of them.`,
    ),
  skipped: ({ taskId, status }: JobRecord): Ending =>
    new Ending('skipped', `It comes after ${taskId}, which is ${status}, and starts once that is done.`),
  timedOut: (limitMs: number): Ending =>
    new Ending(
      'timed_out',
      advice`It ran past its limit of ${limitMs} ms. ${MESSAGE_JOB} continues it; ${field('timeout_ms')} sets the limit.`,
    ),
  killed: (by: string): Ending => new Ending('killed', advice`Killed by ${by}. ${TAKE_UP}`),
  signalled: (signal: string): Ending => new Ending('killed', advice`Stopped by ${signal}. ${TAKE_UP}`),
  cancelled: (): Ending => new Ending('killed', 'Its call was cancelled, or its host went away.'),
  lostRace: (winner: string): Ending => new Ending('killed', `${winner} won the race.`),
  interrupted: (cause?: string): Ending =>
    new Ending(
      'interrupted',
      advice`The crewmesh process that ran it ended. ${TAKE_UP}${cause && ` (Cause: ${cause})`}`,
    ),
  /** `reason` is why the parent was stopped, if it was. */
  withParent: (parent: string, reason: unknown): Ending =>
    new Ending(
      reason instanceof Ending && reason.status === 'interrupted' ? 'interrupted' : 'killed',
      advice`Its parent ${parent} ended. ${TAKE_UP}`,
    ),
  failed: (code: CrewError['code'], why: Advice): Ending => new Ending(code === 'max_steps' ? code : 'error', why),
};

/** How work ends that has passed verify but not its reviewer, if it has not. */
export function heldByReview(reviewed: Reviewed | undefined): Ending | undefined {
  if (reviewed?.failure) return ending.ready(`Its review did not succeed: ${reviewed.failure}`);
  const open = reviewed?.findings.filter(({ verdict }) => verdict === 'reproduced').length;
  return open ? ending.ready(`Its reviewer reproduced ${plural(open, 'finding')} that it has not mended.`) : undefined;
}

/** Whether a task of a `best` batch is ranked. Findings only lower its rank, but changed tests rule it out. */
export const isCandidate = (task: TaskRecord): boolean =>
  isReady(task) && (!needsLook(task) || task.failure === heldByReview(task.reviewed)?.message);

/** A review fails unless some reviewer has answered on each part of its subject. `silent` are those that never did. */
export function reviewEnding(tasks: TaskRecord[], silent: TaskRecord[], unreviewed: string[]): Ending {
  const isAllSilent = silent.length === tasks.length;
  if (!isAllSilent && unreviewed.length === 0) return ending.done();
  const what = isAllSilent ? 'Nothing was reviewed: every reviewer failed' : `Not reviewed: ${someOf(unreviewed)}`;
  const status = silent.every((task) => task.status === 'over_budget') ? 'over_budget' : 'error';
  return new Ending(
    status,
    advice`${what}. ${MESSAGE_JOB} to a reviewer's job takes it up again, and the review with it.`,
  );
}

/** Whether a stronger model might succeed where a run ended so. */
export const mayEscalate = ({ status }: Ending): boolean =>
  ['verify_failed', 'max_steps', 'unchanged', 'blocked'].includes(status);

/** How a batch ends whose tasks have all ended, leaving aside its own verify. */
export function batchEnding({ batch }: BatchRecord, tasks: TaskRecord[]): Ending {
  const needsOne = batch?.kind === 'race' || batch?.kind === 'best';
  const open = tasks.filter((task) => !isDone(task));
  if (needsOne ? open.length < tasks.length : open.length === 0) return ending.done();

  const idsOf = (some: TaskRecord[]): string => someOf(some.map(({ taskId }) => taskId ?? ''));
  const failed = open.filter(hasFailed);
  // A task that was skipped is never the cause, and in a race one that tried says more than one that gave up.
  const causes = failed.filter(({ status }) => status !== 'skipped');
  const cause = (needsOne && causes.find(({ status }) => status !== 'unchanged')) || causes[0];
  const held = open.filter(isReady);
  if (held.length > 0 && (needsOne || !cause)) {
    const doubtful = held.filter(needsLook);
    const needsNoLook = needsOne ? doubtful.length < held.length : doubtful.length === 0;
    return ending.ready(needsNoLook ? undefined : `Not landed: ${idsOf(doubtful)}.`);
  }
  const why = advice`Not done: ${idsOf(open)}. ${MESSAGE_JOB} to a task's job takes it up again, and the batch with it.`;
  return new Ending((cause ?? open[0])?.status ?? 'error', why);
}

export type StatusEvent =
  /** It has left the queue. */
  | { type: 'started' }
  /** It waits for an answer, or with `asks: false` goes on. A batch asks through its tasks, and has no question. */
  | { type: 'asks'; asks: boolean; question?: string }
  | { type: 'ended'; ending: Ending }
  /** A new run begins, in the process `owner`. */
  | { type: 'resumed'; owner: string }
  /** Its work has been landed by `apply`. */
  | { type: 'applied' };

const MAY_HAPPEN: Record<StatusEvent['type'], (job: HasStatus) => boolean> = {
  started: ({ status }) => status === 'queued',
  asks: ({ status }) => status === 'running' || status === 'needs_input',
  ended: (job) => !isFinished(job),
  resumed: isFinished,
  applied: isFinished,
};

/** The start of a run. It has every field, so that spreading it over a record clears the run before. */
export const queuedRun = (owner: string): RunState & Progress => ({
  status: 'queued',
  owner,
  earlierRuns: [],
  startedAt: undefined,
  endedAt: undefined,
  steps: 0,
  usage: {},
  activity: undefined,
  lastWords: undefined,
  question: undefined,
  refused: [],
  refusedAccess: undefined,
  notes: [],
  changes: undefined,
  verified: undefined,
  failure: undefined,
  advice: undefined,
  stderr: undefined,
  savedTo: undefined,
  ranking: undefined,
});

function changesOf(record: JobRecord, event: StatusEvent): Partial<RunState & Progress> {
  switch (event.type) {
    case 'started':
      return { status: 'running', startedAt: Date.now() };
    case 'asks':
      return { status: event.asks ? 'needs_input' : 'running', question: event.question };
    case 'ended': {
      const { status, message, advice: why } = event.ending;
      const reason = { failure: message || undefined, advice: typeof why === 'string' ? undefined : why };
      return { status, ...reason, endedAt: Date.now(), activity: undefined, question: undefined };
    }
    case 'resumed': {
      const { status, startedAt, endedAt, steps, usage, verified } = record;
      // The output stays, for a worker that takes over after a run that never got as far as verify.
      const earlier = {
        status,
        startedAt,
        endedAt,
        steps,
        usage,
        verified: verified && { ...verified, log: undefined },
      };
      return { ...queuedRun(event.owner), earlierRuns: [...record.earlierRuns, earlier] };
    }
    case 'applied':
      // Work that never passed does not become `done` by being applied.
      return isReady(record) ? { status: 'done', failure: undefined, advice: undefined } : {};
  }
}

/** The record after `event`. */
export function transition<Record extends JobRecord>(record: Record, event: StatusEvent): Record {
  if (!MAY_HAPPEN[event.type](record))
    throw new Error(`"${event.type}" cannot happen to a job that is ${record.status}`);
  return { ...record, ...changesOf(record, event) };
}

export function requireEnded({ id, status }: JobRecord): void {
  if (!isFinished({ status })) throw new CrewError('refused', `${id} is ${status}.`, 'Wait for it, or kill it first.');
}
