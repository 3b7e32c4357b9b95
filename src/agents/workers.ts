import type { LoadedConfig } from '../config/load.ts';
import type { WorkerProfile } from '../config/schema.ts';
import { ASK_USER, advice, field, tool } from '../system/advice.ts';
import { CrewError } from '../system/errors.ts';
import { oneLine, someOf } from '../system/text.ts';
import type { Agent, Backend, OwnFields } from './agent.ts';
import { local } from './local/index.ts';
import { findLocalWorker, withLocalDefaults } from './local/profile.ts';
import { agentsOf } from './registry.ts';

const DEFAULT_SLOTS = 8;

/** An agent, with the profile that it runs under if there is one. */
export interface Worker {
  agent: Agent;
  config: LoadedConfig;
  name?: string;
  profile?: WorkerProfile;
}

export function findAgent(name: string, config: LoadedConfig): Agent {
  const agents = agentsOf(config);
  const agent = agents.find((candidate) => candidate.name === name);
  if (agent) return agent;
  if (config.untrustedFile) throw untrusted(config.untrustedFile, `There is no agent "${oneLine(name, 40)}", and `);
  const known = agents.map((candidate) => candidate.name);
  throw new CrewError('bad_input', `There is no agent "${oneLine(name, 40)}".`, `Use one of: ${someOf(known)}.`);
}

export function workerNamed(name: string, config: LoadedConfig): Worker {
  const profile = Object.hasOwn(config.workers, name) ? config.workers[name] : undefined;
  if (!profile) {
    const known = someOf(Object.keys(config.workers));
    const next = known
      ? `Use one of: ${known}.`
      : advice`Leave ${field('worker')} out, or add one with \`crewmesh init\`.`;
    throw new CrewError('bad_input', `There is no worker "${oneLine(name, 40)}".`, next);
  }
  return { agent: 'agent' in profile ? findAgent(profile.agent, config) : local, config, name, profile };
}

async function defaultLocalWorker(config: LoadedConfig): Promise<Worker> {
  const configured =
    config.defaultWorker ?? Object.entries(config.workers).find(([, profile]) => 'provider' in profile)?.[0];
  if (configured && !process.env.CREWMESH_BASE_URL) return workerNamed(configured, config);
  const implied = await withLocalDefaults(config);
  return { agent: local, config: implied, profile: findLocalWorker(implied) };
}

export const untrusted = (file: string, opening = ''): CrewError =>
  new CrewError(
    'refused',
    `${opening}${file} is not trusted, or has changed since it was.`,
    advice`${ASK_USER} read it and run \`crewmesh trust\`.`,
  );

/** ask_local takes any profile, since a host's own vendor on another endpoint has no other tool. */
export async function resolveWorker(
  agentName: string,
  name: string | undefined,
  config: LoadedConfig,
): Promise<Worker> {
  const agent = findAgent(agentName, config);
  if (agent !== local && !name) return { agent, config };
  if (config.untrustedFile) throw untrusted(config.untrustedFile);
  if (!name) return defaultLocalWorker(config);
  const worker = workerNamed(name, config);
  if (agent === local || worker.agent.name === agent.name) return worker;
  throw new CrewError(
    'bad_input',
    `The worker ${name} is no ${agent.title} profile.`,
    advice`Use it with ${tool('ask_local')}.`,
  );
}

export async function backendsOf({ agent, profile, config }: Worker): Promise<Backend[]> {
  const own = await agent.backends?.(profile, config);
  return own ?? [{ name: agent.name, slots: config.agentConcurrency[agent.name] ?? DEFAULT_SLOTS }];
}

/** Those of the fields that this agent takes, with a value that it accepts. */
export function ownFieldsFor(agent: Agent, fields: OwnFields): OwnFields {
  const accepted = Object.entries(agent.ownFields).flatMap(([name, schema]) => {
    const { data } = schema.safeParse(fields[name as keyof OwnFields]);
    // The contract is already in the prompt.
    return data === undefined || name === 'contract' ? [] : [[name, data]];
  });
  return Object.fromEntries(accepted);
}
