import { type Caller, Jobs } from '../jobs/index.ts';
import { currentFolder } from '../mcp/host.ts';

export const CLI_NAME = 'the command line';

/** The user's jobs, as this command sees them. */
export const jobs = new Jobs();

export const cliCaller = (): Caller => ({
  name: CLI_NAME,
  isUser: true,
  project: currentFolder(),
  openCrewLink: async (member) => (await import('../mcp/crew.ts')).openCrewLink(jobs, member),
});
