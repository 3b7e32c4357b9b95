import { config } from 'zod/v4/core';

// Compiling a schema takes longer than the few uses that each gets would save.
config({ jitless: true });

export async function serve(): Promise<void> {
  await (await import('./mcp/stdio.ts')).serveHost();
}

export async function runCommand(args: string[]): Promise<void> {
  await (await import('./cli/program.ts')).runCli(args);
}

export async function recover(): Promise<void> {
  await (await import('./jobs/owners/recover.ts')).recoverAll();
}
