import type { LoadedConfig } from '../../../config/load.ts';
import type { LocalWorker, Provider, WorkerProfile } from '../../../config/schema.ts';
import { messageOf } from '../../../system/errors.ts';
import { oneLine, plural, someOf } from '../../../system/text.ts';
import type { Readiness } from '../../agent.ts';
import { providersOf } from '../backends.ts';
import { endpointFailure } from '../client/endpoint.ts';
import { inspectModel, listedModel, type ModelFacts } from '../client/probe.ts';
import { findLocalWorker, requireLocalWorker, withLocalDefaults } from '../profile.ts';
import { type Detected, detectAt } from './detect.ts';

export function describeModel({ kind, endpoint }: Detected, { name, contextTokens, slots }: ModelFacts): string {
  const parts = [oneLine(name), contextTokens && `${contextTokens} tokens of context`, slots && plural(slots, 'slot')];
  return `${kind} at ${endpoint.root}: ${parts.filter(Boolean).join(', ')}`;
}

/** Throws what would stop `worker` on this provider, as far as the server tells without running the model. */
export async function examine(
  provider: Provider,
  worker: LocalWorker,
): Promise<{ server: Detected; model: ModelFacts }> {
  const server = await detectAt(provider, 0);
  const { endpoint, kind, models, keyRejected } = server;
  if (keyRejected) throw endpointFailure('bad_key', endpoint, keyRejected);
  const model = await inspectModel(endpoint, server, worker.model);
  const names = models.map(({ name }) => name);
  // Other servers take names that they do not list.
  if ((kind === 'Ollama' || kind === 'vLLM') && !listedModel(server, model.name)) {
    throw endpointFailure('bad_model', endpoint, `${model.name}; it has ${someOf(names) || 'none'}`);
  }
  return { server, model: { ...model, contextTokens: worker.contextTokens ?? model.contextTokens } };
}

const USUAL_CONTEXT_TOKENS = 32_768;

/** Any server of a pool may get the job. One that does not say, or is down, is taken to have the usual size. */
export async function smallestContext(worker: LocalWorker, config: LoadedConfig): Promise<number> {
  if (worker.contextTokens) return worker.contextTokens;
  const sizes = providersOf(worker, config).map(async ({ provider }) => {
    const found = await examine(provider, worker).catch(() => undefined);
    return found?.model.contextTokens ?? USUAL_CONTEXT_TOKENS;
  });
  return Math.min(...(await Promise.all(sizes)));
}

/** The config as an ask_local without `worker` would see it. */
export const effectiveConfig = async (config: LoadedConfig): Promise<LoadedConfig> =>
  process.env.CREWMESH_BASE_URL || !findLocalWorker(config) ? withLocalDefaults(config) : config;

const notReady = (error: unknown): Readiness => ({ ready: false, detail: messageOf(error) });

/** A pool is ready while any of its servers is. */
export async function checkWorker(given: LoadedConfig, profile?: WorkerProfile): Promise<Readiness> {
  try {
    const config = profile ? given : await effectiveConfig(given);
    const worker = requireLocalWorker(config, profile);
    const results = await Promise.all(
      providersOf(worker, config).map(({ provider }) =>
        examine(provider, worker).then(
          ({ server, model }) => ({ ready: true, detail: describeModel(server, model) }),
          notReady,
        ),
      ),
    );
    return { ready: results.some(({ ready }) => ready), detail: results.map(({ detail }) => detail).join('; ') };
  } catch (error) {
    return notReady(error);
  }
}
