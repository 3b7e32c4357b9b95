import * as z from 'zod';
import { runIn } from '../../../sandbox/shell.ts';
import { clipMiddle } from '../../../system/text.ts';
import { defineTool } from './tool.ts';

const COMMAND_TIMEOUT_MS = 300_000;

export const run = defineTool({
  name: 'run',
  description: 'Run a shell command in the working directory.',
  input: { command: z.string() },
  async run({ command }, { sandbox, signal, emit, outputLimit }) {
    const result = await runIn(sandbox, command, { signal, timeoutMs: COMMAND_TIMEOUT_MS });
    const { blame } = result;
    if (blame) emit({ type: 'refused', what: `run: ${blame.cause} (${blame.mend})` });
    return [
      result.timedOut ? `Stopped after ${COMMAND_TIMEOUT_MS / 1000} s.` : `Exit code ${result.code}.`,
      clipMiddle(result.output, outputLimit),
      result.output.length > outputLimit && '[For the part left out, pipe the command through grep, head or tail.]',
      blame && `[The sandbox caused this: ${blame.cause}. Do not try to get round it.]`,
    ]
      .filter(Boolean)
      .join('\n');
  },
});
