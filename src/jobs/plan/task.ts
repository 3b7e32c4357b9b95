import * as z from 'zod';
import type { OwnFields } from '../../agents/agent.ts';
import { LIMITS } from './limits.ts';

const text = z.string().max(100_000).optional();
const paths = z.array(z.string().min(1).max(4096)).max(LIMITS.paths).optional();
const flag = z.boolean().optional();

/** Means the same for every agent. Each description is paid for in every lead's context. */
export const taskSchema = z.object({
  prompt: z.string().regex(/\S/, 'must not be empty').describe('Self-contained: the agent sees nothing of your chat'),
  model: z
    .string()
    .regex(/^[^\s\p{Cc}-][^\p{Cc}]{0,199}$/u, 'is not a model name')
    .optional(),
  worker: text.describe('A profile from list_workers'),
  files: paths.describe('Put into the prompt; also globs, path:10-20'),
  directories: paths.describe('More folders it may read'),
  diff: text.describe('Git ref or job id: its changes go into the prompt'),
  working_directory: text,
  output_file: text.describe('The whole answer is written here'),
  background: flag.describe('Return the job id at once'),
  timeout_ms: z.int().positive().max(LIMITS.timeoutMs).optional().describe('Stops the job; default 1 h'),
  writable: flag.describe('Writes in a private copy; default read-only. owns, verify imply it'),
  owns: paths.describe('Globs it may change'),
  verify: text.describe('Command that must exit 0; the agent retries'),
  worktree: flag.describe('false: write in place, not in a copy'),
  land: flag.describe('false: hold the work for diff_job and apply_job'),
  reviewer: text.describe('Agent or profile that reviews before landing'),
  crew_tools: flag.describe('Let it delegate and ask you questions'),
  idempotency_key: text.describe('A repeat returns the first job'),
});

export type Task = z.output<typeof taskSchema> & OwnFields;

export type BatchTask = Omit<Task, 'background' | 'idempotency_key'> & { id?: string; agent: string; after?: string[] };

export interface Batch {
  tasks: BatchTask[];
  contract?: string;
  verify?: string;
  race?: boolean;
  best?: boolean;
  /** Defaults for its tasks. */
  land?: boolean;
  files?: string[];
  diff?: string;
  reviewer?: string;
  working_directory?: string;
}

export const reviewSchema = z.object({
  diff: text,
  files: paths,
  focus: text,
  agents: z.array(z.string().min(1).max(200)).max(20).optional(),
  working_directory: text,
});

export type Review = z.output<typeof reviewSchema>;
