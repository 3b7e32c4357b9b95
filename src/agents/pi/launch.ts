import { renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { settingsFolder } from '../../config/hosts.ts';
import { listFolder, makePrivateFolder, readText, realPath, removeTree } from '../../system/files.ts';
import type { Command } from '../../system/processes.ts';
import type { ConversationSetup } from '../agent.ts';
import { failure } from '../failures.ts';
import { asSections, projectInstructions } from '../instructions.ts';
import { requireProgram, usesProjectSettings } from '../process/cli.ts';
import { confineAgent, mayRunCommands, wholeAgentBriefing } from '../process/confined.ts';
import { type Launcher, scratchFolder } from '../process/conversation.ts';

export const PI = {
  title: 'Pi',
  minVersion: '1.11.0',
  login: 'run `pi` and log in with /login',
  program: 'pi',
  installCommand: 'npm install -g @earendil-works/pi-coding-agent',
};

const piFolder = (...parts: string[]): string => join(realPath(settingsFolder('pi')), ...parts);

export const BLOCKED = 'crewmesh does not allow that';

/**
 * The sandbox covers only the settings and the secrets that exist as Pi starts. So this extension puts each call of a
 * file tool to crewmesh, as a question whose answer is the reason to refuse.
 */
const GUARD = `export default (pi) => pi.on('tool_call', async ({ toolName, input }, { ui }) => {
  if (!['read', 'grep', 'write', 'edit'].includes(toolName)) return undefined;
  const why = await ui.input(toolName, String(input.path ?? '.').replace(/^@/, ''));
  return why === '' ? undefined : { block: true, reason: '${BLOCKED}: ' + why };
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
function ownPaths(sessions: string, scratch: string): { writable: string[]; readable: string[] } {
  const renewsLogin = readText(piFolder('auth.json'))?.includes('"oauth"');
  const names = listFolder(piFolder()).filter(
    (name) => name !== 'sessions' && !name.endsWith('.lock') && !(renewsLogin && name === 'auth.json'),
  );
  // It locks a file even to read it. Where its folder is not a throw-away one, the locks have to be named.
  const locks =
    process.platform === 'darwin' ? ['auth', 'settings', 'trust'].map((name) => piFolder(`${name}.json.lock`)) : [];
  return {
    writable: [sessions, ...locks, ...(renewsLogin ? [piFolder('auth.json')] : [])],
    readable: [...names.map((name) => piFolder(name)), scratch],
  };
}

/** A folder for each conversation, so that no job sees another's. One that lies beside those folders is moved in. */
function sessionFolder(sessionId: string): string {
  const all = piFolder('sessions', 'crewmesh');
  const own = makePrivateFolder(join(all, sessionId));
  for (const name of listFolder(all))
    if (name.endsWith(`${sessionId}.jsonl`)) renameSync(join(all, name), join(own, name));
  return own;
}

const OWN_INSTRUCTIONS = ['AGENTS.override.md', 'AGENTS.md', 'CLAUDE.md'];

export function piCommand(launcher: Launcher, setup: ConversationSetup, sessionId: string): Promise<Command> {
  const { rights, model, profile, resume } = setup;
  const { file, args } = requireProgram(PI);
  const sessions = sessionFolder(sessionId);
  // Given an id that it does not know, Pi starts afresh.
  if (resume && listFolder(sessions).length === 0) throw failure('lost_conversation', PI);
  const scratch = realPath(scratchFolder(launcher));
  launcher.afterEnd(() => listFolder(sessions).length === 0 && removeTree(sessions));
  const [guard, briefing] = [join(scratch, 'guard.mjs'), join(scratch, 'briefing.md')];
  writeFileSync(guard, GUARD);
  const borrowed = projectInstructions(setup.folder, OWN_INSTRUCTIONS).filter(({ isBorrowed }) => isBorrowed);
  writeFileSync(briefing, [wholeAgentBriefing(setup), ...asSections(borrowed)].join('\n\n'));
  const shell = mayRunCommands(setup);
  const tools = ['read', 'grep', 'find', 'ls', ...(rights.write ? ['write', 'edit'] : []), ...(shell ? ['bash'] : [])];
  const flags = [
    ...['--mode', 'rpc', '--session-id', sessionId, '--session-dir', sessions, '--tools', tools.join()],
    ...['--no-extensions', '--no-mcp', '--no-prompt-templates', '--extension', guard],
    ...['--append-system-prompt', briefing],
    usesProjectSettings(profile) ? '--approve' : '--no-approve',
    ...(model ? ['--model', model] : []),
  ];
  const program = { file, args: [...args, ...flags] };
  const onlyReads = !rights.write && !shell;
  return confineAgent(
    { title: PI.title, program, env: providerKeys(), own: ownPaths(sessions, scratch), onlyReads },
    setup,
  );
}
