import { numberFromEnvironment } from '../../config/environment.ts';
import type { LoadedConfig } from '../../config/load.ts';
import {
  type Config,
  type LocalWorker,
  localWorkerSchema,
  type Provider,
  providerSchema,
  type WorkerProfile,
} from '../../config/schema.ts';
import { ASK_USER, advice } from '../../system/advice.ts';
import { CrewError } from '../../system/errors.ts';

/** The name of the provider and the worker that no file declares. A file's names cannot hold brackets. */
const IMPLIED = '(default)';

/** `source` says where the URL came from. It is not repeated, since it may hold a password. */
export function providerAt(baseUrl: string, source: string, rest: Partial<Provider> = {}): Provider {
  const { data, error } = providerSchema.safeParse({ baseUrl, ...rest });
  if (data) return data;
  const [issue] = error.issues;
  const subject = issue?.path[0] === 'baseUrl' ? source : String(issue?.path[0]);
  throw new CrewError('bad_config', `${subject} ${issue?.message}.`, 'Correct it and try again.');
}

async function impliedProfile(): Promise<{ provider: Provider; worker: object }> {
  const { CREWMESH_BASE_URL, CREWMESH_API_KEY } = process.env;
  const model = process.env.CREWMESH_MODEL || undefined;
  const maxConcurrency = numberFromEnvironment('CREWMESH_MAX_CONCURRENCY');
  if (CREWMESH_BASE_URL) {
    const apiKeyEnv = CREWMESH_API_KEY ? 'CREWMESH_API_KEY' : undefined;
    return {
      provider: providerAt(CREWMESH_BASE_URL, 'CREWMESH_BASE_URL', { apiKeyEnv, maxConcurrency }),
      worker: { model },
    };
  }
  const { configFor, detectServers, noServer } = await import('./setup/detect.ts');
  const [server] = await detectServers({ model });
  if (!server) throw noServer();
  const { providers, workers } = configFor([server]);
  const [provider] = Object.values(providers) as [Provider];
  return {
    provider: { ...provider, maxConcurrency: maxConcurrency ?? provider.maxConcurrency },
    worker: Object.values(workers)[0] as object,
  };
}

/** Adds a default worker: from the CREWMESH_* variables, or else for the model server that runs on this machine. */
export async function withLocalDefaults(config: LoadedConfig): Promise<LoadedConfig> {
  const { provider, worker } = await impliedProfile();
  return {
    ...config,
    providers: { ...config.providers, [IMPLIED]: provider },
    workers: { ...config.workers, [IMPLIED]: localWorkerSchema.parse({ ...worker, provider: IMPLIED }) },
    defaultWorker: IMPLIED,
  };
}

/** The given profile, or else the config's default, or else its first local one. */
export function findLocalWorker(config: Config, profile?: WorkerProfile): LocalWorker | undefined {
  const candidates = [profile, config.workers[config.defaultWorker ?? ''], ...Object.values(config.workers)];
  return candidates.find((worker): worker is LocalWorker => worker !== undefined && 'provider' in worker);
}

export function requireLocalWorker(config: Config, profile?: WorkerProfile): LocalWorker {
  const worker = findLocalWorker(config, profile);
  if (worker) return worker;
  throw new CrewError('bad_config', 'The config has no local worker.', advice`${ASK_USER} run \`crewmesh init\`.`);
}
