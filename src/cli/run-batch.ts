import { agentsOf } from '../agents/registry.ts';
import { configFor } from '../jobs/index.ts';
import { parseArguments } from '../mcp/arguments.ts';
import { batchSchema, checkedBatch } from '../mcp/tools/ask-batch.ts';
import type { JsonOption } from './command.ts';
import { cliCaller, jobs } from './jobs.ts';
import { printWhenEnded, startInBackground } from './waiting.ts';

/** `input` is what the tool ask_batch takes. */
export async function runBatch(input: object, options: JsonOption): Promise<void> {
  const caller = cliCaller();
  const agents = agentsOf(configFor(caller.project, caller));
  const { background, ...batch } = checkedBatch(parseArguments(batchSchema(agents), input), agents);
  if (background) return startInBackground('ask_batch', batch, options);
  await printWhenEnded(await jobs.batch(batch, caller), options);
}
