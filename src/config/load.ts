import { existsSync, readFileSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { CrewError } from '../system/errors.ts';
import { decodeText, isInside, readSavedText, resolveTyped } from '../system/files.ts';
import { configFolder } from '../system/locations.ts';
import { noteKeyVariables } from './environment.ts';
import { type ConfigFile, configError, parseConfig, type Source } from './parse.ts';
import { brokenReference } from './problems.ts';
import { type Allowances, allowancesSchema, type Config, configSchema } from './schema.ts';
import { isTrusted } from './trust.ts';
import { withinBudgetOf } from './untrusted.ts';

export interface LoadedConfig extends Config {
  /** The files that were used. */
  files: string[];
  /** A project's file that was left out because its content is not trusted. */
  untrustedFile?: string;
  /** Its settings that would have changed how a job runs, and did not. */
  passedOver?: string[];
  /** That file seems to set a default `verify`, on which its user may be counting. */
  hasUntrustedVerify?: boolean;
}

const MAX_PROJECT_FILE_BYTES = 1_000_000;

export const userConfigFile = (): string => join(configFolder(), 'config.json');

/** The nearest config file from `folder` up to the top of its repo. */
export function findProjectConfig(folder: string): string | undefined {
  const found = [join(folder, 'crewmesh.config.json'), join(folder, '.crewmesh', 'config.json')].find(existsSync);
  if (found || existsSync(join(folder, '.git')) || dirname(folder) === folder) return found;
  return findProjectConfig(dirname(folder));
}

/** A repo's file may be a link to a device, or huge, and it is read before anyone has trusted it. */
function readProjectBytes(path: string): Buffer | undefined {
  const stats = statSync(path);
  return stats.isFile() && stats.size <= MAX_PROJECT_FILE_BYTES ? readFileSync(path) : undefined;
}

export function readProjectConfig(path: string): string | undefined {
  const bytes = readProjectBytes(path);
  return bytes && decodeText(bytes, path);
}

function namedFile(): Source | undefined {
  if (!process.env.CREWMESH_CONFIG) return undefined;
  const path = resolveTyped('.', process.env.CREWMESH_CONFIG);
  const text = readSavedText(path);
  if (text !== undefined) return { path, text };
  throw new CrewError('bad_config', `CREWMESH_CONFIG names ${path}, which does not exist.`, 'Correct or unset it.');
}

function userFile(): Source | undefined {
  const text = readSavedText(userConfigFile());
  return text === undefined ? undefined : { path: userConfigFile(), text };
}

function merge(userSource: Source | undefined, overSource: Source | undefined): Config {
  const parsed = (source?: Source): ConfigFile => (source ? parseConfig(source.path, source.text) : {});
  const [user, over] = [parsed(userSource), parsed(overSource)];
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
  const broken = brokenReference(config);
  if (broken) {
    const [section, name = ''] = broken.path;
    const isInOver = section === 'workers' ? Object.hasOwn(over.workers ?? {}, name) : over.defaultWorker;
    throw configError((isInOver ? overSource : userSource) as Source, broken);
  }
  noteKeyVariables(config);
  return config;
}

/** Throws what would be wrong with the config if this project's file were used. */
export const checkProjectConfig = (source: Source): Config => merge(userFile(), source);

/** The last result for each file that lies over the user's. Every call loads the config, and it seldom changes. */
const merged = new Map<string | undefined, { userText?: string; overText?: string; config: Config }>();

function load(over?: Source): LoadedConfig {
  const user = userFile();
  let last = merged.get(over?.path);
  if (!last || last.userText !== user?.text || last.overText !== over?.text) {
    last = { userText: user?.text, overText: over?.text, config: merge(user, over) };
    merged.set(over?.path, last);
  }
  return { ...last.config, files: [user, over].flatMap((source) => source?.path ?? []) };
}

/** Reads the files afresh, so a change applies to the next call. Without a folder, no project's file is looked for. */
export function loadConfig(folder?: string): LoadedConfig {
  const named = namedFile();
  const path = !named && folder && findProjectConfig(folder);
  if (!path) return load(named);
  const bytes = readProjectBytes(path);
  // No mistake in a file that nobody has trusted may stop a call, not even its encoding.
  const text = new TextDecoder().decode(bytes);
  if (!bytes || !isTrusted(path, text)) {
    return { ...withinBudgetOf(text, load()), untrustedFile: path, hasUntrustedVerify: /"verify"\s*:/.test(text) };
  }
  return load({ path, text: decodeText(bytes, path) });
}

/** What the user has allowed for the project that `folder` lies in. */
export function allowancesFor(config: Config, folder: string): Allowances {
  const granted = Object.entries(config.allow).flatMap(([project, allow]) =>
    isInside(project, folder) ? [allow] : [],
  );
  return allowancesSchema.parse({
    network: granted.some(({ network }) => network),
    shell: granted.some(({ shell }) => shell),
    port: granted.flatMap(({ port = [] }) => port),
    host: granted.flatMap(({ host = [] }) => host),
    env: granted.flatMap(({ env }) => env),
    read: granted.flatMap(({ read = [] }) => read),
    write: granted.flatMap(({ write }) => write),
    projects: granted.flatMap(({ projects = [] }) => projects),
  });
}
