import { devNull } from 'node:os';
import { join } from 'node:path';
import { settingsFolder } from '../../config/hosts.ts';
import type { WorkerProfile } from '../../config/schema.ts';
import { projectFolders } from '../../system/files.ts';
import type { Command } from '../../system/processes.ts';
import { findProgram, type Program } from '../../system/programs.ts';
import type { ConversationSetup } from '../agent.ts';
import { childEnvironment, profileVariables, usesProjectSettings } from '../process/cli.ts';
import { CODEX } from './failures.ts';

// How `codex app-server` is started.

export type ServerSetup = Pick<ConversationSetup, 'folder' | 'profile' | 'crew'>;

export const INSTRUCTION_NAMES = ['AGENTS.override.md', 'AGENTS.md'];

/** An unknown name here stops Codex, so a version without one of these switches never runs less restricted. */
const DISABLED = [
  // These run programs outside the sandbox.
  ...['hooks', 'plugins', 'apps', 'browser_use', 'computer_use', 'skill_mcp_dependency_install'],
  // This would bring back the keys that the user's shell profile exports.
  'shell_snapshot',
  // These start work that nobody waits for.
  ...['goals', 'memories', 'multi_agent', 'multi_agent_v2', 'unbounded_connection_retries'],
  // Its pictures would go to Codex's own folder, which a job cannot see.
  'image_generation',
];

/** Only these logs tell how long Codex will wait before it retries, which a Retry-After header can make hours. */
const RUST_LOG = 'error,codex_core::responses_retry=warn,codex_otel[{retry.delay_ms}]=trace';

/** Codex starts MCP servers only while it may also run programs by itself, which is otherwise turned off. */
export const startsMcpServers = ({ crew, profile }: ServerSetup): boolean =>
  crew !== undefined || usesProjectSettings(profile);

/** The program, and the files that decide the login, the provider and the models. */
export function userFiles(profile?: WorkerProfile): string[] {
  const home = settingsFolder('codex', { ...process.env, ...profileVariables(profile) });
  return [
    findProgram(CODEX.program)?.file ?? '',
    ...['config.toml', 'auth.json', '.env', ...INSTRUCTION_NAMES].map((name) => join(home, name)),
    ...['config.toml', 'managed_config.toml', 'requirements.toml'].map((name) => join('/etc/codex', name)),
  ];
}

export const serverFiles = ({ folder, profile }: ServerSetup): string[] => [
  ...userFiles(profile),
  ...projectFolders(folder).map((at) => join(at, '.codex', 'config.toml')),
];

/** A profile's endpoint becomes a provider of its own, which gets the profile's key and never the user's login. */
function providerOverrides(own: Record<string, string>): string[] {
  if (!own.OPENAI_BASE_URL) return [];
  const keyName = ['CODEX_API_KEY', 'OPENAI_API_KEY'].find((name) => own[name]);
  const fields = [`name="crewmesh"`, `base_url=${JSON.stringify(own.OPENAI_BASE_URL)}`, 'requires_openai_auth=false'];
  if (keyName) fields.push(`env_key="${keyName}"`);
  return ['model_provider="crewmesh"', `model_providers.crewmesh={${fields.join()}}`];
}

/** Unlike `codex exec`, the server does not read this variable. It is handed over as a login kept in memory. */
export const apiKeyOf = (profile?: WorkerProfile): string | undefined =>
  profileVariables(profile).OPENAI_BASE_URL ? undefined : childEnvironment(profile).CODEX_API_KEY;

function serverEnvironment(setup: ServerSetup): NodeJS.ProcessEnv {
  const inherited = Object.entries(childEnvironment(setup.profile));
  // With these, the user's own remote machine would become the place where a thread's commands run by default.
  const env = Object.fromEntries(inherited.filter(([name]) => !name.startsWith('CODEX_EXEC_SERVER_')));
  // The way to the sandbox is a WebSocket on this address.
  const direct = [env.NO_PROXY, env.no_proxy, '127.0.0.1'].filter(Boolean).join();
  return {
    ...env,
    ...(direct.includes('*,') ? {} : { NO_PROXY: direct, no_proxy: direct }),
    ...(startsMcpServers(setup) ? {} : { CODEX_EXEC_SERVER_URL: 'none' }),
    // For each thread it would run git eight times in the user's project, only to note the branch in its history.
    GIT_DIR: devNull,
    RUST_LOG,
  };
}

export function serverCommand(program: Program, setup: ServerSetup): Command {
  const { folder, profile } = setup;
  const provider = providerOverrides(profileVariables(profile));
  const overrides = [
    'notify=[]',
    // Until a thread is unloaded, no other process can continue it.
    'thread_unload_delay_secs=0',
    ...provider,
    ...(apiKeyOf(profile) || provider.length > 0 ? ['cli_auth_credentials_store="ephemeral"'] : []),
    ...(usesProjectSettings(profile) ? [`projects={${JSON.stringify(folder)}={trust_level="trusted"}}`] : []),
  ];
  return {
    file: program.file,
    args: [
      ...[...program.args, 'app-server'],
      ...DISABLED.map((feature) => `--disable=${feature}`),
      ...overrides.map((override) => `--config=${override}`),
    ],
    cwd: folder,
    env: serverEnvironment(setup),
    // With an MCP server it takes two seconds to obey SIGTERM, and the reply would wait for that.
    stopSignal: startsMcpServers(setup) ? 'SIGINT' : undefined,
  };
}
