import { existsSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { CrewError } from '../system/errors.ts';
import { isInside, readText } from '../system/files.ts';
import { configFolder } from '../system/locations.ts';
import { noteKeyVariables } from './environment.ts';
import { type ConfigFile, parseConfig } from './parse.ts';
import { type Allowances, allowancesSchema, type Config, configSchema } from './schema.ts';
import { isTrusted } from './trust.ts';

export interface LoadedConfig extends Config {
  /** The files that were used. */
  files: string[];
  /** A project's file that was left out because its content is not trusted. */
  untrustedFile?: string;
}

export const userConfigFile = (): string => join(configFolder(), 'config.json');

/** The nearest config file from `folder` up to the top of its repo. */
export function findProjectConfig(folder: string): string | undefined {
  const found = [join(folder, 'crewmesh.config.json'), join(folder, '.crewmesh', 'config.json')].find(existsSync);
  if (found || existsSync(join(folder, '.git')) || dirname(folder) === folder) return found;
  return findProjectConfig(dirname(folder));
}

function namedFile(): { path: string; text: string } | undefined {
  if (!process.env.CREWMESH_CONFIG) return undefined;
  const path = resolve(process.env.CREWMESH_CONFIG);
  const text = readText(path);
  if (text !== undefined) return { path, text };
  throw new CrewError('bad_config', `CREWMESH_CONFIG names ${path}, which does not exist.`, 'Correct or unset it.');
}

function merge(user: ConfigFile, over: ConfigFile): Config {
  const config = configSchema.parse({
    ...user,
    ...over,
    providers: { ...user.providers, ...over.providers },
    workers: { ...user.workers, ...over.workers },
    agents: { ...user.agents, ...over.agents },
    agentConcurrency: { ...user.agentConcurrency, ...over.agentConcurrency },
    allow: user.allow,
    boss: user.boss,
  });
  noteKeyVariables(config);
  return config;
}

/** Reads the files afresh, so a change applies to the next call. Without a folder, no project's file is looked for. */
export function loadConfig(folder?: string): LoadedConfig {
  const userText = readText(userConfigFile());
  const user = userText === undefined ? {} : parseConfig(userConfigFile(), userText);
  const files = userText === undefined ? [] : [userConfigFile()];

  const named = namedFile();
  if (named) return { ...merge(user, parseConfig(named.path, named.text)), files: [...files, named.path] };

  const path = folder && findProjectConfig(folder);
  if (!path) return { ...merge(user, {}), files };
  const text = readText(path) ?? '';
  if (!isTrusted(path, text)) return { ...merge(user, {}), files, untrustedFile: path };
  return { ...merge(user, parseConfig(path, text)), files: [...files, path] };
}

/** What the user has allowed for the project that `folder` lies in. */
export function allowancesFor(config: Config, folder: string): Allowances {
  const granted = Object.entries(config.allow).flatMap(([project, allow]) =>
    isInside(project, folder) ? [allow] : [],
  );
  return allowancesSchema.parse({
    network: granted.some(({ network }) => network),
    shell: granted.some(({ shell }) => shell),
    env: granted.flatMap(({ env }) => env),
    write: granted.flatMap(({ write }) => write),
  });
}
