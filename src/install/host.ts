import type { KnownHost } from '../config/hosts.ts';
import type { Fields } from './format.ts';

/** One thing that a host needs in one of its files. `what` is shown to the user. */
export type Setting = { file: string; what: string } & (
  | { path: string[]; value: (existing: unknown) => unknown }
  | { path: string[]; item: unknown }
  | { content: string }
);

/** A file or folder in the user's home, and its twin relative to a project where the host has one. */
export interface Place {
  user: string;
  project?: string;
}

export interface Choices {
  /** Register for this folder only. */
  project?: string;
  /** Let the host call the tools without asking. */
  approve: boolean;
}

export interface Launch {
  command: string;
  args: string[];
}

/** How a host lists an MCP server. */
export interface ServerList extends Place {
  /** The key of the list. Default: `mcpServers`. */
  key?: string;
  /** Default: `env`. */
  envKey?: string;
  /** The fields of our entry, where they are more than the command and its arguments. */
  fields?: (launch: Launch, existing: Fields, choices: Choices) => Fields;
  /** What the entry holds when the tools are pre-approved. */
  approval?: Fields;
  /** The field that raises the host's limit on a call, and its unit in milliseconds. */
  timeout?: [field: string, unit: number];
  /** How the host's `env` refers to a variable that it would otherwise drop. */
  reference?: (name: string) => string;
}

/** Where a host keeps its settings, and what it needs in them. */
export interface HostSetup {
  /** It counts as present where this folder, or its program, exists. */
  home: string;
  servers?: ServerList;
  skills?: Place;
  /** What it needs besides the entry and the skill. */
  more?: (choices: Choices) => Setting[];
  /** What is left for the user to do or know. */
  note?: string;
}

export type Host = KnownHost & HostSetup;
