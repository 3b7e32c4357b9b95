import type { ConfigFile } from '../../../config/parse.ts';
import type { Provider } from '../../../config/schema.ts';
import { ASK_USER, advice } from '../../../system/advice.ts';
import { CrewError } from '../../../system/errors.ts';
import { type Endpoint, endpointFailure, endpointOf } from '../client/endpoint.ts';
import { chooseModel, listedModel, probe, type ServerFacts } from '../client/probe.ts';

/** llama.cpp and MLX, Ollama, LM Studio, vLLM. */
const USUAL_PORTS = '8080,11434,1234,8000';

export interface Detected extends ServerFacts {
  endpoint: Endpoint;
  /** The model that the user named. */
  named?: string;
}

function portsToProbe(): string[] {
  const written = process.env.CREWMESH_PORTS?.trim() || USUAL_PORTS;
  const ports = written.split(/\s*,\s*/);
  if (ports.every((port) => /^[1-9]\d*$/.test(port) && Number(port) < 65_536)) return ports;
  throw new CrewError('bad_config', `CREWMESH_PORTS is "${written}".`, `Set it to ports, such as ${USUAL_PORTS}.`);
}

export async function detectAt(provider: Provider, maxAgeMs?: number): Promise<Detected> {
  const endpoint = endpointOf(provider);
  return { ...(await probe(endpoint, maxAgeMs)), endpoint };
}

/** Puts the model that the user named in the first place. */
function choosing(server: Detected, name: string): Detected {
  const others = server.models.filter((model) => model.name !== name);
  return { ...server, named: name, models: [chooseModel(server.endpoint, server, name), ...others] };
}

/** The server at a URL that the user gave. */
export async function detectNamed(provider: Provider, model: string | undefined): Promise<Detected> {
  const server = await detectAt(provider, 0);
  if (server.keyRejected) throw endpointFailure('bad_key', server.endpoint, server.keyRejected);
  if (model) return choosing(server, model);
  // On a service that bills, the first of hundreds of models is no choice to make for someone.
  if (provider.apiKeyEnv && server.models.length > 1) {
    throw new CrewError('bad_input', `That server has ${server.models.length} models.`, 'Name one with --model.');
  }
  return choosing(server, chooseModel(server.endpoint, server, undefined).name);
}

/**
 * The model servers on this machine, or with `model`, the one to run it on. No key is sent: anything may listen on
 * these ports.
 */
export async function detectServers({ model, maxAgeMs }: { model?: string; maxAgeMs?: number }): Promise<Detected[]> {
  const answers = await Promise.all(
    portsToProbe().map((port) => detectAt({ baseUrl: `http://127.0.0.1:${port}` }, maxAgeMs).catch(() => undefined)),
  );
  const found = answers.filter((server) => server !== undefined);
  const servers = [
    ...found.filter(({ models }) => models.length > 0),
    ...found.filter(({ models, kind }) => models.length === 0 && kind === 'Ollama'),
  ];
  if (!model) return servers;
  const server = servers.find((each) => listedModel(each, model)) ?? servers[0];
  return server ? [choosing(server, model)] : [];
}

export const noServer = (): CrewError =>
  new CrewError(
    'no_connection',
    `No local worker is configured, and no model server answers on port ${portsToProbe().join(', ')} of this machine.`,
    advice`${ASK_USER} start one (llama.cpp, Ollama, LM Studio, vLLM) or run \`crewmesh init --url URL\`, or use another agent.`,
  );

/** Qwen 3 thinks by default, which on a worker's small steps costs far more time than it gains. */
function thinkingOff({ kind }: ServerFacts, model: string): Record<string, unknown> | undefined {
  if (!/qwen[-_ ]?3/i.test(model)) return undefined;
  return kind === 'Ollama' ? { think: false } : { chat_template_kwargs: { enable_thinking: false } };
}

type Profiles = Required<Pick<ConfigFile, 'providers' | 'workers'>> & { defaultWorker?: string };

/** A provider and a worker for each server, both named after its kind. The first is the default. */
export function configFor(servers: Detected[]): Profiles {
  const config: Profiles = { providers: {}, workers: {} };
  for (const server of servers) {
    const { endpoint, kind } = server;
    const model = chooseModel(endpoint, server, server.named);
    const plain = kind === 'OpenAI-compatible' ? 'server' : kind.toLowerCase().replace(/\W/g, '');
    const name = plain in config.providers ? `${plain}-${new URL(endpoint.base).port}` : plain;
    config.providers[name] = {
      ...endpoint.provider,
      baseUrl: endpoint.base,
      api: kind === 'Ollama' ? 'ollama' : undefined,
      maxConcurrency: model.slots,
    };
    config.workers[name] = { provider: name, model: model.name, extraBody: thinkingOff(server, model.name) };
  }
  return { defaultWorker: Object.keys(config.workers)[0], ...config };
}
