import { readFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { launcherScript, packageFile } from '../system/locations.ts';
import { type Fields, fieldsOf } from './format.ts';
import type { Choices, Host, Launch, Place, ServerList, Setting } from './host.ts';
import { agentFolders } from './hosts.ts';
import { forwardedVariables } from './variables.ts';

/** The most that every host with a setting for it accepts. */
const HOST_TIMEOUT_MS = 3_600_000;

export const ownLaunch = (): Launch => ({ command: process.execPath, args: [launcherScript(), 'mcp'] });

export const entryPath = ({ key = 'mcpServers' }: ServerList): string[] => [key, 'crewmesh'];

export function locate(place: Place | undefined, project?: string): string | undefined {
  if (!project) return place?.user;
  return place?.project && join(project, place.project);
}

/** A host makes an empty value, or leaves the literal text, of a reference to a variable that is not set. */
function references({ reference }: ServerList, project?: string): Fields {
  if (!reference) return {};
  const present = forwardedVariables(project).filter((name) => process.env[name]);
  return Object.fromEntries(present.map((name) => [name, reference(name)]));
}

/** Our fields over whatever else the user has put into the entry. */
function entryFor(host: Host, servers: ServerList, choices: Choices, existing: Fields): Fields {
  const { envKey = 'env', timeout } = servers;
  const path = agentFolders().join(delimiter);
  return {
    ...existing,
    ...(servers.fields?.(ownLaunch(), existing, choices) ?? ownLaunch()),
    [envKey]: {
      ...references(servers, choices.project),
      ...fieldsOf(existing[envKey]),
      ...(host.agent && { CREWMESH_PROVIDER: host.id }),
      ...(timeout && { CREWMESH_HOST_TIMEOUT: String(HOST_TIMEOUT_MS) }),
      ...(path && { CREWMESH_PATH: path }),
    },
    ...(timeout && { [timeout[0]]: HOST_TIMEOUT_MS / timeout[1] }),
    ...(choices.approve && servers.approval),
  };
}

export function skillSettings(host: Host, project?: string): Setting[] {
  const folder = locate(host.skills, project);
  if (!folder) return [];
  const content = readFileSync(packageFile('skills', 'crewmesh', 'SKILL.md'), 'utf8');
  return [{ file: join(folder, 'crewmesh', 'SKILL.md'), what: 'the skill', content }];
}

function serverSettings(host: Host, choices: Choices): Setting[] {
  const { servers } = host;
  const file = locate(servers, choices.project);
  if (!servers || !file) return [];
  const what = choices.approve && servers.approval ? 'the server, with its tools pre-approved' : 'the server';
  const value = (existing: unknown): Fields => entryFor(host, servers, choices, fieldsOf(existing));
  return [{ file, what, path: entryPath(servers), value }];
}

/** All that a host needs. Empty where it has no settings for a single project. */
export const settingsFor = (host: Host, choices: Choices): Setting[] => [
  ...serverSettings(host, choices),
  ...(host.more?.(choices) ?? []),
  ...skillSettings(host, choices.project),
];
