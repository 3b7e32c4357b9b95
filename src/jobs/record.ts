import type { OwnFields, Usage } from '../agents/agent.ts';
import type { Rights } from '../sandbox/rights.ts';
import type { Advice } from '../system/advice.ts';
import type { Change, Pinned, Position, Work } from '../workspace/index.ts';
import type { Finding } from './review/findings.ts';

// What is stored of a job. Users keep these across releases: a change of meaning needs a new version and a migration.
// A record is never changed in place. Its status changes only in state.ts.

export const FORMAT_VERSION = 1;

export type Status =
  | 'queued'
  | 'running'
  | 'needs_input'
  | 'done'
  | 'ready'
  | 'verify_failed'
  | 'unchanged'
  | 'blocked'
  | 'max_steps'
  | 'over_budget'
  | 'conflict'
  | 'skipped'
  | 'timed_out'
  | 'killed'
  | 'interrupted'
  | 'error';

/** A task as it was accepted: all that a later run needs, in any process. */
export interface TaskSpec {
  /** The user's own folder, which decides config and trust. Differs from `folder` only inside a parent's copy. */
  userFolder: string;
  rights: Rights;
  /** What goes into the prompt, where some entry ends in lines, as `:10-20`. Otherwise that is `rights.files`. */
  files?: string[];
  own: OwnFields;
  /** The model that the task named. */
  model?: string;
  verify?: string;
  isolated: boolean;
  /** False: work that passes waits as `ready`. */
  land?: boolean;
  /** It has the right to write, but was not asked to, so it may end without a change. */
  mayChangeNothing?: boolean;
  /** The agent or profile that reviews its work before that lands. */
  reviewer?: string;
  /** Set for a task of a review. */
  review?: ReviewerSpec;
  crewTools: boolean;
  outputFile?: string;
  /** False for a confined caller, on whose behalf nothing is written into the project. */
  autoSave: boolean;
  timeoutMs: number;
  /** The jobs of its batch that must be `done` first. */
  after?: string[];
  /** Those that own some of the same files, and must only have ended. */
  behind?: string[];
}

export interface ReviewerSpec {
  /** The agent or profile that was asked. */
  name: string;
  /** The code under review. */
  pinned: Pinned;
  /** The files in its part of the diff. */
  paths?: string[];
}

/** How a task's work stands with its `reviewer`. */
export interface Reviewed {
  /** The review, if one could be started. */
  job?: string;
  usage?: Usage;
  /** Those that are unproved, and those whose proof still fails. */
  findings: Finding[];
  /** How many reproduced findings the worker has mended. */
  mended: number;
  /** Why the review says too little for the work to land. */
  failure?: string;
}

/** How a candidate of a `best` batch did. */
export interface Standing {
  job: string;
  task: string;
  /** How many candidates' new tests it passes, its own included. */
  passes: number;
  failsTestsOf: string[];
  /** Reproduced findings that remain. Absent unless a reviewer has judged it. */
  findings?: number;
  /** Lines changed outside tests. */
  lines: number;
}

/** What a batch does with its tasks' results. */
export interface BatchSpec {
  /** `all`: each task lands. `race`: only the first to pass. `best`: only the best. `review`: its tasks are reviewers. */
  kind: 'all' | 'race' | 'best' | 'review';
  /** For the combined result. */
  verify?: string;
  /** For `best`. False: the winner waits too. */
  land?: boolean;
  /** For `best`: where the user stood in git when it began. */
  position?: Position;
  /** For `review`: the code under review. */
  pinned?: Pinned;
}

/** What a run reports as it goes. */
export interface Progress {
  steps: number;
  usage: Usage;
  /** What it is doing now. */
  activity?: string;
  /** The end of what it has said. */
  lastWords?: string;
  refused: string[];
  /** What kinds of access were refused, where the agent says. */
  refusedAccess?: ('read' | 'write')[];
  notes: string[];
  changes?: Change[];
  /** `log` is the file with the whole output, where `output` is only a part. */
  verified?: { passed: boolean; tries: number; output?: string; log?: string };
  stderr?: string;
  /** The file in the project that holds the whole answer. */
  savedTo?: string;
  /** Of a `best` batch, the best first. */
  ranking?: Standing[];
}

/** Where a run stands. A run lasts from a prompt or follow-up to a final status. */
export interface RunState {
  status: Status;
  startedAt?: number;
  endedAt?: number;
  question?: string;
  /** Why it is not `done`, and what to do next. */
  failure?: string;
  /** The same for a front end to word, where it names tools or fields. */
  advice?: Advice;
  /** The process that runs it, or ran it last. */
  owner: string;
  earlierRuns: EarlierRun[];
}

export type EarlierRun = Pick<RunState & Progress, 'status' | 'startedAt' | 'endedAt' | 'steps' | 'usage' | 'verified'>;

/** What is settled when a job is made. */
export interface Identity {
  version: typeof FORMAT_VERSION;
  id: string;
  /** The start of the prompt. */
  summary: string;
  caller: string;
  /** The project under which it is listed. */
  project: string;
  /** The working directory. */
  folder: string;
  /** The batch it belongs to, or the job that asked for it. */
  parent?: string;
  /** Its id within its batch. */
  taskId?: string;
  /** 1 for a job that a host asked for. */
  depth: number;
  createdAt: number;
  idempotency?: { key: string; task: string };
}

export interface WorkerName {
  /** Who does the work, or `batch` or `review`. */
  agent: string;
  worker?: string;
  model?: string;
}

/** What a job carries from one run to the next. */
export interface History extends WorkerName {
  /** The agent's id for its conversation. */
  session?: string;
  /** Messages that the agent has not had yet. */
  inbox: string[];
  work?: Work;
  /** Set once `output_file` is written: the digest of what was put there. */
  outputDigest?: string;
  /** Those who handed the job on, each with what it had spent. */
  earlierWorkers?: (WorkerName & { usage: Usage })[];
  /** What the jobs that it started have spent. */
  delegatedUsage?: Usage;
  reviewed?: Reviewed;
  /** Someone has chosen to land its work, with whatever that did to the tests. */
  applied?: boolean;
  /** Its writes have been taken back. */
  undone?: boolean;
}

type Common = Identity & RunState & Progress & History;

export type TaskRecord = Readonly<Common & { spec: TaskSpec; tasks?: undefined; batch?: undefined }>;

/** Without `batch`, which the first release did not store, it cannot be resumed. */
export type BatchRecord = Readonly<Common & { tasks: string[]; batch?: BatchSpec; spec?: undefined }>;

export type JobRecord = TaskRecord | BatchRecord;

/** The fields that a run may write. */
export type Update = Partial<Progress & History & { spec: TaskSpec }>;

export function addUsage(total: Usage, more: Usage = {}, sign: 1 | -1 = 1): Usage {
  const sum = { ...total };
  for (const figure of ['inputTokens', 'outputTokens', 'costUsd'] as const) {
    if (more[figure]) sum[figure] = (sum[figure] ?? 0) + sign * more[figure];
    else if (more[figure] === 0) sum[figure] ??= 0;
  }
  return sum;
}

export const sumUsage = (usages: (Usage | undefined)[]): Usage =>
  usages.reduce((sum: Usage, usage) => addUsage(sum, usage), {});

/** Of all its runs. A batch's figure is its tasks' sum already. */
export const totalUsage = (record: JobRecord): Usage =>
  record.tasks ? record.usage : sumUsage([...record.earlierRuns, record].map(({ usage }) => usage));

/** What each worker of a job has spent, the present one last. */
export function usageByWorker(record: JobRecord): (WorkerName & { usage: Usage })[] {
  const { agent, worker, model, earlierWorkers = [] } = record;
  const usage = addUsage(totalUsage(record), sumUsage(earlierWorkers.map((earlier) => earlier.usage)), -1);
  return [...earlierWorkers, { agent, worker, model, usage }];
}
