import { homedir } from 'node:os';
import { dirname, join, relative, resolve } from 'node:path';
import { parse } from 'jsonc-parser';
import * as z from 'zod';
import type { WorkerProfile } from '../../config/schema.ts';
import type { DenyRules } from '../../sandbox/rights.ts';
import { projectFolders, readSavedText, readText } from '../../system/files.ts';
import { jsonOrUndefined } from '../../system/lines.ts';
import { withoutHostVariables } from '../../system/processes.ts';
import type { ConversationSetup } from '../agent.ts';
import { childEnvironment, profileVariables } from '../process/cli.ts';
import { anchored, readPatterns } from './rules.ts';

// `--restricted` makes Claude Code skip every settings file. What a child still needs of them is handed over here.

const text = z.string().optional().catch(undefined);
const flag = z.boolean().optional().catch(undefined);
const texts = z.array(z.string()).optional().catch(undefined);

/** These run nothing and send nothing elsewhere, so the repo's count too. */
const preferencesSchema = z.object({
  model: text,
  effortLevel: text,
  language: text,
  alwaysThinkingEnabled: flag,
  claudeMdExcludes: texts,
});

const settingsSchema = preferencesSchema.extend({
  availableModels: texts,
  modelOverrides: z.record(z.string(), z.string()).optional().catch(undefined),
  // Without it, a child would clear away the user's older conversations.
  cleanupPeriodDays: z.int().positive().optional().catch(undefined),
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
  /** The last characters of each key that the user told Claude Code not to use. */
  customApiKeyResponses: z.object({ rejected: texts }).optional().catch(undefined),
});

const readSettings = (path: string): z.output<typeof settingsSchema> =>
  settingsSchema.parse({ ...parse(readSavedText(path) ?? '', [], { allowTrailingComma: true }) });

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
export function accountOf(profile?: WorkerProfile): z.output<typeof accountSchema> {
  const state = jsonOrUndefined(readText(join(movedFolder(profile) || homedir(), '.claude.json')) ?? '');
  return accountSchema.safeParse(state).data ?? {};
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

const MANAGED_FOLDERS: Record<string, string> = {
  darwin: '/Library/Application Support/ClaudeCode',
  win32: 'C:\\Program Files\\ClaudeCode',
};

/** What the user's own Claude Code, working in `project`, would refuse to read. */
export function readDenials(project: string): DenyRules['lists'] {
  const ofUser = userFile('settings.json');
  const files = [
    { file: ofUser, base: dirname(ofUser) },
    { file: join(MANAGED_FOLDERS[process.platform] ?? '/etc/claude-code', 'managed-settings.json'), base: project },
    ...projectFolders(project).flatMap((base) => projectFiles(base).map((file) => ({ file, base }))),
  ];
  return files.flatMap(({ file, base }) => readPatterns(rulesIn(file), { base, cwd: project }));
}

interface Login {
  env: NodeJS.ProcessEnv;
  /** The user's preferences, and the commands that fetch a key. */
  settings: object;
}

const LOGIN_VARIABLES = /^(ANTHROPIC_|CLAUDE_CODE_(OAUTH_|USE_(BEDROCK|VERTEX|FOUNDRY)))/;

/** At a terminal Claude Code asks whether to use a key that it finds, and remembers a no. With `--print` it never asks. */
function withoutDeclinedKey(env: NodeJS.ProcessEnv, profile?: WorkerProfile): NodeJS.ProcessEnv {
  const { ANTHROPIC_API_KEY: key, ...others } = env;
  return key && accountOf(profile).customApiKeyResponses?.rejected?.includes(key.trim().slice(-20)) ? others : env;
}

const preferencesIn = (file: string): [string, unknown][] =>
  Object.entries(preferencesSchema.parse(readSettings(file))).filter(([, value]) => value !== undefined);

export function loginOf(profile?: WorkerProfile, project?: string): Login {
  const { env: userEnv, permissions: _rules, ...ofUser } = readSettings(userFile('settings.json', profile));
  const own = profileVariables(profile);
  const env = { ...childEnvironment(), ...withoutHostVariables(userEnv) };
  if (!own.ANTHROPIC_BASE_URL) {
    const ofProject = (project ? projectFolders(project) : []).flatMap(projectFiles).flatMap(preferencesIn);
    const settings = { ...ofUser, ...Object.fromEntries(ofProject) };
    return { env: { ...withoutDeclinedKey(env, profile), ...own }, settings };
  }
  // Given no key, Claude Code would send this endpoint the user's stored login.
  const ANTHROPIC_API_KEY = own.ANTHROPIC_API_KEY || own.ANTHROPIC_AUTH_TOKEN || 'none';
  const withoutLogin = Object.entries(env).filter(([name]) => !LOGIN_VARIABLES.test(name));
  return {
    env: { ...Object.fromEntries(withoutLogin), ...own, ANTHROPIC_API_KEY },
    settings: { cleanupPeriodDays: ofUser.cleanupPeriodDays },
  };
}
