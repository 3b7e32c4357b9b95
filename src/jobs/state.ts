import type { OwnFields, Usage } from '../agents/agent.ts';
import type { Rights } from '../sandbox/rights.ts';
import type { Change, Work } from '../workspace/workspace.ts';

// What is stored of a job. Users keep these across releases: a change of meaning needs a new version and a migration.

export const FORMAT_VERSION = 1;

export type Status =
  | 'queued'
  | 'running'
  | 'needs_input'
  | 'done'
  | 'verify_failed'
  | 'max_steps'
  | 'conflict'
  | 'skipped'
  | 'timed_out'
  | 'killed'
  | 'interrupted'
  | 'error';

/** A task as it was accepted: all that a later turn needs, from any process. */
export interface TaskSpec {
  /** The user's own folder, which decides config and trust. Differs from `folder` only inside a parent's copy. */
  userFolder: string;
  rights: Rights;
  own: OwnFields;
  /** The model that the task named. */
  model?: string;
  verify?: string;
  isolated: boolean;
  crewTools: boolean;
  outputFile?: string;
  /** False for a confined caller, on whose behalf nothing is written into the project. */
  autoSave: boolean;
  timeoutMs: number;
}

/** One stretch from a prompt or follow-up to a final status. */
export interface Run {
  status: Status;
  startedAt?: number;
  endedAt?: number;
  steps: number;
  usage: Usage;
  /** What it is doing now. */
  activity?: string;
  /** The end of what it has said. */
  lastWords?: string;
  question?: string;
  refused: string[];
  notes: string[];
  changes?: Change[];
  verified?: { passed: boolean; tries: number; output?: string };
  /** What happened and what to do next. */
  failure?: string;
  stderr?: string;
  /** The file in the project that holds the whole answer. */
  savedTo?: string;
}

export interface JobRecord extends Run {
  version: typeof FORMAT_VERSION;
  id: string;
  /** Who does the work, or `batch`. */
  agent: string;
  worker?: string;
  model?: string;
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
  /** The process that runs it, or ran it last. */
  owner: string;
  createdAt: number;
  /** Absent for a batch. */
  spec?: TaskSpec;
  /** A batch's jobs. */
  tasks?: string[];
  session?: string;
  /** Messages that the agent has not had yet. */
  inbox: string[];
  work?: Work;
  /** Set once `output_file` is written: the digest of what was put there. */
  outputDigest?: string;
  idempotency?: { key: string; task: string };
  earlierRuns: Pick<Run, 'status' | 'startedAt' | 'endedAt' | 'steps' | 'usage'>[];
}

/** Every field of a run, blank, so that spreading it over a record clears the last run. */
export const blankRun = (): Run => ({
  status: 'queued',
  startedAt: undefined,
  endedAt: undefined,
  steps: 0,
  usage: {},
  activity: undefined,
  lastWords: undefined,
  question: undefined,
  refused: [],
  notes: [],
  changes: undefined,
  verified: undefined,
  failure: undefined,
  stderr: undefined,
  savedTo: undefined,
});

type HasStatus = { status: Status };

export const isWorking = ({ status }: HasStatus): boolean => status === 'queued' || status === 'running';

export const isFinished = (job: HasStatus): boolean => !isWorking(job) && job.status !== 'needs_input';

export const hasFailed = (job: HasStatus): boolean => isFinished(job) && job.status !== 'done';

export function addUsage(total: Usage, more: Usage): Usage {
  const sum = { ...total };
  for (const figure of ['inputTokens', 'outputTokens', 'costUsd'] as const) {
    if (more[figure] !== undefined) sum[figure] = (sum[figure] ?? 0) + more[figure];
  }
  return sum;
}

/** Ends a run with a status other than `error`. */
export class Ending extends Error {
  readonly status: Status;

  constructor(status: Status, explanation: string) {
    super(explanation);
    this.status = status;
  }
}
