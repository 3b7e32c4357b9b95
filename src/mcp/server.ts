import type { Readable, Writable } from 'node:stream';
import {
  CLIENT_CAPABILITIES_META_KEY,
  CLIENT_INFO_META_KEY,
  type ClientCapabilities,
  type Implementation,
  inputRequired,
  inputResponse,
  Server,
  type ServerContext,
} from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { version } from '../../package.json';
import { hostOfClient } from '../config/hosts.ts';
import type { Caller, JobRecord, Jobs } from '../jobs/index.ts';
import { headline } from '../replies/headline.ts';
import { CODEX_SANDBOX_KEY } from './host.ts';
import { getPrompt, listPrompts } from './prompts.ts';
import type { CallContext, Reply } from './tool.ts';
import { callTool, errorReply, listTools } from './toolbox.ts';
import { lineTransport } from './transport.ts';

const INSTRUCTIONS =
  'Delegate to other coding agents and local models: second opinions, parallel reviews (ask_batch), cheap typing. ' +
  'Tasks are read-only unless you say otherwise. If a reply says running, call wait_job.';

/** Some hosts give up on a call that has been silent for a minute. */
const HEARTBEAT_MS = 20_000;

export interface Peer {
  jobs: Jobs;
  caller(client: string, roots?: string[], meta?: unknown): Caller;
  limits(client: string): Pick<CallContext, 'waitMs' | 'replyBytes'>;
  /** Called once the tool list has been sent, when the host is not waiting for us. */
  onListed?(): void;
}

function progressReporter(
  progressToken: string | number,
  send: ServerContext['mcpReq']['notify'],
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

/** From protocol 2026-07-28 on there is no handshake, and each request says who sends it. */
interface Envelope {
  [CLIENT_INFO_META_KEY]?: Implementation;
  [CLIENT_CAPABILITIES_META_KEY]?: ClientCapabilities;
}

const envelopeOf = ({ mcpReq }: ServerContext): Envelope => (mcpReq.envelope ?? {}) as Envelope;

/** Gives the host's roots for a call, or undefined where the call has to be sent back with a request for them. */
type RootsReader = (context: ServerContext) => Promise<string[]> | string[] | undefined;

/** From protocol 2026-07-28 on a server sends no requests. The host repeats its call with the answer. */
const rootsInCall: RootsReader = (context) => {
  if (!envelopeOf(context)[CLIENT_CAPABILITIES_META_KEY]?.roots) return [];
  const { inputResponses } = context.mcpReq;
  if (!inputResponses) return undefined;
  const answer = inputResponse(inputResponses, 'roots');
  return answer.kind === 'roots' ? answer.roots.map(({ uri }) => uri) : [];
};

/** An older host is asked once, and says when its roots change. */
function rootsByRequest(server: Server): RootsReader {
  let roots: Promise<string[]> | undefined;
  const ask = async (): Promise<string[]> => {
    if (!server.getClientCapabilities()?.roots) return [];
    const listed = await server.listRoots(undefined, { timeout: 2000 }).catch(() => undefined);
    return listed?.roots.map(({ uri }) => uri) ?? [];
  };
  server.setNotificationHandler('notifications/roots/list_changed', () => {
    roots = undefined;
  });
  return () => {
    roots ??= ask();
    return roots;
  };
}

function createServer(peer: Peer, hasHandshake: boolean): Server {
  const capabilities = { tools: {}, prompts: {}, experimental: { [CODEX_SANDBOX_KEY]: {} } };
  const server = new Server({ name: 'crewmesh', version }, { capabilities, instructions: INSTRUCTIONS });
  const rootsOf = hasHandshake ? rootsByRequest(server) : rootsInCall;
  const clientOf = (context: ServerContext): string =>
    (envelopeOf(context)[CLIENT_INFO_META_KEY] ?? server.getClientVersion())?.name ?? 'unknown';

  server.setRequestHandler('prompts/list', (_request, context) => ({ prompts: listPrompts(clientOf(context)) }));
  server.setRequestHandler('prompts/get', ({ params }, context) =>
    getPrompt(clientOf(context), params.name, params.arguments),
  );

  server.setRequestHandler('tools/list', (_request, context) => {
    if (peer.onListed) setImmediate(peer.onListed);
    return { tools: listTools(peer.caller(clientOf(context))) };
  });

  server.setRequestHandler('tools/call', async ({ params }, context) => {
    const roots = rootsOf(context);
    if (!roots) return inputRequired({ inputRequests: { roots: inputRequired.listRoots() } });
    const { signal, notify } = context.mcpReq;
    const client = clientOf(context);
    const token = params._meta?.progressToken;
    const progress = token === undefined ? undefined : progressReporter(token, notify);
    const call = async (): Promise<Reply> =>
      callTool(params.name, params.arguments, {
        jobs: peer.jobs,
        caller: peer.caller(client, await roots, params._meta),
        signal,
        onProgress: progress?.report,
        ...peer.limits(client),
      });
    const { text, isError, meta } = await call().catch(errorReply);
    progress?.stop();
    const wouldBeShown = isError && hostOfClient(client)?.showsErrorMeta;
    return { content: [{ type: 'text', text }], isError, _meta: wouldBeShown ? undefined : meta };
  });
  return server;
}

/** Serves a pair of streams, in the protocol version that the other side opens with. Resolves when it has gone. */
export function serveMcp(input: Readable, output: Writable, peer: Peer): Promise<void> {
  return new Promise((resolve) => {
    serveStdio(({ era }) => createServer(peer, era === 'legacy'), { transport: lineTransport(input, output, resolve) });
  });
}
