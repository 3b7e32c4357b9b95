import { existsSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { listFolder, realPath } from '../../system/files.ts';
import type { Child, Command } from '../../system/processes.ts';
import type { Program } from '../../system/programs.ts';
import { plain } from '../../system/text.ts';
import type { ConversationSetup } from '../agent.ts';
import { failure } from '../failures.ts';
import {
  childEnvironment,
  endedEarly,
  profileVariables,
  requireProgram,
  usesProjectSettings,
  versionOf,
} from '../process/cli.ts';
import { connectRpc, type Rpc, RpcError, type RpcHandlers } from '../process/json-rpc.ts';
import { CODEX, requestFailure, unsupported } from './failures.ts';

/** An unknown name here stops Codex, so a version without one of these switches never runs less restricted. */
const DISABLED = [
  // These run programs outside the sandbox.
  ...['hooks', 'plugins', 'apps', 'browser_use', 'computer_use', 'skill_mcp_dependency_install'],
  // This would bring back the keys that the user's shell profile exports.
  'shell_snapshot',
  // These start work that nobody waits for.
  ...['goals', 'memories', 'unbounded_connection_retries'],
];

/** Only this log tells how long Codex will wait before it retries, which a Retry-After header can make hours. */
const RUST_LOG = 'error,codex_core::responses_retry=warn';
const RETRY_WAIT = /retrying response stream.*\bdelay\W+([\d.]+)s/;

/** npm's `codex` is a Node script that only starts the binary of its platform's package. */
function nativeProgram(program: Program): Program {
  const script = realPath(program.args[0] ?? program.file);
  if (basename(script) !== 'codex.js') return program;
  const root = dirname(dirname(script));
  const platform = `codex-${process.platform}-${process.arch}`;
  const file = [join(root, 'node_modules', '@openai', platform, 'vendor'), join(dirname(root), platform, 'vendor')]
    .flatMap((vendor) => listFolder(vendor).map((target) => join(vendor, target, 'bin')))
    .map((folder) => join(folder, process.platform === 'win32' ? 'codex.exe' : 'codex'))
    .find(existsSync);
  return file ? { file, args: [] } : program;
}

/** A profile's endpoint becomes a provider of its own, which gets the profile's key and never the user's login. */
function providerOverrides(own: Record<string, string>): string[] {
  if (!own.OPENAI_BASE_URL) return [];
  const keyName = ['CODEX_API_KEY', 'OPENAI_API_KEY'].find((name) => own[name]);
  const fields = [`name="crewmesh"`, `base_url=${JSON.stringify(own.OPENAI_BASE_URL)}`, 'requires_openai_auth=false'];
  if (keyName) fields.push(`env_key="${keyName}"`);
  return ['model_provider="crewmesh"', `model_providers.crewmesh={${fields.join()}}`];
}

export interface UserConfig {
  config: {
    developer_instructions?: string | null;
    project_doc_fallback_filenames?: string[] | null;
    project_doc_max_bytes?: number | null;
    mcp_servers?: object;
    features?: { network_proxy?: { domains?: object; unix_sockets?: object } };
  };
  origins: Record<string, { name: { type: string } }>;
}

export interface Server {
  request: Rpc['request'];
  ended: Rpc['ended'];
  version: string;
  program: string;
  env: NodeJS.ProcessEnv;
  account: unknown;
  userConfig: UserConfig;
}

/** Starts `codex app-server` in `folder`, and makes sure that it is logged in. */
export async function startServer(
  { folder, profile, crew }: Pick<ConversationSetup, 'folder' | 'profile' | 'crew'>,
  start: (command: Command) => Child,
  { onRetryWait, ...handlers }: Omit<RpcHandlers, 'whyEnded'> & { onRetryWait?(seconds: number): void },
): Promise<Server> {
  const program = nativeProgram(requireProgram(CODEX));
  const env = childEnvironment(profile);
  const provider = providerOverrides(profileVariables(profile));
  // Unlike `codex exec`, the server does not read this variable. It is handed over as a login kept in memory.
  const apiKey = provider.length === 0 ? env.CODEX_API_KEY : undefined;
  const overrides = [
    'notify=[]',
    ...provider,
    ...(apiKey || provider.length > 0 ? ['cli_auth_credentials_store="ephemeral"'] : []),
    ...(usesProjectSettings(profile) ? [`projects={${JSON.stringify(folder)}={trust_level="trusted"}}`] : []),
  ];
  const args = [
    ...[...program.args, 'app-server', '--enable=network_proxy'],
    ...DISABLED.map((feature) => `--disable=${feature}`),
    ...overrides.map((override) => `--config=${override}`),
  ];
  // With an MCP server it takes two seconds to obey SIGTERM, and the reply would wait for that.
  const child = start({
    file: program.file,
    args,
    cwd: folder,
    env: { ...env, RUST_LOG },
    stopSignal: crew && 'SIGINT',
  });
  child.stderr.on('data', (logged: string) => {
    const seconds = RETRY_WAIT.exec(plain(logged))?.[1];
    if (seconds) onRetryWait?.(Math.round(Number(seconds)));
  });

  async function whyEnded(): Promise<Error> {
    const ended = await endedEarly(CODEX.title, child, folder);
    const complaint = /(unexpected argument|unrecognized subcommand|unknown feature).*/i.exec(
      plain(child.stderrTail()),
    );
    return complaint ? unsupported(await versionOf(program), complaint[0]) : ended;
  }
  const rpc = connectRpc(child, { ...handlers, whyEnded });
  let version = 'unknown';
  const request = <Result>(method: string, params?: unknown): Promise<Result> =>
    rpc.request<Result>(method, params).catch((error) => {
      throw error instanceof RpcError ? requestFailure(error.message, version) : error;
    });

  const { userAgent } = await request<{ userAgent: string }>('initialize', {
    clientInfo: { name: 'crewmesh', version: '1' },
    capabilities: { experimentalApi: true },
  });
  version = /\/(\S+)/.exec(userAgent)?.[1] ?? version;
  rpc.notify('initialized');
  if (apiKey) await request('account/login/start', { type: 'apiKey', apiKey });
  const [{ account, requiresOpenaiAuth }, userConfig] = await Promise.all([
    request<{ account: unknown; requiresOpenaiAuth: boolean }>('account/read', {}),
    request<UserConfig>('config/read', { cwd: folder }),
  ]);
  if (requiresOpenaiAuth && !account) throw failure('not_logged_in', CODEX, `version ${version}`);
  return { request, ended: rpc.ended, version, program: realPath(program.file), env, account, userConfig };
}
