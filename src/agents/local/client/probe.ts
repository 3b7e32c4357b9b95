import * as z from 'zod';
import { advice, field } from '../../../system/advice.ts';
import { CrewError } from '../../../system/errors.ts';
import { jsonOrUndefined } from '../../../system/lines.ts';
import { type Dialect, TOOLS_IN_PROMPT } from './dialect.ts';
import { type Endpoint, endpointFailure, networkFailure } from './endpoint.ts';
import { errorText, readBody, send } from './http.ts';

export interface ModelFacts {
  name: string;
  contextTokens?: number;
  /** False where the server says that it cannot call tools. */
  callsTools?: boolean;
  /** False where the server says that it takes no images. */
  seesImages?: boolean;
  slots?: number;
}

/** What a server says of itself. Asking costs no tokens. */
export interface ServerFacts {
  kind: 'llama.cpp' | 'Ollama' | 'LM Studio' | 'vLLM' | 'OpenAI-compatible';
  /** The best choice first. */
  models: ModelFacts[];
  /** The server's words, where it would not list its models without a better key. */
  keyRejected?: string;
  /** The server's words, where it was too busy to list its models or was still loading one. */
  overloaded?: string;
  /** What each model's requests have turned out to need. */
  dialects: Map<string, Dialect>;
}

const PROBE_TIMEOUT_MS = 5000;
const FRESH_MS = 60_000;
/** Ollama reserves memory for the whole context, and a model's maximum can be a million tokens. */
export const OLLAMA_CONTEXT_TOKENS = 32_768;

const size = z.number().positive().optional().catch(undefined);
const modelList = z.object({
  data: z
    .array(z.object({ id: z.string(), owned_by: z.string().nullish(), max_model_len: size, context_length: size }))
    .nullable(),
});
const ollamaVersion = z.strictObject({ version: z.string() });
const ollamaModel = z.object({
  capabilities: z.array(z.string()).optional(),
  parameters: z.string().optional(),
  model_info: z.record(z.string(), z.unknown()).nullish(),
});
const llamaProps = z.object({
  total_slots: size,
  default_generation_settings: z.object({ n_ctx: size }).optional(),
  chat_template_caps: z.object({ supports_tool_calls: z.boolean().optional() }).optional(),
});
const studioModels = z.object({
  models: z.array(
    z.object({
      key: z.string(),
      loaded_instances: z.array(z.object({ config: z.object({ context_length: size, parallel: size }) })),
    }),
  ),
});

interface Answer {
  status?: number;
  text: string;
}

/** Rejects where the server cannot be reached. One that is only too busy to answer gives no status. */
async function ask(endpoint: Endpoint, url: string, body?: object): Promise<Answer> {
  const signal = AbortSignal.timeout(PROBE_TIMEOUT_MS);
  try {
    const response = await send(url, { headers: endpoint.headers, body: body && JSON.stringify(body), signal });
    return { status: response.statusCode, text: await readBody(response) };
  } catch (error) {
    if (signal.aborted) return { text: '' };
    throw error instanceof CrewError ? error : networkFailure(endpoint, error);
  }
}

/** A route that only some servers have. */
async function lookUp<T>(
  endpoint: Endpoint,
  path: string,
  schema: z.ZodType<T>,
  body?: object,
): Promise<T | undefined> {
  const answer = await ask(endpoint, endpoint.root + path, body).catch(() => undefined);
  return answer?.status === 200 ? schema.safeParse(jsonOrUndefined(answer.text)).data : undefined;
}

/** Ollama reads the model's file to answer, so only a model that may be used is asked about, and once. */
async function fillInFromOllama(endpoint: Endpoint, model: ModelFacts): Promise<ModelFacts> {
  const shown = model.contextTokens
    ? undefined
    : await lookUp(endpoint, '/api/show', ollamaModel, { model: model.name });
  if (!shown) return model;
  const info = shown.model_info ?? {};
  const most = Number(info[`${info['general.architecture']}.context_length`]) || OLLAMA_CONTEXT_TOKENS;
  const chosen = Number(/^num_ctx\s+(\d+)/m.exec(shown.parameters ?? '')?.[1]);
  model.contextTokens = chosen || Math.min(most, OLLAMA_CONTEXT_TOKENS);
  model.callsTools = shown.capabilities?.includes('tools');
  model.seesImages = shown.capabilities?.includes('vision');
  return model;
}

/** Ollama lists these beside the local ones, and passes their prompts on to its own servers. */
const isCloudModel = ({ name }: ModelFacts): boolean => /:(.+-)?cloud$/i.test(name);

/** Lower is better: on this server, not for embeddings, able to call tools, loaded. */
const rank = (model: ModelFacts): number =>
  (isCloudModel(model) ? 8 : 0) +
  (/embed|rerank/i.test(model.name) ? 4 : 0) +
  (model.callsTools === false ? 2 : 0) +
  (model.slots ? 0 : 1);

const bestFirst = (models: ModelFacts[]): ModelFacts[] => models.toSorted((a, b) => rank(a) - rank(b));

async function describe(endpoint: Endpoint): Promise<ServerFacts & { answered: boolean }> {
  const [{ status, text }, isOllama] = await Promise.all([
    ask(endpoint, `${endpoint.base}/models`),
    endpoint.provider.api ? endpoint.provider.api === 'ollama' : lookUp(endpoint, '/api/version', ollamaVersion),
  ]);
  const listed = modelList.safeParse(jsonOrUndefined(text)).data?.data ?? [];
  const owner = listed[0]?.owned_by;
  let kind: ServerFacts['kind'] = owner === 'vllm' ? 'vLLM' : 'OpenAI-compatible';
  let models = listed.map((model): ModelFacts => {
    return { name: model.id, contextTokens: model.max_model_len ?? model.context_length };
  });

  if (isOllama ?? owner === 'library') {
    kind = 'Ollama';
    for (const model of bestFirst(models)) if ((await fillInFromOllama(endpoint, model)).callsTools !== false) break;
  } else if (owner === 'llamacpp') {
    kind = 'llama.cpp';
    const props = await lookUp(endpoint, '/props', llamaProps);
    models = models.map(({ name }) => ({
      name,
      contextTokens: props?.default_generation_settings?.n_ctx,
      callsTools: props?.chat_template_caps?.supports_tool_calls,
      slots: props?.total_slots,
    }));
  } else if (owner === 'organization_owner') {
    kind = 'LM Studio';
    const known = (await lookUp(endpoint, '/api/v1/models', studioModels))?.models;
    models = models.map(({ name }) => {
      const loaded = known?.find(({ key }) => key === name)?.loaded_instances[0]?.config;
      return { name, contextTokens: loaded?.context_length, slots: loaded?.parallel };
    });
  }

  return {
    kind,
    models: bestFirst(models),
    keyRejected: status === 401 ? errorText(text) || 'HTTP 401' : undefined,
    overloaded: status === 429 || status === 503 ? errorText(text) || `HTTP ${status}` : undefined,
    dialects: new Map(),
    answered: models.length > 0 || status === 404,
  };
}

const known = new Map<string, { asked: number; facts: Promise<ServerFacts> }>();

const keyOf = ({ base, provider }: Endpoint): string => `${provider.api} ${base}`;

export function forgetServer(endpoint: Endpoint): void {
  known.delete(keyOf(endpoint));
}

/** Remembers a full answer for a while, so that most calls send nothing but their prompt. */
export function probe(endpoint: Endpoint, maxAgeMs = FRESH_MS): Promise<ServerFacts> {
  const earlier = known.get(keyOf(endpoint));
  if (earlier && Date.now() - earlier.asked < maxAgeMs) return earlier.facts;
  const facts = describe(endpoint);
  const forget = (): void => forgetServer(endpoint);
  known.set(keyOf(endpoint), { asked: Date.now(), facts });
  facts.then(({ answered }) => answered || forget(), forget);
  return facts;
}

/** Ollama lists `name` as `name:latest`. */
export const listedModel = ({ models }: ServerFacts, name: string): ModelFacts | undefined =>
  models.find((model) => model.name === name || model.name === `${name}:latest`);

/** The model that a task named, or else the server's best. */
export function chooseModel(endpoint: Endpoint, facts: ServerFacts, name: string | undefined): ModelFacts {
  const [first] = facts.models;
  if (name) {
    // With one model loaded, llama.cpp serves it under any name.
    return { ...(listedModel(facts, name) ?? (facts.kind === 'llama.cpp' ? first : undefined)), name };
  }
  if (first && isCloudModel(first)) {
    const happened = `The server at ${endpoint.root} has only cloud models, which would send the code elsewhere.`;
    throw new CrewError(
      'bad_model',
      happened,
      advice`Pull a local one, or name the ${field('model')} in the config to use one.`,
    );
  }
  if (first) return first;
  if (facts.keyRejected) throw endpointFailure('bad_key', endpoint, facts.keyRejected);
  if (facts.overloaded) throw endpointFailure('overloaded', endpoint, facts.overloaded);
  throw new CrewError(
    'bad_model',
    `The server at ${endpoint.root} lists no model.`,
    advice`Load one (for Ollama: \`ollama pull NAME\`), wait until it has loaded, or name a ${field('model')}.`,
  );
}

export const dialectOf = ({ dialects }: ServerFacts, { name, callsTools }: ModelFacts): Dialect =>
  dialects.get(name) ?? (callsTools === false ? [TOOLS_IN_PROMPT] : []);

/** `chooseModel`, with all that the server can tell of that model. */
export async function inspectModel(
  endpoint: Endpoint,
  facts: ServerFacts,
  name: string | undefined,
): Promise<ModelFacts> {
  const listed = name && facts.kind === 'Ollama' && listedModel(facts, name);
  if (listed) await fillInFromOllama(endpoint, listed);
  return chooseModel(endpoint, facts, name);
}
