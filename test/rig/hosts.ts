// Runs a real CLI, headless, as the host of crewmesh. Script its model with `calls(tool, input)`.

const HEADLESS = {
  claude: ['-p'],
  // Codex waits a second for its servers, which a busy machine can overrun.
  codex: ['exec', '--skip-git-repo-check', '-c', 'mcp_optional_startup_grace_ms=60000', '-'],
  gemini: ['--model', 'scripted'],
  pi: ['-p'],
};

/** Registers crewmesh as a user does, with `crewmesh install`. For Pi, call `addPi(world)` first. */
export async function registerHosts(world, hosts) {
  const { code, stdout, stderr } = await world.cli(['install', '--yes', ...hosts]);
  if (code !== 0) throw new Error(`crewmesh install failed: ${stdout}${stderr}`);
}

/** Gives { child, done }, as `world.start` does. `args` are more flags for the host. */
export function startHost(world, host, prompt, { args = [], ...options } = {}) {
  // Gemini starts no MCP server in a folder that the user has not trusted.
  if (host === 'gemini') world.write('~/.gemini/trustedFolders.json', { [world.project]: 'TRUST_FOLDER' });
  return world.start(host, [...HEADLESS[host], ...args], { input: prompt, ...options });
}

/** Gives { code, stdout, stderr }; stdout is the host's final answer. */
export const runHost = (...parameters) => startHost(...parameters).done;
