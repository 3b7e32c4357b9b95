import { mcpServers } from '../../.codex-plugin/plugin.json';
import { loadConfig } from '../config/load.ts';

/** What crewmesh and the vendor CLIs read: logins, endpoints, proxies and certificates. */
const KNOWN = mcpServers.crewmesh.env_vars;

/** Cloud logins and the rarer settings are too many to list, so they count where they are set. */
const FAMILIES =
  /^(ANTHROPIC_|OPENAI_|AZURE_OPENAI_|GOOGLE_(CLOUD|GENAI|VERTEX|APPLICATION)_|CLAUDE_CODE_(USE|DISABLE)_|CLOUD_ML_REGION$)/;

/** Cloud keys open far more than a model, so they go along only where Claude Code runs on them. */
const isForBedrock = (name: string): boolean => Boolean(process.env.CLAUDE_CODE_USE_BEDROCK) && name.startsWith('AWS_');

function namedInConfig(project?: string): string[] {
  const { providers, workers, agents, allow } = loadConfig(project ?? process.cwd());
  const expanded = [
    ...Object.values(providers).map(({ headers }) => headers),
    ...Object.values(workers).map((worker) => ('env' in worker ? worker.env : undefined)),
    ...Object.values(agents).map(({ env }) => env),
  ].flatMap((values) => Object.values(values ?? {}));
  return [
    ...Object.values(providers).flatMap(({ apiKeyEnv }) => apiKeyEnv ?? []),
    ...Object.values(allow).flatMap(({ env }) => env),
    ...expanded.flatMap((value) => value.match(/(?<=\$\{?)[A-Za-z_]\w*/g) ?? []),
  ];
}

/** The names, never the values, of the variables that a host must pass on to us. */
export function forwardedVariables(project?: string): string[] {
  const present = Object.keys(process.env).filter((name) => FAMILIES.test(name) || isForBedrock(name));
  return [...new Set([...KNOWN, ...present.sort(), ...namedInConfig(project)])];
}
