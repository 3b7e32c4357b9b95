import { localWorkerSchema } from '../../config/schema.ts';
import { shellIsAvailable } from '../../sandbox/shell.ts';
import type { ConversationSetup, Emit } from '../agent.ts';
import { Toolbox } from '../local/tools/toolbox.ts';
import type { OnClose } from '../process/shared.ts';

export interface ToolCall {
  tool: string;
  arguments: Record<string, unknown>;
}

export interface LentTools {
  specs: object[];
  hasShell: boolean;
  call(call: ToolCall, emit: Emit): Promise<object>;
}

const OUTPUT_LIMIT = 40_000;

/** Codex reads files only through its shell. Where it can have none, it borrows the local worker's tools. */
export async function lendTools({ folder, copy, rights }: ConversationSetup, onClose: OnClose): Promise<LentTools> {
  const hasShell = await shellIsAvailable(rights);
  const worker = localWorkerSchema.parse({ provider: 'codex', maxIdleCommands: 1000 });
  const toolbox = new Toolbox({ folder, copy, rights }, hasShell, worker, undefined);
  const stopped = new AbortController();
  const calls: Promise<string>[] = [];
  onClose(() => {
    stopped.abort();
    return Promise.allSettled(calls);
  });
  return {
    hasShell,
    specs: toolbox
      .offers()
      .map(({ function: { parameters, ...tool } }) => ({ type: 'function', ...tool, inputSchema: parameters })),
    async call({ tool, arguments: input }, emit) {
      const result = toolbox.call(tool, input, {
        emit,
        signal: stopped.signal,
        outputLimit: OUTPUT_LIMIT,
      });
      calls.push(result);
      return { success: true, contentItems: [{ type: 'inputText', text: await result }] };
    },
  };
}
