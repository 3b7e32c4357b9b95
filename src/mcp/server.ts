import type { Readable, Writable } from 'node:stream';
import { Server } from '@modelcontextprotocol/sdk/server/index.js';
import {
  CallToolRequestSchema,
  ListToolsRequestSchema,
  RootsListChangedNotificationSchema,
  type ServerNotification,
} from '@modelcontextprotocol/sdk/types.js';
import { version } from '../../package.json';
import type { Caller } from '../jobs/caller.ts';
import type { JobRecord } from '../jobs/state.ts';
import { headline } from '../replies/headline.ts';
import { CODEX_SANDBOX_KEY } from './host.ts';
import type { CallContext } from './tool.ts';
import { callTool, errorReply, listTools } from './toolbox.ts';
import { lineTransport } from './transport.ts';

const INSTRUCTIONS =
  'Delegate to other coding agents and local models: second opinions, parallel reviews (ask_batch), cheap typing. ' +
  'Tasks are read-only unless you say otherwise. If a reply says running, call wait_job.';

/** Some hosts give up on a call that has been silent for a minute. */
const HEARTBEAT_MS = 20_000;

export interface Peer {
  caller(client: string, roots?: string[], meta?: unknown): Caller;
  limits(client: string): Pick<CallContext, 'waitMs' | 'replyBytes'>;
  /** Called once the tool list has been sent, when the host is not waiting for us. */
  onListed?(): void;
}

function progressReporter(
  progressToken: string | number,
  send: (notification: ServerNotification) => Promise<void>,
): { report(record?: JobRecord): void; stop(): void } {
  let progress = 0;
  let latest: JobRecord | undefined;
  const report = (record = latest): void => {
    latest = record;
    const message = record && [headline(record), record.activity].filter(Boolean).join(' · ');
    send({ method: 'notifications/progress', params: { progressToken, progress: ++progress, message } }).catch(
      () => {},
    );
  };
  const heartbeat = setInterval(report, HEARTBEAT_MS);
  return { report, stop: () => clearInterval(heartbeat) };
}

/** Serves the tools on a pair of streams. Resolves when the other side has gone. */
export async function serveMcp(input: Readable, output: Writable, peer: Peer): Promise<void> {
  const capabilities = { tools: {}, experimental: { [CODEX_SANDBOX_KEY]: {} } };
  const server = new Server({ name: 'crewmesh', version }, { capabilities, instructions: INSTRUCTIONS });
  const client = (): string => server.getClientVersion()?.name ?? 'unknown';

  let roots: Promise<string[]> | undefined;
  const askRoots = async (): Promise<string[]> => {
    if (!server.getClientCapabilities()?.roots) return [];
    const listed = await server.listRoots(undefined, { timeout: 2000 }).catch(() => undefined);
    return listed?.roots.map(({ uri }) => uri) ?? [];
  };
  server.setNotificationHandler(RootsListChangedNotificationSchema, () => {
    roots = undefined;
  });

  server.setRequestHandler(ListToolsRequestSchema, () => {
    if (peer.onListed) setImmediate(peer.onListed);
    return { tools: listTools(peer.caller(client())) };
  });

  server.setRequestHandler(CallToolRequestSchema, async ({ params }, { signal, sendNotification }) => {
    const token = params._meta?.progressToken;
    const progress = token === undefined ? undefined : progressReporter(token, sendNotification);
    const call = async (): ReturnType<typeof callTool> => {
      roots ??= askRoots();
      const caller = peer.caller(client(), await roots, params._meta);
      return callTool(params.name, params.arguments, {
        caller,
        signal,
        onProgress: progress?.report,
        ...peer.limits(client()),
      });
    };
    const { text, isError } = await call().catch(errorReply);
    progress?.stop();
    return { content: [{ type: 'text', text }], isError };
  });

  const closed = new Promise<void>((resolve) => {
    server.onclose = resolve;
  });
  await server.connect(lineTransport(input, output));
  await closed;
}
