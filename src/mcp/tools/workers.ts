import * as z from 'zod';
import { untrusted } from '../../agents/workers.ts';
import { userConfigFile } from '../../config/load.ts';
import { projectOf, workingDirectory } from '../../jobs/plan/paths.ts';
import { configFor } from '../../jobs/plan/plan.ts';
import { requireWrite } from '../../jobs/plan/rights.ts';
import { redact } from '../../sandbox/redact.ts';
import { defineTool } from '../tool.ts';

export const listWorkersTool = defineTool({
  name: 'list_workers',
  description: 'Each agent and profile, and whether it is ready.',
  readOnly: true,
  input: z.object({}),
  async run(_input, { caller }) {
    const { checkAgents } = await import('../../agents/readiness.ts');
    const config = configFor(projectOf(caller), caller);
    const lines = (await checkAgents(config)).map(
      ({ name, agent, ready, detail }) =>
        `${agent ? `worker ${name} (${agent})` : name}: ${ready ? 'ready' : 'not ready'} · ${detail}`,
    );
    if (config.untrustedFile) lines.push(untrusted(config.untrustedFile).message);
    return redact(lines.join('\n'));
  },
});

export const setupTool = defineTool({
  name: 'setup',
  description: 'Detect local model servers, write a config for them, or check it.',
  input: z.object({
    action: z.enum(['detect', 'write', 'check']),
    scope: z.enum(['project', 'user']).optional(),
    overwrite: z.boolean().optional(),
  }),
  async run(input, { caller }) {
    if (input.action === 'write') {
      requireWrite(caller, input.scope === 'user' ? userConfigFile() : workingDirectory(undefined, caller), '`setup`');
    }
    const { runSetup } = await import('../../agents/local/setup/setup.ts');
    return runSetup({ ...input, folder: projectOf(caller) });
  },
});
