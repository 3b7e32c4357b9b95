import { connect } from '../mcp/client.ts';
import type { Advice } from '../system/advice.ts';
import { CrewError, type ErrorCode } from '../system/errors.ts';
import { launcherScript } from '../system/locations.ts';
import { CLI_NAME } from './jobs.ts';

/** What a reply says to a program: its jobs, or why there is none. */
interface Outcome {
  jobIds?: string[];
  code?: ErrorCode;
  advice?: Advice;
}

/** A job that outlives this command needs a detached server, which is what a host gets. Gives the job's id. */
export async function callDetached(tool: string, input: object): Promise<string> {
  const env = { ...process.env, CREWMESH_PROVIDER: '' };
  const server = await connect(CLI_NAME, { file: process.execPath, args: [launcherScript(), 'mcp'], env });
  try {
    const { text, meta } = await server.call(tool, { ...input, background: true });
    const { jobIds: [id] = [], code = 'refused', advice = text } = (meta ?? {}) as Outcome;
    if (!id) throw new CrewError(code, advice, '');
    return id;
  } finally {
    await server.close();
  }
}
