import { crewLinks } from './jobs/crew-link.ts';

crewLinks.open = async (member) => (await import('./mcp/crew.ts')).openCrewLink(member);

export async function serve(): Promise<void> {
  await (await import('./mcp/stdio.ts')).serveHost();
}

export async function runCommand(args: string[]): Promise<void> {
  await (await import('./cli/program.ts')).runCli(args);
}

export async function recover(): Promise<void> {
  await (await import('./jobs/recover.ts')).recoverAll();
}
