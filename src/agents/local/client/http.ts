import type { Agent, IncomingMessage } from 'node:http';
import { getProxyForUrl } from 'proxy-from-env';
import { CrewError, errnoOf } from '../../../system/errors.ts';
import { jsonOrUndefined } from '../../../system/lines.ts';

// `fetch` gives up after 300 s without a byte, and a model on a CPU can take longer than that to read a prompt.

const CONNECT_TIMEOUT_MS = 4000;
const MAX_BODY_LENGTH = 20_000_000;

const proxyAgents = new Map<string, Agent>();

async function proxyAgentFor(url: URL): Promise<Agent | undefined> {
  const isLoopback = /^(localhost|127\.[\d.]+|0\.0\.0\.0|\[::1\])$/.test(url.hostname);
  const proxy = isLoopback ? '' : getProxyForUrl(url.href);
  if (!proxy) return undefined;
  const key = url.protocol + proxy;
  if (!proxyAgents.has(key)) {
    const agent =
      url.protocol === 'https:'
        ? new (await import('https-proxy-agent')).HttpsProxyAgent(proxy, { keepAlive: true })
        : new (await import('http-proxy-agent')).HttpProxyAgent(proxy, { keepAlive: true });
    proxyAgents.set(key, agent);
  }
  return proxyAgents.get(key);
}

export const wasDropped = (error: unknown): boolean => ['ECONNRESET', 'EPIPE'].includes(errnoOf(error) ?? '');

interface HttpRequest {
  headers: Record<string, string>;
  /** JSON. With it the request is a POST. */
  body?: string | Buffer;
  signal: AbortSignal;
}

/** Only connecting has a time limit. Redirects are not followed, so a key goes nowhere but to `address`. */
export async function send(address: string, { headers, body, signal }: HttpRequest): Promise<IncomingMessage> {
  const url = new URL(address);
  const { request } = url.protocol === 'https:' ? await import('node:https') : await import('node:http');
  const outgoing = request(url, {
    method: body === undefined ? 'GET' : 'POST',
    headers: { 'content-type': 'application/json', 'user-agent': 'crewmesh', ...headers },
    agent: await proxyAgentFor(url),
    signal,
  });
  let timer: NodeJS.Timeout | undefined;
  let answered = false;
  return new Promise<IncomingMessage>((resolve, reject) => {
    timer = setTimeout(() => {
      const error = Object.assign(new Error('connecting timed out'), { code: 'ETIMEDOUT' });
      reject(error);
      outgoing.destroy(error);
    }, CONNECT_TIMEOUT_MS);
    outgoing.once('socket', (socket) => {
      if (socket.connecting) socket.once('connect', () => clearTimeout(timer));
      else clearTimeout(timer);
    });
    outgoing.on('error', (error) => {
      // A connection may be closed just as it is used again: llama.cpp closes it unannounced after each stream.
      if (outgoing.reusedSocket && !answered && wasDropped(error)) resolve(send(address, { headers, body, signal }));
      else reject(error);
    });
    outgoing.once('response', (response) => {
      answered = true;
      resolve(response);
    });
    outgoing.end(body);
  }).finally(() => clearTimeout(timer));
}

export async function readBody(response: IncomingMessage): Promise<string> {
  let body = '';
  for await (const chunk of response.setEncoding('utf8')) {
    body += chunk;
    if (body.length > MAX_BODY_LENGTH) {
      throw new CrewError('agent_failed', 'The server sent over 20 MB in one piece.', 'Check the base URL.');
    }
  }
  return body;
}

/** The words of an error body, in any of the shapes that servers use. */
export function errorText(body: string): string {
  // Google wraps its error in a list.
  const parsed = [jsonOrUndefined(body)].flat()[0] as
    | { error?: { message?: unknown; metadata?: { raw?: unknown } }; message?: unknown }
    | null
    | undefined;
  // OpenRouter keeps the provider's own words in `raw`.
  const said = parsed?.error?.metadata?.raw ?? parsed?.error?.message ?? parsed?.error ?? parsed?.message;
  return typeof said === 'string' ? said : body;
}
