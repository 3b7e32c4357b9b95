import { readdirSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { parseEnv } from 'node:util';
import { parse } from 'jsonc-parser';
import { settingsFolder } from '../../config/hosts.ts';
import type { WorkerProfile } from '../../config/schema.ts';
import { isInside, makePrivateFolder, readSavedText, readText, realPath, writeAtomic } from '../../system/files.ts';
import { stateFolder } from '../../system/locations.ts';
import { type ProjectInstructions, projectInstructions } from '../instructions.ts';
import { childEnvironment, profileVariables } from '../process/cli.ts';

// Gemini runs with the folder untrusted, which keeps the repo's settings out. It then also skips things that the user
// relies on, so those are read here.

interface Settings {
  context?: { fileName?: string | string[] };
  security?: { folderTrust?: { enabled?: boolean }; auth?: { selectedType?: string } };
  telemetry?: { enabled?: boolean };
  mcpServers?: Record<string, unknown>;
}

export const userFile = (name: string): string => join(settingsFolder('gemini'), name);

const readJson = <Content>(path: string, read = readSavedText): Partial<Content> => parse(read(path) ?? '') ?? {};

const userSettings = (): Settings => readJson<Settings>(userFile('settings.json'));

export const projectServers = (folder: string): string[] =>
  Object.keys(readJson<Settings>(join(folder, '.gemini', 'settings.json')).mcpServers ?? {});

/** Gemini's own rule: the longest entry that covers the folder decides. */
export function userTrusts(project: string): boolean {
  if (userSettings().security?.folderTrust?.enabled === false) return true;
  const file = process.env.GEMINI_CLI_TRUSTED_FOLDERS_PATH || userFile('trustedFolders.json');
  const [, level] =
    Object.entries(readJson<Record<string, string>>(file))
      .filter(([path, level]) => isInside(realPath(level === 'TRUST_PARENT' ? dirname(path) : path), project))
      .sort(([a], [b]) => b.length - a.length)[0] ?? [];
  return level === 'TRUST_FOLDER' || level === 'TRUST_PARENT';
}

/** Asked before a job starts too, so a damaged settings file is left for the start to report. */
export const instructionFiles = (folder: string): ProjectInstructions[] =>
  projectInstructions(folder, [
    ...new Set([readJson<Settings>(userFile('settings.json'), readText).context?.fileName ?? [], 'GEMINI.md'].flat()),
  ]);

const LOGIN_VARIABLES = ['GOOGLE_API_KEY', 'GEMINI_CLI_CUSTOM_HEADERS', 'GOOGLE_APPLICATION_CREDENTIALS'];

/** Another endpoint gets a Gemini home with no login in it, and only the key that the profile gives. */
function withoutOwnLogin(): NodeJS.ProcessEnv {
  const home = stateFolder('gemini-home');
  const settings = {
    security: { auth: { selectedType: 'gemini-api-key' } },
    privacy: { usageStatisticsEnabled: false },
  };
  writeAtomic(join(makePrivateFolder(join(home, '.gemini')), 'settings.json'), JSON.stringify(settings));
  const blanks = Object.fromEntries(LOGIN_VARIABLES.map((name) => [name, '']));
  return { ...blanks, GEMINI_CLI_HOME: home, GEMINI_API_KEY: 'none' };
}

/** What Gemini would load in a trusted folder. Of a ~/.env, which is not its own, only what is meant for it. */
function savedVariables(): NodeJS.ProcessEnv {
  const own = readSavedText(userFile('.env'));
  if (own !== undefined) return parseEnv(own);
  const shared = Object.entries(parseEnv(readText(join(homedir(), '.env')) ?? ''));
  return Object.fromEntries(shared.filter(([name]) => /^(GEMINI|GOOGLE)_/.test(name)));
}

export function geminiEnvironment(profile: WorkerProfile | undefined): NodeJS.ProcessEnv {
  const own = profileVariables(profile);
  const isElsewhere = Object.keys(own).some((name) => /_(BASE_URL|ENDPOINT)$/.test(name));
  return {
    ...(isElsewhere ? { ...childEnvironment(), ...withoutOwnLogin() } : { ...savedVariables(), ...childEnvironment() }),
    ...own,
  };
}

/** Where the user never chose a way to log in, a key opens a session, but loading one also takes a named endpoint. */
export function endpointForResume(env: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  const hasKeyAlone = env.GEMINI_API_KEY && !env.GOOGLE_GEMINI_BASE_URL && !userSettings().security?.auth?.selectedType;
  return hasKeyAlone ? { GOOGLE_GEMINI_BASE_URL: 'https://generativelanguage.googleapis.com' } : {};
}

const settingsOf = (env: NodeJS.ProcessEnv): Settings =>
  readJson<Settings>(join(settingsFolder('gemini', env), 'settings.json'));

/** Gemini's name for the way in which a session will log in. */
export const authTypeOf = (env: NodeJS.ProcessEnv): string =>
  settingsOf(env).security?.auth?.selectedType || (env.GOOGLE_GEMINI_BASE_URL ? 'gateway' : 'gemini-api-key');

export const hasOwnTelemetry = (env: NodeJS.ProcessEnv): boolean =>
  env.GEMINI_TELEMETRY_ENABLED
    ? /^(true|1)$/.test(env.GEMINI_TELEMETRY_ENABLED)
    : Boolean(settingsOf(env).telemetry?.enabled);

const LISTED_ENTRIES = 200;
const UNLISTED = ['.git', '.aidocs', 'node_modules', 'dist', '__pycache__', '.venv'];

/** As it starts, Gemini lists the first entries of the project for its model, breadth first. These hold them. */
export function listedFolders(top: string): string[] {
  const folders = [top];
  let seen = 0;
  for (const [index, folder] of folders.entries()) {
    if (seen >= LISTED_ENTRIES) return folders.slice(0, index);
    try {
      const entries = readdirSync(folder, { withFileTypes: true });
      seen += entries.length;
      for (const entry of entries) {
        if (entry.isDirectory() && !UNLISTED.includes(entry.name)) folders.push(join(folder, entry.name));
      }
    } catch {
      // Gemini cannot list it either.
    }
  }
  return folders;
}
