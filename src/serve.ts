// The server is bundled apart from the commands, so that its start does not wait for their code to be read.
import { config } from 'zod/v4/core';
import { logFault } from './system/fault-log.ts';

// Compiling a schema takes longer than the few uses that each gets would save.
config({ jitless: true });

export async function serve(): Promise<void> {
  try {
    await (await import('./mcp/stdio.ts')).serveHost();
  } catch (error) {
    // Nobody reads a detached server's stderr.
    logFault(error);
    process.exit(1);
  }
}
