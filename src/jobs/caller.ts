import type { Job } from './job.ts';
import type { TaskSpec } from './record.ts';

/** An agent with `crew_tools`, as the server knows it. Nothing here comes from the agent's own word. */
export interface CrewMember {
  job: Job;
  spec: TaskSpec;
  /** Where it works: its private copy, if it has one. */
  folder: string;
  mayDelegate: boolean;
  /** Asks whoever started it, and gives the answer; undefined if `signal` fires first. */
  askLead(question: string, signal: AbortSignal): Promise<string | undefined>;
  /** Gives up its slot while `wait` runs, so that the job it waits for can have it. */
  withoutSlot<T>(wait: () => Promise<T>): Promise<T>;
}

export interface Caller {
  /** For the log. */
  name: string;
  /** The agent that it is itself. */
  agent?: string;
  /** The folder it works in, if it has told us. */
  project?: string;
  /** The folders it may write: none for a read-only caller. Absent: it is not confined. */
  writableRoots?: string[];
  member?: CrewMember;
}
