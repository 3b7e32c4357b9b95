import { writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { SETTINGS_NAMES } from '../../sandbox/private-paths.ts';
import { listFolder, makePrivateFolder, readText, realPath } from '../../system/files.ts';
import type { Command } from '../../system/processes.ts';
import type { ConversationSetup } from '../agent.ts';
import { failure } from '../failures.ts';
import { requireProgram, usesProjectSettings } from '../process/cli.ts';
import { confineAgent, mayRunCommands } from '../process/confined.ts';
import { type Launcher, scratchFolder } from '../process/conversation.ts';

export const PI = {
  title: 'Pi',
  login: 'run `pi` and log in with /login',
  program: 'pi',
  installCommand: 'npm install -g @earendil-works/pi-coding-agent',
};

const piFolder = (...parts: string[]): string =>
  join(realPath(process.env.PI_CODING_AGENT_DIR || join(homedir(), '.pi', 'agent')), ...parts);

export const BLOCKED = 'crewmesh does not allow writing there';

/** The sandbox can protect only the settings that exist. This extension keeps Pi's file tools from making new ones. */
const GUARD = `import { relative, resolve } from 'node:path';
const closed = ${JSON.stringify(['..', ...SETTINGS_NAMES])};
export default (pi) => pi.on('tool_call', ({ toolName, input }) => {
  if (toolName !== 'write' && toolName !== 'edit') return undefined;
  const parts = relative(process.cwd(), resolve(String(input.path).replace(/^@/, ''))).toLowerCase().split(/[\\\\/]/);
  return parts.some((part) => closed.includes(part)) ? { block: true, reason: '${BLOCKED}' } : undefined;
});
`;

const PROVIDERS = `AI_GATEWAY ANT_LING ANTHROPIC AZURE_OPENAI BASETEN CEREBRAS CLOUDFLARE DEEPSEEK FIREWORKS GEMINI
  GOOGLE_CLOUD GROQ KIMI META MINIMAX MISTRAL MOONSHOT NVIDIA OPENAI OPENCODE OPENROUTER QWEN RADIUS TOGETHER TYPESAFE
  XAI XIAOMI ZAI`.split(/\s+/);

/** The keys of Pi's own providers, and the variables that its settings name. Its model could read any other key too. */
function providerKeys(): NodeJS.ProcessEnv {
  const named = new Set(['models.json', 'auth.json'].flatMap((name) => readText(piFolder(name))?.match(/\w+/g) ?? []));
  const isKey = (name: string): boolean =>
    named.has(name) ||
    (/_(API_KEY|OAUTH_TOKEN)$/.test(name) && PROVIDERS.some((provider) => name.startsWith(`${provider}_`)));
  return Object.fromEntries(Object.entries(process.env).filter(([name]) => isKey(name)));
}

/** Its settings and extensions stay read-only, or a job could leave code there for the user's next `pi`. */
function ownPaths(sessions: string, guard: string): { writable: string[]; readable: string[] } {
  // On macOS a hidden folder takes no writes, and Pi needs lock files beside its settings.
  if (process.platform === 'darwin') return { writable: [piFolder()], readable: [guard] };
  const renewsLogin = readText(piFolder('auth.json'))?.includes('"oauth"');
  const names = listFolder(piFolder()).filter(
    (name) => name !== 'sessions' && !name.endsWith('.lock') && !(renewsLogin && name === 'auth.json'),
  );
  return {
    writable: [sessions, ...(renewsLogin ? [piFolder('auth.json')] : [])],
    readable: [...names.map((name) => piFolder(name)), guard],
  };
}

export function piCommand(launcher: Launcher, setup: ConversationSetup, sessionId: string): Promise<Command> {
  const { rights, model, profile, resume } = setup;
  const { file, args } = requireProgram(PI);
  const sessions = makePrivateFolder(piFolder('sessions', 'crewmesh'));
  // Given an id that it does not know, Pi starts afresh.
  if (resume && !listFolder(sessions).some((name) => name.includes(resume))) throw failure('lost_conversation', PI);
  const guard = join(realPath(scratchFolder(launcher)), 'guard.mjs');
  writeFileSync(guard, GUARD);
  const shell = mayRunCommands(setup);
  const tools = ['read', 'grep', 'find', 'ls', ...(rights.write ? ['write', 'edit'] : []), ...(shell ? ['bash'] : [])];
  const flags = [
    ...['--mode', 'rpc', '--session-id', sessionId, '--session-dir', sessions, '--tools', tools.join()],
    ...['--no-extensions', '--no-mcp', '--no-prompt-templates', '--extension', guard],
    usesProjectSettings(profile) ? '--approve' : '--no-approve',
    ...(model ? ['--model', model] : []),
  ];
  const program = { file, args: [...args, ...flags] };
  const onlyReads = !rights.write && !shell;
  return confineAgent(
    { title: PI.title, program, env: providerKeys(), own: ownPaths(sessions, guard), onlyReads },
    setup,
  );
}
