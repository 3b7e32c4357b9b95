import { connect } from '../mcp/client.ts';
import { CrewError } from '../system/errors.ts';
import { launcherScript } from '../system/locations.ts';
import { CLI_NAME } from './job-output.ts';

/** A job that outlives this command needs a detached server, which is what a host gets. Gives the job's id. */
export async function callDetached(tool: string, input: object): Promise<string> {
  const env = { ...process.env, CREWMESH_PROVIDER: '' };
  const server = await connect(CLI_NAME, { file: process.execPath, args: [launcherScript(), 'mcp'], env });
  try {
    const { text } = await server.call(tool, { ...input, background: true });
    const id = /^job_\w{8}/.exec(text)?.[0];
    if (!id) throw new CrewError('refused', text, '');
    return id;
  } finally {
    await server.close();
  }
}
