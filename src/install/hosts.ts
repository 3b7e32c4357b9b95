import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { AGENT_HOSTS, HOSTS, type HostId, idsOf, settingsFolder } from '../config/hosts.ts';
import { CrewError } from '../system/errors.ts';
import { packageFile } from '../system/locations.ts';
import { findProgram } from '../system/programs.ts';
import { claudeSettings } from './claude-settings.ts';
import { listOf } from './format.ts';
import type { Host, HostSetup } from './host.ts';
import { forwardedVariables } from './variables.ts';

const inHome = (path: string): string => join(homedir(), path);

function inApplicationData(path: string): string {
  if (process.platform === 'win32') return join(process.env.APPDATA ?? inHome('AppData/Roaming'), path);
  if (process.platform === 'darwin') return join(inHome('Library/Application Support'), path);
  return join(process.env.XDG_CONFIG_HOME || inHome('.config'), path);
}

/** Of a host's new and old location, the one in use. */
const firstPresent = (usual: string, other: string): string =>
  !existsSync(usual) && existsSync(other) ? other : usual;

const envReference = (name: string): string => `\${env:${name}}`;

export const piSettingsFile = (project?: string): string =>
  join(project ? join(project, '.pi') : settingsFolder('pi'), 'settings.json');

function setups(): Record<HostId, HostSetup> {
  const codex = settingsFolder('codex');
  const gemini = settingsFolder('gemini');
  const inConfig = process.platform === 'win32' ? inApplicationData : (path: string) => inHome(`.config/${path}`);
  const windsurf = firstPresent(inConfig('devin'), inHome('.codeium/windsurf'));
  const oldCline = inApplicationData('Code/User/globalStorage/saoudrizwan.claude-dev');
  const cline = firstPresent(inHome('.cline/data'), oldCline);
  const opencode = inHome('.config/opencode');
  const antigravity = firstPresent(inHome('.gemini/config'), inHome('.gemini/antigravity'));

  return {
    claude: {
      home: settingsFolder('claude'),
      servers: {
        user: join(process.env.CLAUDE_CONFIG_DIR || homedir(), '.claude.json'),
        project: '.mcp.json',
        // Claude Code then has the tools ready for the very first prompt.
        fields: (launch) => ({ ...launch, alwaysLoad: true }),
      },
      skills: { user: join(settingsFolder('claude'), 'skills'), project: '.claude/skills' },
      more: claudeSettings,
    },
    codex: {
      home: codex,
      servers: {
        user: join(codex, 'config.toml'),
        project: '.codex/config.toml',
        key: 'mcp_servers',
        fields: (launch, existing, { project }) => ({
          ...launch,
          env_vars: [...new Set([...listOf(existing.env_vars), ...forwardedVariables(project)])],
          omit_tools_from: ['deferred', 'code_mode'],
          supports_parallel_tool_calls: true,
        }),
        approval: { default_tools_approval_mode: 'approve' },
        timeout: ['tool_timeout_sec', 1000],
      },
      skills: { user: join(codex, 'skills'), project: '.codex/skills' },
    },
    gemini: {
      home: gemini,
      servers: {
        user: join(gemini, 'settings.json'),
        project: '.gemini/settings.json',
        approval: { trust: true },
        timeout: ['timeout', 1],
        reference: (name) => `$${name}`,
      },
      skills: { user: join(gemini, 'skills'), project: '.gemini/skills' },
      note: 'Gemini CLI starts MCP servers only in folders that you have trusted in it.',
    },
    pi: {
      home: settingsFolder('pi'),
      more: ({ project }) => [
        { file: piSettingsFile(project), what: 'the extension and the skill', path: ['packages'], item: packageFile() },
      ],
    },
    cursor: {
      home: inHome('.cursor'),
      servers: { user: inHome('.cursor/mcp.json'), project: '.cursor/mcp.json', reference: envReference },
      skills: { user: inHome('.cursor/skills'), project: '.cursor/skills' },
    },
    windsurf: {
      home: windsurf,
      servers: { user: join(windsurf, 'mcp_config.json'), reference: envReference },
      skills: { user: join(windsurf, 'skills') },
    },
    cline: {
      home: cline,
      servers: {
        user: join(cline, 'settings/cline_mcp_settings.json'),
        timeout: ['timeout', 1000],
        reference: envReference,
      },
      skills: { user: inHome('.cline/skills') },
    },
    vscode: {
      home: inApplicationData('Code/User'),
      servers: {
        user: inApplicationData('Code/User/mcp.json'),
        project: '.vscode/mcp.json',
        key: 'servers',
        fields: (launch) => ({ type: 'stdio', ...launch }),
        reference: envReference,
      },
      skills: { user: inHome('.copilot/skills'), project: '.github/skills' },
    },
    zed: {
      home: inConfig('zed'),
      servers: { user: inConfig('zed/settings.json'), project: '.zed/settings.json', key: 'context_servers' },
      skills: { user: inHome('.agents/skills'), project: '.agents/skills' },
    },
    'claude-desktop': {
      home: inApplicationData('Claude'),
      servers: { user: inApplicationData('Claude/claude_desktop_config.json') },
      note: 'Claude Desktop forwards no variables, so only agents that are logged in, or need no key, work from it.',
    },
    opencode: {
      home: opencode,
      servers: {
        user: firstPresent(join(opencode, 'opencode.json'), join(opencode, 'opencode.jsonc')),
        project: 'opencode.json',
        key: 'mcp',
        envKey: 'environment',
        fields: ({ command, args }) => ({ type: 'local', command: [command, ...args] }),
        timeout: ['timeout', 1],
      },
      skills: { user: join(opencode, 'skills'), project: '.opencode/skills' },
    },
    antigravity: {
      home: antigravity,
      servers: { user: join(antigravity, 'mcp_config.json') },
      skills: { user: join(antigravity, 'skills') },
    },
  };
}

export function allHosts(): Host[] {
  const setupOf = setups();
  return HOSTS.map((host) => ({ ...host, ...setupOf[host.id] }));
}

export function hostsNamed(ids: string[]): Host[] {
  const hosts = allHosts();
  const unknown = ids.find((id) => !hosts.some((host) => host.id === id));
  if (unknown === undefined) return hosts.filter(({ id }) => ids.includes(id));
  throw new CrewError('bad_input', `"${unknown}" is no host.`, `Choose from ${idsOf(hosts)}.`);
}

export const isPresent = ({ id, home, agent }: Host): boolean => existsSync(home) || Boolean(agent && findProgram(id));

/** Where the agents are now, for a host whose PATH will lack them. */
export function agentFolders(): string[] {
  const programs = AGENT_HOSTS.flatMap(({ id }) => findProgram(id) ?? []);
  return [...new Set(programs.map(({ file }) => dirname(file)))];
}
