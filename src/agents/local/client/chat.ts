import { setTimeout as sleep } from 'node:timers/promises';
import { CrewError } from '../../../system/errors.ts';
import { kindOfStatus } from '../../failures.ts';
import { type Endpoint, endpointFailure } from './endpoint.ts';
import { errorText, networkErrorText, readBody, send, wasDropped } from './http.ts';
import { ollamaWire } from './ollama-wire.ts';
import { openaiWire } from './openai-wire.ts';
import { forgetServer, type ServerFacts } from './probe.ts';
import { lowerConcurrency, throttleOf } from './throttle.ts';
import { type ChatRequest, encodeRequest, type Reply, ServerError } from './wire.ts';

const RETRY_DELAYS_MS = [100, 500, 1500, 4000];

const CACHE_FULL = /context size has been exceeded/i;
const TOO_LONG = /exceed_context_size|context[ _](length|size|window)|prompt is too long/i;
const NO_CREDIT = /insufficient_quota/;
const UNKNOWN_MODEL = /model_not_found|(invalid|unknown|not a valid) model|model\b.{0,100}\b(not found|not exist)/i;

/** The prompt did not fit. The loop answers by trimming the history. */
export class ContextOverflow extends CrewError {
  /** The context size, where the server named it. */
  readonly contextTokens?: number;

  constructor(endpoint: Endpoint, body: string) {
    super(
      'too_large',
      endpointFailure('too_large', endpoint, errorText(body)).message,
      'Or give the model a larger context.',
    );
    const named = /(?:"n_ctx":\s*|maximum context length is |context length of only )(\d+)/.exec(body);
    this.contextTokens = named ? Number(named[1]) : undefined;
  }
}

interface Chat {
  endpoint: Endpoint;
  kind: ServerFacts['kind'];
  request: ChatRequest;
  signal: AbortSignal;
  /** How long all the waits between tries may add up to. */
  patienceMs: number;
  /** Called for each try; gives what takes that try's text. */
  listen(): (piece: string) => void;
}

async function tryOnce({ endpoint, kind, request, signal, listen }: Chat): Promise<Reply> {
  const wire = kind === 'Ollama' ? ollamaWire : openaiWire;
  const body = encodeRequest(wire, request);
  const response = await send(wire.url(endpoint), { headers: endpoint.headers, body, signal });
  const { statusCode = 500, headers } = response;
  if (statusCode < 300) return wire.read(response, listen());
  const said = await readBody(response);
  const text = statusCode < 400 ? `it redirects to ${headers.location}; use that as the base URL` : said;
  throw new ServerError(statusCode, text.trim() || `HTTP ${statusCode}`, headers['retry-after']);
}

/** Gives undefined where the server's cache was full of other requests, and it is worth trying again with fewer. */
function tryInTurn(chat: Chat): Promise<Reply | undefined> {
  const { endpoint } = chat;
  const gate = throttleOf(endpoint.root);
  return gate(async () => {
    const limit = gate.concurrency;
    try {
      return await tryOnce(chat);
    } catch (error) {
      if (!(error instanceof ServerError && CACHE_FULL.test(error.message))) throw error;
      if (limit === 1) throw new ContextOverflow(endpoint, error.message);
      lowerConcurrency(endpoint.root, limit);
      return undefined;
    }
  });
}

/** The wait before another try, or undefined where another would not help. */
function retryDelay(error: unknown, tries: number): number | undefined {
  const usual = RETRY_DELAYS_MS[tries];
  if (!(error instanceof ServerError)) return wasDropped(error) ? usual : undefined;
  const { status, message, retryAfter } = error;
  const mayPass = status === 408 || status >= 500 || (status === 429 && !NO_CREDIT.test(message));
  if (!mayPass || usual === undefined) return undefined;
  const asked = /^[\d.]+$/.test(retryAfter ?? '')
    ? Number(retryAfter) * 1000
    : Date.parse(retryAfter ?? '') - Date.now();
  return Number.isNaN(asked) ? usual : Math.max(0, asked);
}

function explain(endpoint: Endpoint, error: unknown): CrewError {
  if (!(error instanceof ServerError)) return endpointFailure('no_connection', endpoint, networkErrorText(error));
  const { status, message, retryAfter } = error;
  const said = errorText(message) + (retryAfter ? `; Retry-After: ${retryAfter}` : '');
  if (status === 404 && !/model/i.test(message)) {
    return endpointFailure('no_connection', endpoint, `HTTP 404, so the base URL may be wrong: ${said}`);
  }
  return endpointFailure(
    status === 400 && UNKNOWN_MODEL.test(message) ? 'bad_model' : kindOfStatus(status),
    endpoint,
    said,
  );
}

/** One reply from the model, after as many tries as are worth it. */
export async function complete(chat: Chat): Promise<Reply> {
  const { endpoint, signal } = chat;
  let tries = 0;
  let waited = 0;
  for (;;) {
    try {
      const reply = await tryInTurn(chat);
      if (reply) return reply;
    } catch (error) {
      signal.throwIfAborted();
      if (error instanceof CrewError) throw error;
      if (error instanceof ServerError && error.status !== 429 && TOO_LONG.test(error.message)) {
        throw new ContextOverflow(endpoint, error.message);
      }
      const delay = retryDelay(error, tries++);
      if (delay === undefined || waited + delay > chat.patienceMs) {
        forgetServer(endpoint);
        throw explain(endpoint, error);
      }
      waited += delay;
      await sleep(delay, undefined, { signal });
    }
  }
}
