import { CrewError } from '../../system/errors.ts';

/** Well above real use, so that only a runaway meets them. docs/tools.md lists them. */
export const LIMITS = {
  promptBytes: 8 * 1024 * 1024,
  batchPromptBytes: 256 * 1024 * 1024,
  batchFileBytes: 8 * 1024 * 1024,
  paths: 2000,
  tasks: 1000,
  unfinishedJobs: 5000,
  timeoutMs: 24 * 60 * 60 * 1000,
} as const;

export function checkPromptSize(bytes: number, what: string, limit: number = LIMITS.promptBytes): void {
  if (bytes <= limit) return;
  throw new CrewError(
    'too_large',
    `${what} is over the limit of ${limit / 1024 / 1024} MiB.`,
    'Send less, or name the files in the prompt for the agent to read.',
  );
}

export function checkMessage(message: string): void {
  if (!message.trim()) throw new CrewError('bad_input', 'The message is empty.', 'Say what the agent should do.');
  checkPromptSize(Buffer.byteLength(message), 'The message');
}
