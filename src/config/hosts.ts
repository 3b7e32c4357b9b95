import { homedir } from 'node:os';
import { join } from 'node:path';

// The programs that call crewmesh. install/hosts.ts says how each of them is set up.

/** What a host can take from one call. */
export interface HostLimits {
  /** When it gives up on a call, unless `install` has raised that. */
  timeoutMs: number;
  /** The longest reply that it passes on whole. */
  replyBytes: number;
}

export interface HostFacts extends Partial<HostLimits> {
  title: string;
  /** Where it does not hand an MCP prompt all that the user typed after the slash command. */
  promptArgument?: 'first-word-only' | 'only-if-required';
  /** It shows its model the `_meta` of a failed call, which would only repeat the text. */
  showsErrorMeta?: boolean;
  /** Only for a host that is also an agent of ours. Its id is then the agent's name and its command. */
  agent?: {
    /** Matches the name that it gives as an MCP client. */
    client: RegExp;
    /** Where it keeps its settings and its login. */
    folder(env: NodeJS.ProcessEnv): string;
  };
}

const TABLE = {
  claude: {
    title: 'Claude Code',
    agent: { client: /^claude-code/, folder: (env) => env.CLAUDE_CONFIG_DIR || join(homedir(), '.claude') },
    timeoutMs: Infinity,
    replyBytes: 45_000,
    promptArgument: 'first-word-only',
  },
  codex: {
    title: 'Codex',
    agent: { client: /^codex/, folder: (env) => env.CODEX_HOME || join(homedir(), '.codex') },
    timeoutMs: 300_000,
  },
  gemini: {
    title: 'Gemini CLI',
    agent: { client: /^gemini-cli/, folder: (env) => join(env.GEMINI_CLI_HOME || homedir(), '.gemini') },
    timeoutMs: 600_000,
    promptArgument: 'only-if-required',
    showsErrorMeta: true,
  },
  pi: {
    title: 'Pi',
    agent: { client: /^pi\b/, folder: (env) => env.PI_CODING_AGENT_DIR || join(homedir(), '.pi', 'agent') },
  },
  cursor: { title: 'Cursor' },
  windsurf: { title: 'Windsurf' },
  cline: { title: 'Cline' },
  vscode: { title: 'VS Code' },
  zed: { title: 'Zed' },
  'claude-desktop': { title: 'Claude Desktop' },
  opencode: { title: 'OpenCode' },
  antigravity: { title: 'Antigravity' },
} satisfies Record<string, HostFacts>;

export type HostId = keyof typeof TABLE;

type AgentHostId = { [Id in HostId]: (typeof TABLE)[Id] extends { agent: object } ? Id : never }[HostId];

export interface KnownHost extends Omit<HostFacts, keyof HostLimits>, HostLimits {
  id: HostId;
}

/** For a host whose own limits are not known. */
export const USUAL_LIMITS: HostLimits = { timeoutMs: 60_000, replyBytes: 38_000 };

export const HOSTS: KnownHost[] = Object.entries(TABLE).map(([id, facts]) => ({
  id: id as HostId,
  ...USUAL_LIMITS,
  ...facts,
}));

export const AGENT_HOSTS = HOSTS.filter(({ agent }) => agent);

export const hostOfAgent = (name: string | undefined): KnownHost | undefined =>
  AGENT_HOSTS.find(({ id }) => id === name);

export const hostOfClient = (client: string): KnownHost | undefined =>
  HOSTS.find(({ agent }) => agent?.client.test(client));

export const titleOf = (id: HostId): string => TABLE[id].title;

/** Where a CLI keeps its settings and its login, when it runs with `env`. */
export const settingsFolder = (id: AgentHostId, env = process.env): string => TABLE[id].agent.folder(env);

/** As a help text or an error lists them. */
export const idsOf = (hosts: KnownHost[]): string => hosts.map(({ id }) => id).join(', ');
