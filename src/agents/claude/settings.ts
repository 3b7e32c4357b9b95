import { homedir } from 'node:os';
import { join } from 'node:path';
import { parse } from 'jsonc-parser';
import * as z from 'zod';
import type { WorkerProfile } from '../../config/schema.ts';
import { readText } from '../../system/files.ts';
import type { ConversationSetup } from '../agent.ts';
import { childEnvironment, profileVariables, withoutHostVariables } from '../cli-process.ts';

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

const readSettings = (path: string): z.output<typeof settingsSchema> =>
  settingsSchema.parse({ ...parse(readText(path) ?? '', [], { allowTrailingComma: true }) });

function userFile(name: string, profile?: WorkerProfile): string {
  const moved = profileVariables(profile).CLAUDE_CONFIG_DIR ?? process.env.CLAUDE_CONFIG_DIR;
  return join(moved || join(homedir(), '.claude'), name);
}

const denyingFiles = ({ project, profile }: ConversationSetup): string[] => [
  userFile('settings.json', profile),
  ...['settings.json', 'settings.local.json'].map((name) => join(project, '.claude', name)),
];

/** Not ~/.claude.json, which every run rewrites. */
export const settingsFiles = (setup: ConversationSetup): string[] => [
  ...denyingFiles(setup),
  userFile('.credentials.json', setup.profile),
  join(setup.folder, '.mcp.json'),
];

/** A deny rule only takes rights away, so the repo's count too. */
export const denyRules = (setup: ConversationSetup): string[] =>
  denyingFiles(setup).flatMap((path) => readSettings(path).permissions.deny);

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
