import { config } from 'zod/v4/core';
import { reportFault } from './system/errors.ts';

// Compiling a schema takes longer than the few uses that each gets would save.
config({ jitless: true });

export async function runCommand(args: string[]): Promise<void> {
  // Node raises an unhandled rejection as an uncaught exception. Its own report of one would not be redacted.
  process.on('uncaughtException', (error) => {
    process.stderr.write(`${reportFault(error).message}\n`);
    process.exit(1);
  });
  await (await import('./cli/program.ts')).runCli(args);
}

export async function recover(): Promise<void> {
  await (await import('./cli/jobs.ts')).jobs.recover();
}
