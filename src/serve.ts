// The server is bundled apart from the commands, so that its start does not wait for their code to be read.
import { config } from 'zod/v4/core';

// Compiling a schema takes longer than the few uses that each gets would save.
config({ jitless: true });

export async function serve(): Promise<void> {
  await (await import('./mcp/stdio.ts')).serveHost();
}
