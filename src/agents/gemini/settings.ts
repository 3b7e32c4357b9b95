import { readdirSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { parseEnv } from 'node:util';
import { parse } from 'jsonc-parser';
import type { WorkerProfile } from '../../config/schema.ts';
import { isInside, makePrivateFolder, projectFolders, readText, realPath, writeAtomic } from '../../system/files.ts';
import { stateFolder } from '../../system/locations.ts';
import { childEnvironment, profileVariables } from '../process/cli.ts';
import { instructionsIn } from '../project-instructions.ts';

// Gemini runs with the folder untrusted, which keeps the repo's settings out. It then also skips things that the user
// relies on, so those are read here.

interface Settings {
  context?: { fileName?: string | string[] };
  security?: { folderTrust?: { enabled?: boolean }; auth?: { selectedType?: string } };
  mcpServers?: Record<string, unknown>;
}

const settingsFolder = (env: NodeJS.ProcessEnv): string => join(env.GEMINI_CLI_HOME || homedir(), '.gemini');

export const userFile = (name: string): string => join(settingsFolder(process.env), name);

const readJson = <Content>(path: string): Partial<Content> => parse(readText(path) ?? '') ?? {};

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

/** Where GEMINI.md may be, from the top of the repo down to `folder`. */
export function instructionFiles(folder: string): string[] {
  const names = [userSettings().context?.fileName ?? [], 'GEMINI.md'].flat();
  return projectFolders(folder).flatMap((path) => [...new Set(names)].map((name) => join(path, name)));
}

export const projectInstructions = (folder: string): string =>
  instructionsIn(projectFolders(folder)[0] ?? folder, instructionFiles(folder))
    .map((section) => `<project_instructions>\n${section}\n</project_instructions>\n\n`)
    .join('');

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
  const own = readText(userFile('.env'));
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

/** Whether it will use an API key or Vertex AI, and not a Google login. */
export function usesKey(env: NodeJS.ProcessEnv): boolean {
  const chosen = readJson<Settings>(join(settingsFolder(env), 'settings.json')).security?.auth?.selectedType;
  return chosen ? ['gemini-api-key', 'vertex-ai'].includes(chosen) : Boolean(env.GEMINI_API_KEY);
}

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
