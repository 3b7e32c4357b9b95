import * as z from 'zod';
import { untrusted } from '../../agents/workers.ts';
import { userConfigFile } from '../../config/load.ts';
import { configFor, projectOf, workingDirectory } from '../../jobs/index.ts';
import { workerLine } from '../../replies/workers-reply.ts';
import { redact } from '../../system/secrets.ts';
import { defineTool } from '../tool.ts';

export const listWorkersTool = defineTool({
  name: 'list_workers',
  description: 'Each agent and profile, and whether it is ready.',
  readOnly: true,
  input: z.object({}),
  async run(_input, { jobs, caller }) {
    const config = configFor(projectOf(caller), caller);
    const lines = (await jobs.workers(caller)).map(workerLine);
    if (config.untrustedFile) lines.push(untrusted(config.untrustedFile).message);
    return redact(lines.join('\n'));
  },
});

export const setupTool = defineTool({
  name: 'setup',
  description: 'Detect local model servers, and write or check their config.',
  input: z.object({
    action: z.enum(['detect', 'write', 'check']),
    scope: z.enum(['project', 'user']).optional(),
    overwrite: z.boolean().optional(),
  }),
  async run(input, { jobs, caller }) {
    if (input.action === 'write') {
      await jobs.requireWrite(
        caller,
        input.scope === 'user' ? userConfigFile() : workingDirectory(undefined, caller),
        '`setup`',
      );
    }
    const { runSetup } = await import('../../agents/local/setup/setup.ts');
    return runSetup({ ...input, folder: projectOf(caller) });
  },
});
