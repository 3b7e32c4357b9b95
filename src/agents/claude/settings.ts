import { homedir } from 'node:os';
import { dirname, join, relative, resolve } from 'node:path';
import { parse } from 'jsonc-parser';
import * as z from 'zod';
import type { WorkerProfile } from '../../config/schema.ts';
import { projectFolders, readText } from '../../system/files.ts';
import { jsonOrUndefined } from '../../system/lines.ts';
import type { ConversationSetup } from '../agent.ts';
import { childEnvironment, profileVariables, withoutHostVariables } from '../process/cli.ts';
import { anchored } from './rules.ts';

// `--restricted` makes Claude Code skip every settings file. What a child still needs of them is handed over here.

const text = z.string().optional().catch(undefined);
const settingsSchema = z.object({
  model: text,
  effortLevel: text,
  apiKeyHelper: text,
  awsAuthRefresh: text,
  awsCredentialExport: text,
  gcpAuthRefresh: text,
  env: z.record(z.string(), z.coerce.string()).catch({}),
  permissions: z.object({ deny: z.array(z.string()) }).catch({ deny: [] }),
});

const accountSchema = z.object({
  primaryApiKey: text,
  oauthAccount: z.object({ accountUuid: text, organizationUuid: text }).optional().catch(undefined),
});

const readSettings = (path: string): z.output<typeof settingsSchema> =>
  settingsSchema.parse({ ...parse(readText(path) ?? '', [], { allowTrailingComma: true }) });

const movedFolder = (profile?: WorkerProfile): string | undefined =>
  profileVariables(profile).CLAUDE_CONFIG_DIR ?? process.env.CLAUDE_CONFIG_DIR;

export const userFile = (name: string, profile?: WorkerProfile): string =>
  join(movedFolder(profile) || join(homedir(), '.claude'), name);

const projectFiles = (folder: string): string[] =>
  ['settings.json', 'settings.local.json'].map((name) => join(folder, '.claude', name));

export const settingsFiles = ({ folder, project, profile }: ConversationSetup): string[] => [
  ...['settings.json', '.credentials.json'].map((name) => userFile(name, profile)),
  ...projectFolders(project).flatMap(projectFiles),
  join(folder, '.mcp.json'),
];

/** Who is logged in. Every run rewrites the file that says so, so only its content can tell a change. */
export function accountOf(profile?: WorkerProfile): string {
  const state = jsonOrUndefined(readText(join(movedFolder(profile) || homedir(), '.claude.json')) ?? '');
  return JSON.stringify(accountSchema.safeParse(state).data ?? {});
}

const rulesIn = (file: string): string[] => readSettings(file).permissions.deny;

/** A deny rule only takes rights away, so the repo's count too, up to its top, and in a private copy as well. */
export function denyRules({ folder, project, profile }: ConversationSetup): string[] {
  const userSettings = userFile('settings.json', profile);
  const ofProject = projectFolders(project).flatMap((at) => {
    const bases = [at, resolve(folder, relative(project, at))];
    return projectFiles(at)
      .flatMap(rulesIn)
      .flatMap((rule) => [rule, ...bases.map((base) => anchored(rule, base))]);
  });
  const ofUser = rulesIn(userSettings).flatMap((rule) => [rule, anchored(rule, dirname(userSettings))]);
  return [...new Set([...ofUser, ...ofProject])];
}

interface Login {
  env: NodeJS.ProcessEnv;
  /** The user's default model and effort, and the commands that fetch a key. */
  settings: Record<string, string | undefined>;
}

const LOGIN_VARIABLES = /^(ANTHROPIC_|CLAUDE_CODE_(OAUTH_|USE_(BEDROCK|VERTEX|FOUNDRY)))/;

export function loginOf(profile?: WorkerProfile): Login {
  const { env: userEnv, permissions: _rules, ...settings } = readSettings(userFile('settings.json', profile));
  const own = profileVariables(profile);
  const env = { ...childEnvironment(), ...withoutHostVariables(userEnv) };
  if (!own.ANTHROPIC_BASE_URL) return { env: { ...env, ...own }, settings };
  // Given no key, Claude Code would send this endpoint the user's stored login.
  const ANTHROPIC_API_KEY = own.ANTHROPIC_API_KEY || own.ANTHROPIC_AUTH_TOKEN || 'none';
  const withoutLogin = Object.entries(env).filter(([name]) => !LOGIN_VARIABLES.test(name));
  return { env: { ...Object.fromEntries(withoutLogin), ...own, ANTHROPIC_API_KEY }, settings: {} };
}
