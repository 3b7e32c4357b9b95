import { advice, field } from '../../../system/advice.ts';
import { CrewError } from '../../../system/errors.ts';
import { kindOfStatus } from '../../failures.ts';
import { type Dialect, dialectsAfter } from './dialect.ts';
import { type Endpoint, endpointFailure, networkFailure } from './endpoint.ts';
import { errorText, readBody, send } from './http.ts';
import { ollamaWire } from './ollama-wire.ts';
import { openaiWire } from './openai-wire.ts';
import { dialectOf, forgetServer, type ModelFacts, type ServerFacts } from './probe.ts';
import { lowerConcurrency, throttleOf } from './throttle.ts';
import { type ChatRequest, encodeRequest, type Reply, ServerError, type Wire } from './wire.ts';

const CACHE_FULL = /context size has been exceeded/i;
const TOO_LONG =
  /exceed_context_size|context[ _](length|size|window)|(prompt|input) is too long|input token count.{0,30}exceeds|exceeded model token limit|maximum prompt length/i;
/** Groq says this of the reply's limit, and mentions the context as it does. */
const REPLY_TOO_LONG = /tokens` must be less than/;
const NO_CREDIT = /insufficient.(quota|balance)|exceeded_current_quota/i;
const UNKNOWN_MODEL = /model_not_found|(invalid|unknown|not a valid) model|model\b.{0,100}\b(not found|not exist)/i;
const UNREADABLE_CALL =
  /tool_use_failed|error parsing tool call|failed to parse (input at|tool call)|malformed_function_call/i;
const NO_IMAGES =
  /\b(not?|doesn't|unknown variant)\b.{0,60}(image|vision|multi-?modal)|(image|vision|multi-?modal).{0,40}\b(not |only |un)supported/i;
const MOST_ADJUSTMENTS = 16;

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

export interface Chat {
  endpoint: Endpoint;
  server: ServerFacts;
  model: ModelFacts;
  request: ChatRequest;
  signal: AbortSignal;
  /** Called for each try; gives what takes that try's text. */
  listen(): (piece: string) => void;
}

const wireOf = ({ kind }: ServerFacts): Wire => (kind === 'Ollama' ? ollamaWire : openaiWire);

async function post({ endpoint, server, signal, listen }: Chat, body: Buffer): Promise<Reply> {
  const wire = wireOf(server);
  const response = await send(wire.url(endpoint), { headers: endpoint.headers, body, signal });
  const { statusCode = 500, headers } = response;
  if (statusCode < 300) return wire.read(response, listen());
  const said = await readBody(response);
  const text = statusCode < 400 ? `it redirects to ${headers.location}; use that as the base URL` : said;
  throw new ServerError(statusCode, text.trim() || `HTTP ${statusCode}`, headers['retry-after']);
}

/** Where the server's cache was full of other requests, tries again with fewer at once. */
async function postThrottled(chat: Chat, body: Buffer): Promise<Reply> {
  const { endpoint } = chat;
  const gate = throttleOf(endpoint.root);
  const reply = await gate(async () => {
    const limit = gate.concurrency;
    try {
      return await post(chat, body);
    } catch (error) {
      if (!(error instanceof ServerError && CACHE_FULL.test(error.message))) throw error;
      if (limit === 1) throw new ContextOverflow(endpoint, error.message);
      lowerConcurrency(endpoint.root, limit);
      return undefined;
    }
  });
  return reply ?? postThrottled(chat, body);
}

/** From the Retry-After header, or else from the body, where Google puts it. */
function resetTime({ retryAfter, message }: ServerError): number | undefined {
  const asked = retryAfter ?? /"retryDelay":\s*"([\d.]+)s"/.exec(message)?.[1] ?? '';
  return (/^[\d.]+$/.test(asked) ? Date.now() + Number(asked) * 1000 : Date.parse(asked)) || undefined;
}

function explain(endpoint: Endpoint, error: ServerError): CrewError {
  const { status, message, retryAfter } = error;
  const said = errorText(message) + (retryAfter ? `; Retry-After: ${retryAfter}` : '');
  if (status === 404 && !/model/i.test(message)) {
    // No wait mends a wrong URL.
    return endpointFailure('no_connection', endpoint, `HTTP 404, so the base URL may be wrong: ${said}`, {
      spent: true,
    });
  }
  if (status === 400 && UNKNOWN_MODEL.test(message)) return endpointFailure('bad_model', endpoint, said);
  const outlook = { resetsAt: resetTime(error), spent: status === 402 || (status === 429 && NO_CREDIT.test(message)) };
  return endpointFailure(status === 408 ? 'overloaded' : kindOfStatus(status), endpoint, said, outlook);
}

const blind = ({ name }: ModelFacts): CrewError =>
  new CrewError(
    'bad_model',
    `${name} takes no images.`,
    advice`Start a new job with a ${field('model')} that does, or without images in ${field('files')}.`,
  );

/** One reply from the model, in whatever dialect the server turns out to want. A fault is thrown, and not waited out. */
export async function complete(chat: Chat): Promise<Reply> {
  const { endpoint, server, model, request, signal } = chat;
  const hasImages = request.messages.some((message) => message.role === 'user' && message.images?.length);
  // Ollama would leave them out in silence.
  if (hasImages && model.seesImages === false) throw blind(model);
  const encode = (dialect: Dialect): Buffer => encodeRequest(wireOf(server), request, dialect);
  for (let dialect = dialectOf(server, model); ; ) {
    const body = encode(dialect);
    try {
      const reply = await postThrottled(chat, body);
      server.dialects.set(model.name, dialect);
      return reply;
    } catch (error) {
      signal.throwIfAborted();
      if (error instanceof CrewError) throw error;
      if (!(error instanceof ServerError)) {
        forgetServer(endpoint);
        throw networkFailure(endpoint, error);
      }
      const { status, message } = error;
      if (UNREADABLE_CALL.test(message)) return { text: '', calls: [], cutOff: false, lostCall: true, usage: {} };
      if (status !== 429 && TOO_LONG.test(message) && !REPLY_TOO_LONG.test(message))
        throw new ContextOverflow(endpoint, message);
      if (hasImages && NO_IMAGES.test(message)) throw blind(model);
      const candidates = dialect.length < MOST_ADJUSTMENTS ? dialectsAfter(dialect, error, body) : [];
      const next = candidates.find((candidate) => !encode(candidate).equals(body));
      if (!next) {
        forgetServer(endpoint);
        throw explain(endpoint, error);
      }
      dialect = next;
    }
  }
}
