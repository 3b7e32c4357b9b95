import { Client, type Tool } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { version } from '../../package.json';
import { messageOf } from '../system/errors.ts';
import type { Command } from '../system/processes.ts';
import { oneLine } from '../system/text.ts';

/** The server hands back a job id long before this. */
export const CALL_TIMEOUT_MS = 3_600_000;
const START_TIMEOUT_MS = 20_000;

export interface Connection {
  tools: Tool[];
  isOpen(): boolean;
  call(
    tool: string,
    input: Record<string, unknown>,
    options?: { signal?: AbortSignal; onProgress?: (message: string) => void },
  ): Promise<{ text: string; isError: boolean; meta?: Record<string, unknown> }>;
  close(): Promise<void>;
}

/** Starts a server as the host called `name`, and lists its tools. */
export async function connect(name: string, { file, args, cwd, env }: Command): Promise<Connection> {
  const client = new Client({ name, version });
  const transport = new StdioClientTransport({
    command: file,
    args,
    cwd,
    env: env as Record<string, string>,
    stderr: 'pipe',
  });
  let stderr = '';
  transport.stderr?.on('data', (chunk: Buffer) => {
    stderr = oneLine(`${stderr} ${chunk}`, 300);
  });
  try {
    await client.connect(transport, { timeout: START_TIMEOUT_MS });
    const { tools } = await client.listTools(undefined, { timeout: START_TIMEOUT_MS });
    return {
      tools,
      isOpen: () => client.transport !== undefined,
      async call(tool, input, { signal, onProgress } = {}) {
        const {
          content,
          isError = false,
          _meta: meta,
        } = await client.callTool(
          { name: tool, arguments: input },
          {
            signal,
            timeout: CALL_TIMEOUT_MS,
            onprogress: ({ message }) => message && onProgress?.(message),
          },
        );
        return { text: content.map((part) => (part.type === 'text' ? part.text : '')).join('\n'), isError, meta };
      },
      close() {
        // As a host does. The launcher lingers after a mere end of input, for scripts that still expect replies.
        if (transport.pid && client.transport) process.kill(transport.pid);
        return client.close();
      },
    };
  } catch (error) {
    await client.close();
    throw new Error(stderr || messageOf(error), { cause: error });
  }
}
