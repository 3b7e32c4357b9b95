// crewmesh and the other bridges: how each is started, asked and followed up.
import { join } from 'node:path';
import { ListToolsResultSchema } from '@modelcontextprotocol/sdk/types.js';
import { CREWMESH, REPO, VENDORS } from '../test/rig/world.ts';

const program = (name) => [process.execPath, join(REPO, 'bench/bridges/node_modules/.bin', name)];

/** Left to itself, Gemini CLI first asks one model which other to use. */
const modelOf = (agent) => (agent === 'claude' ? undefined : 'scripted');

// `ask`, `write` and `followUp` give [tool, input]. `resumable` is what an ask needs for a follow-up to be possible.

export const OURS = {
  name: 'crewmesh',
  server: [process.execPath, CREWMESH, 'mcp'],
  agents: VENDORS,
  ask: (agent, prompt) => [`ask_${agent}`, { prompt, model: modelOf(agent) }],
  write: (agent, prompt, _folder, file) => [
    `ask_${agent}`,
    { prompt, model: modelOf(agent), owns: [file], verify: `test -s ${file}` },
  ],
  followUp: (_agent, message, { id }) => ['message_job', { job_id: id, message }],
};

export const BRIDGES = [
  {
    name: 'claude-code-mcp',
    server: program('claude-code-mcp'),
    // It skips Claude Code's permissions, which root may do only with this.
    env: { IS_SANDBOX: '1' },
    agents: ['claude'],
    ask: (_agent, prompt, workFolder) => ['claude_code', { prompt, workFolder }],
    write: (_agent, prompt, workFolder) => ['claude_code', { prompt, workFolder }],
  },
  {
    name: 'codex-mcp-server',
    server: program('codex-mcp-server'),
    agents: ['codex'],
    ask: (agent, prompt) => ['codex', { prompt, model: modelOf(agent) }],
    write: (agent, prompt) => ['codex', { prompt, model: modelOf(agent), sandbox: 'danger-full-access' }],
    resumable: () => ({ sessionId: 'bench' }),
    followUp: (agent, prompt) => ['codex', { prompt, model: modelOf(agent), sessionId: 'bench' }],
  },
  {
    name: 'gemini-mcp-tool',
    server: program('gemini-mcp'),
    env: { GEMINI_MCP_BACKEND: 'gemini' },
    agents: ['gemini'],
    ask: (agent, prompt) => ['ask-gemini', { prompt, model: modelOf(agent) }],
    write: (agent, prompt) => ['ask-gemini', { prompt, model: modelOf(agent) }],
  },
  {
    name: 'ask-llm',
    server: program('ask-llm-mcp'),
    // Codex's config is what points it at the scripted model.
    env: { ASK_CODEX_LOAD_USER_CONFIG: '1' },
    agents: VENDORS,
    ask: (provider, prompt) => ['ask-llm', { provider, prompt, model: modelOf(provider) }],
    resumable: (agent) => (agent === 'codex' ? { sessionId: '' } : undefined),
    followUp: (provider, prompt, { text }) => [
      'ask-llm',
      { provider, prompt, model: modelOf(provider), sessionId: /\[(?:Session|Thread) ID: (.+?)\]/.exec(text)[1] },
    ],
  },
];

export const CONTENDERS = [OURS, ...BRIDGES];

/** Starts it as a host does, up to the list of tools. */
export async function start(world, { server, env } = OURS) {
  const host = await world.connect({ server, env, stderr: 'ignore' });
  // listTools() would also compile output schemas, at the expense of the bridges that have them.
  const { tools } = await host.client.request({ method: 'tools/list' }, ListToolsResultSchema);
  return { ...host, tools };
}
