import { launcherScript } from '../system/locations.ts';
import { CALL_TIMEOUT_MS, type Connection, connect } from './client.ts';

// Pi loads this as dist/pi.cjs. It starts the same server as every other host and passes calls through.

interface Context {
  cwd: string;
  ui: { notify(text: string, level: 'info' | 'error'): void };
}

interface ToolResult {
  content: { type: 'text'; text: string }[];
  details: object;
  isError: boolean;
}

/** The part of Pi's extension API that we use. */
interface Pi {
  on(event: 'session_start' | 'session_shutdown', handler: (event: unknown, context: Context) => Promise<void>): void;
  registerCommand(
    name: string,
    command: { description: string; handler(args: string, context: Context): Promise<void> },
  ): void;
  registerTool(tool: {
    name: string;
    label: string;
    description: string;
    parameters: object;
    execute(
      id: string,
      input: Record<string, unknown>,
      signal: AbortSignal | undefined,
      onUpdate: ((partial: ToolResult) => void) | undefined,
      context: Context,
    ): Promise<ToolResult>;
  }): void;
}

const toResult = (text: string, isError = false): ToolResult => ({
  content: [{ type: 'text', text }],
  details: {},
  isError,
});

const start = (cwd: string): Promise<Connection> =>
  connect('pi', {
    // In Pi's single-file build, execPath is Pi itself.
    file: process.versions.bun ? 'node' : process.execPath,
    args: [launcherScript(), 'mcp'],
    cwd,
    env: { ...process.env, CREWMESH_PROVIDER: 'pi', CREWMESH_HOST_TIMEOUT: String(CALL_TIMEOUT_MS) },
  });

function crewmesh(pi: Pi): void {
  let latest: Promise<Connection> | undefined;
  /** Starts the server again if it has died. */
  const server = ({ cwd }: Context): Promise<Connection> => {
    const restart = (): Promise<Connection> => start(cwd);
    latest = latest?.then((connection) => (connection.isOpen() ? connection : restart()), restart) ?? restart();
    return latest;
  };

  pi.on('session_start', async (_event, session) => {
    for (const { name, description = '', inputSchema } of (await server(session)).tools) {
      pi.registerTool({
        name,
        label: name,
        description,
        parameters: inputSchema,
        async execute(_id, input, signal, onUpdate, context) {
          const onProgress = (message: string): void => onUpdate?.(toResult(message));
          const { text, isError } = await (await server(context)).call(name, input, { signal, onProgress });
          return toResult(text, isError);
        },
      });
    }
  });

  pi.on('session_shutdown', async () => {
    const closing = latest;
    latest = undefined;
    await (await closing?.catch(() => undefined))?.close();
  });

  pi.registerCommand('workers', {
    description: "List crewmesh's agents and whether each is ready",
    async handler(_args, context) {
      const { text, isError } = await (await server(context)).call('list_workers', {});
      context.ui.notify(text, isError ? 'error' : 'info');
    },
  });
}

// Pi takes a CommonJS module's whole export for the extension.
export = crewmesh;
