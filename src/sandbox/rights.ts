import type { Allowances } from '../config/allowances.ts';

/** What a caller's host forbids it to read. */
export interface DenyRules {
  /** The lines of a .gitignore, each list with the folder that it starts from. */
  lists: { folder: string; patterns: string[] }[];
  /** Gemini CLI's regular expressions, for a path that is absolute or starts from `folder`. The first that matches decides. */
  policy?: { folder: string; rules: { source: string; flags?: string; denies: boolean }[] };
  /** The private copies through which the rules came down, outermost first. They hold there as in the project. */
  copies?: { tree: string; project: string }[];
}

/** All that a job may do. Made once from a task's arguments and its caller's own rights; nothing else widens it. */
export interface Rights {
  /** May change files in its working directory. */
  write: boolean;
  /** May run commands, where a sandbox confines them or the user allowed a shell. Without `write` they only read. */
  shell: boolean;
  /** Globs, relative to the working directory, that its changes must stay within. Absent: anywhere in it. */
  owns?: string[];
  /** More folders it may read, absolute and real. Never writable. */
  directories: string[];
  /** Files that the task named, absolute and real. Only these may be read even though they look like secrets. */
  files: string[];
  /** The config's `copyIgnored`: globs of more ignored paths that it is shown. */
  ignored?: string[];
  /** Its caller's own deny rules, which hold for it too. */
  denied?: DenyRules;
  /** What the user granted this project with `crewmesh allow`. */
  allow: Allowances;
}
