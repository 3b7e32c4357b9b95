import { homedir } from 'node:os';
import type { WorkerProfile } from '../../config/schema.ts';
import { jsonOrUndefined } from '../../system/lines.ts';
import { type Output, runProcess } from '../../system/processes.ts';
import type { Readiness } from '../agent.ts';
import { failure } from '../failures.ts';
import { requireProgram, requireVersion, versionOf } from '../process/cli.ts';
import { FLAGS } from './command.ts';
import { CLAUDE } from './failures.ts';
import { loginOf } from './settings.ts';

interface AuthStatus {
  authMethod?: string;
  apiProvider?: string;
  apiKeySource?: string;
  subscriptionType?: string;
}

interface Handshake {
  response?: { response?: { claude_code_version?: string; models?: { value: string }[] } };
}

const INITIALIZE = { type: 'control_request', request_id: '1', request: { subtype: 'initialize' } };

function payerOf({
  authMethod,
  apiProvider = 'firstParty',
  apiKeySource,
  subscriptionType,
}: AuthStatus): string | undefined {
  if (apiProvider !== 'firstParty') return apiProvider;
  if (apiKeySource) return `the API key from ${apiKeySource}`;
  return authMethod === 'claude.ai' ? `the ${subscriptionType ?? 'Claude'} subscription` : authMethod;
}

/** Asks the CLI itself, in the environment that a job would have. Neither question makes a request to a model. */
export async function readiness(profile?: WorkerProfile): Promise<Readiness> {
  const program = requireProgram(CLAUDE);
  const { env } = loginOf(profile);
  const run = (args: string[], input?: string): Promise<Output> =>
    runProcess(
      { file: program.file, args: [...program.args, ...args], cwd: homedir(), env },
      { input, timeoutMs: 10_000 },
    );
  const [status, started] = await Promise.all([run(['auth', 'status']), run(FLAGS, `${JSON.stringify(INITIALIZE)}\n`)]);
  const answer = String(started.stdout)
    .split('\n')
    .find((line) => line.includes('"control_response"'));
  const told = (jsonOrUndefined(answer ?? '') as Handshake | undefined)?.response?.response;
  const version = told?.claude_code_version ?? (await versionOf(program));
  requireVersion(CLAUDE, version);
  if (status.code !== 0) throw failure('not_logged_in', CLAUDE, `version ${version}`);
  if (!told) throw failure('agent_failed', CLAUDE, `version ${version} does not start: ${started.stderr}`);
  return {
    ready: true,
    detail: `${version}, logged in`,
    login: payerOf(jsonOrUndefined(String(status.stdout)) ?? {}),
    models: told.models?.map(({ value }) => value).filter((name) => name !== 'default'),
  };
}
