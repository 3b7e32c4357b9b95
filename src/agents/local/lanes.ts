import type { Config, LocalWorker, Provider } from '../../config/schema.ts';
import { CrewError } from '../../system/errors.ts';
import type { Lane } from '../agent.ts';
import { gateOf } from './crowding.ts';
import { addressOf, endpointOf } from './endpoint.ts';
import { probe } from './probe.ts';

const POOL_FRESH_MS = 2000;
/** A machine that is switched off takes seconds to time out, which not every call should wait for. */
const DOWN_FOR_MS = 15_000;

const downSince = new Map<string, number>();

interface Member {
  /** Two projects may give one name to different servers. */
  lane: string;
  provider: Provider;
}

export function providersOf(worker: LocalWorker, config: Config): Member[] {
  return [worker.provider].flat().map((name) => {
    const provider = config.providers[name];
    if (!provider) throw new CrewError('bad_config', `The provider "${name}" is gone from the config.`, 'Put it back.');
    return { lane: `${name} (${addressOf(provider.baseUrl).root})`, provider };
  });
}

export function providerOfLane(worker: LocalWorker, config: Config, lane: string): Provider {
  const members = providersOf(worker, config);
  return ((members.find((member) => member.lane === lane) ?? members[0]) as Member).provider;
}

async function laneOf({ lane, provider }: Member, inPool: boolean): Promise<Lane & { isUp: boolean }> {
  let isOllama = provider.api === 'ollama';
  let isUp = !inPool || Date.now() - (downSince.get(lane) ?? 0) > DOWN_FOR_MS;
  if (isUp && (inPool || !(provider.maxConcurrency || provider.api))) {
    try {
      isOllama = (await probe(endpointOf(provider), inPool ? POOL_FRESH_MS : undefined)).kind === 'Ollama';
    } catch {
      // If the job comes to this lane all the same, its turn names the cause.
      isUp = false;
      downSince.set(lane, Date.now());
    }
  }
  const slots = provider.maxConcurrency ?? (isOllama ? 1 : 2);
  return { name: lane, slots: Math.min(slots, gateOf(addressOf(provider.baseUrl).root).concurrency), isUp };
}

/** A server that is down is always the least busy, so a pool leaves it out while any other is up. */
export async function lanesOf(worker: LocalWorker, config: Config): Promise<Lane[]> {
  const members = providersOf(worker, config);
  const lanes = await Promise.all(members.map((member) => laneOf(member, members.length > 1)));
  const up = lanes.filter(({ isUp }) => isUp);
  if (up.length === 0) for (const { name } of lanes) downSince.delete(name);
  return (up.length > 0 ? up : lanes).map(({ name, slots }) => ({ name, slots }));
}
