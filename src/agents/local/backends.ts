import type { Config, LocalWorker, Provider } from '../../config/schema.ts';
import { CrewError } from '../../system/errors.ts';
import type { Backend } from '../agent.ts';
import { addressOf, endpointOf } from './client/endpoint.ts';
import { probe } from './client/probe.ts';
import { throttleOf } from './client/throttle.ts';

const POOL_FRESH_MS = 2000;
/** A machine that is switched off takes seconds to time out, which not every call should wait for. */
const DOWN_FOR_MS = 15_000;

const downSince = new Map<string, number>();

interface Member {
  /** Two projects may give one name to different servers. */
  backend: string;
  provider: Provider;
}

export function providersOf(worker: LocalWorker, config: Config): Member[] {
  return [worker.provider].flat().map((name) => {
    const provider = config.providers[name];
    if (!provider) throw new CrewError('bad_config', `The provider "${name}" is gone from the config.`, 'Put it back.');
    return { backend: `${name} (${addressOf(provider.baseUrl).root})`, provider };
  });
}

export function providerOfBackend(worker: LocalWorker, config: Config, backend: string): Provider {
  const members = providersOf(worker, config);
  return ((members.find((member) => member.backend === backend) ?? members[0]) as Member).provider;
}

async function backendOf({ backend, provider }: Member, inPool: boolean): Promise<Backend & { isUp: boolean }> {
  let isOllama = provider.api === 'ollama';
  let isUp = !inPool || Date.now() - (downSince.get(backend) ?? 0) > DOWN_FOR_MS;
  if (isUp && (inPool || !(provider.maxConcurrency || provider.api))) {
    try {
      isOllama = (await probe(endpointOf(provider), inPool ? POOL_FRESH_MS : undefined)).kind === 'Ollama';
    } catch {
      // If the job comes to this backend all the same, its turn names the cause.
      isUp = false;
      downSince.set(backend, Date.now());
    }
  }
  const slots = provider.maxConcurrency ?? (isOllama ? 1 : 2);
  return { name: backend, slots: Math.min(slots, throttleOf(addressOf(provider.baseUrl).root).concurrency), isUp };
}

/** A server that is down is always the least busy, so a pool leaves it out while any other is up. */
export async function backendsOf(worker: LocalWorker, config: Config): Promise<Backend[]> {
  const members = providersOf(worker, config);
  const backends = await Promise.all(members.map((member) => backendOf(member, members.length > 1)));
  const up = backends.filter(({ isUp }) => isUp);
  if (up.length === 0) for (const { name } of backends) downSince.delete(name);
  return (up.length > 0 ? up : backends).map(({ name, slots }) => ({ name, slots }));
}
