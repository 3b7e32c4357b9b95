import type { CrewLink } from '../agents/agent.ts';
import type { CopyLayout } from '../sandbox/view.ts';
import type { TaskRecord } from './record.ts';
import type { Run } from './run/run.ts';

/** An agent with `crew_tools`, as the server knows it. Nothing here comes from the agent's own word. */
export interface CrewMember {
  run: Run<TaskRecord>;
  /** Where it works: its private copy, if it has one. */
  folder: string;
  copy?: CopyLayout;
  mayDelegate: boolean;
  /** Fires when the agent is gone. A call of its own that is still under way then starts nothing. */
  gone: AbortSignal;
  /** Asks whoever started it, and gives the answer; undefined if `signal` fires first. */
  askLead(question: string, signal: AbortSignal): Promise<string | undefined>;
  /** Gives up its slot while `wait` runs, so that the job it waits for can have it. Has it back by `deadline`. */
  withoutSlot<T>(wait: () => Promise<T>, deadline: AbortSignal): Promise<T>;
}

export type OpenCrewLink = CrewLink & { close(): void };

export interface Caller {
  /** For the log. */
  name: string;
  /** A person at the command line, and no model. */
  isUser?: boolean;
  /** The agent that it is itself. */
  agent?: string;
  /** The folder it works in, if it has told us. */
  project?: string;
  /** All the folders that its host has open. */
  roots?: string[];
  /** The folders it may write: none for a read-only caller. Absent: its host does not confine it. */
  writableRoots?: string[];
  member?: CrewMember;
  /** Gives the tools to an agent that it starts with `crew_tools`. */
  openCrewLink(member: CrewMember): Promise<OpenCrewLink>;
}
