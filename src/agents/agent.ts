import type * as z from 'zod';
import type { LoadedConfig } from '../config/load.ts';
import type { WorkerProfile } from '../config/schema.ts';
import type { Rights } from '../sandbox/rights.ts';
import type { CopyLayout } from '../sandbox/view.ts';

/** A figure that the agent did not report is left out, never guessed. */
export interface Usage {
  inputTokens?: number;
  outputTokens?: number;
  costUsd?: number;
}

export type AgentEvent =
  /** The id that resumes this conversation. Sent as early as it is known. */
  | { type: 'session'; id: string }
  | { type: 'model'; name: string }
  /** The next piece of what the agent says. The pieces are joined as they are. */
  | { type: 'text'; text: string }
  /** A tool call has started. */
  | { type: 'step'; title: string }
  /** Added to the job's totals. */
  | { type: 'usage'; usage: Usage }
  /** The agent tried something that its rights do not cover. */
  | { type: 'refused'; what: string; access?: 'read' | 'write' }
  /** One short sentence that the lead should see, such as that there was no shell. */
  | { type: 'note'; text: string }
  /** It is waiting out a passing fault. The job shows `text` as its activity. */
  | { type: 'waiting'; text: string }
  /** The end of the CLI's stderr, sent before a turn fails. */
  | { type: 'stderr'; text: string };

export type Emit = (event: AgentEvent) => void;

export interface Image {
  /** image/png, image/jpeg, image/gif or image/webp. */
  mediaType: string;
  bytes: Buffer;
}

export interface Conversation {
  /**
   * Sends a prompt, unchanged, and resolves to the final answer on the agent's own end-of-turn event. Rejects with a
   * CrewError that names the cause, start-up failures included. One turn at a time. A question that the agent could not
   * put is the answer's last line: see blocked.ts.
   */
  turn(prompt: string, emit: Emit, images?: Image[]): Promise<string>;
  /**
   * Hands a message to the running turn, and settles by that turn's end. True: it is in the conversation, where a kill
   * cannot lose it. False: it was not delivered, and the caller sends it later.
   * Absent where the agent cannot be steered.
   */
  steer?(message: string): Promise<boolean>;
  /** False once it can take no further turn, as after its process has died. */
  isOpen(): boolean;
  /** Ends every process it started, and makes a running turn reject. May be called at any time, and more than once. */
  close(): Promise<void>;
}

/** The crewmesh tools of an agent with `crew_tools`: as a stdio MCP server for a CLI, or to call in this process. */
export interface CrewLink {
  command: string;
  args: string[];
  tools: { name: string; description: string; inputSchema: Record<string, unknown> }[];
  call(name: string, input: unknown, signal: AbortSignal): Promise<{ text: string; isError: boolean }>;
}

/** The task fields that only some agents take. */
export interface OwnFields {
  reasoning_effort?: string;
  allowed_tools?: string[];
  approval_mode?: string;
  contract?: string;
}

export interface ConversationSetup {
  /** For a writer in a private copy. */
  copy?: CopyLayout;
  /** Where it works: the project or a private copy. Absolute and real. */
  folder: string;
  /** The user's own folder, which `folder` is or stands for. The user's trust settings name this one. */
  project: string;
  rights: Rights;
  model?: string;
  own: OwnFields;
  profile?: WorkerProfile;
  config: LoadedConfig;
  /** The name of the backend whose slot the job holds. */
  backend: string;
  /** An earlier `session` id. If the agent has lost it, the turn fails with `lost_conversation`. */
  resume?: string;
  crew?: CrewLink;
  /** The job's private folder, for an agent whose history we keep. Absent for a conversation opened ahead. */
  jobFolder?: string;
}

/** Something with a limited number of slots: a vendor's CLI, a model server. */
export interface Backend {
  name: string;
  slots: number;
}

export interface Readiness {
  ready: boolean;
  /** Its version and login, or what is wrong and how to mend it. Never a key. */
  detail: string;
  /** Which login pays, such as "Claude Max subscription" or "ANTHROPIC_API_KEY". Never a key. */
  login?: string;
  /** The names that `model` takes, where the CLI lists them. */
  models?: string[];
  /** What is left of its tightest quota, where the CLI says. `resetsAt` is in milliseconds since 1970. */
  headroom?: { percentLeft: number; resetsAt?: number };
}

export interface Agent {
  /** Its tool is `ask_<name>`. */
  name: string;
  title: string;
  /** One short sentence for the tool list: what it is good at. */
  strength: string;
  /** The schemas of the fields that it takes beyond a task's. */
  ownFields: { [Field in keyof OwnFields]?: z.ZodType<OwnFields[Field]> };
  /** What its own fields say of rights; `undefined` says nothing. Throws a CrewError for a value it cannot honour. */
  impliedRights?(own: OwnFields): { write?: boolean; shell?: boolean };
  /** Whether its tool is in the list. Default: always. */
  isListed?(): boolean;
  /** The backends that can take a job; the least busy is used. Default: one, named after the agent. */
  backends?(profile: WorkerProfile | undefined, config: LoadedConfig): Promise<Backend[]>;
  /** The size of its model's context, for an agent whose models may have a small one. Never rejects. */
  contextTokens?(profile: WorkerProfile | undefined, config: LoadedConfig): Promise<number>;
  /** Starts getting ready at once and spends no tokens. Never throws: the first turn reports what went wrong. */
  open(setup: ConversationSetup): Conversation;
  /**
   * The program, config, login and instruction files that a conversation reads as it starts. An agent that has this is
   * opened ahead and kept open between jobs, for as long as these are unchanged.
   */
  startupFiles?(setup: ConversationSetup): string[];
  /** Whether it could work now, found at no cost. `quick` lets it judge by its files alone. Never rejects. */
  check(config: LoadedConfig, profile?: WorkerProfile, quick?: boolean): Promise<Readiness>;
}
