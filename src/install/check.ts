import { homedir } from 'node:os';
import { connect } from '../mcp/client.ts';
import { messageOf } from '../system/errors.ts';
import { packageFile } from '../system/locations.ts';
import { plural } from '../system/text.ts';
import { type Fields, fieldsOf, isFields, isSame, listOf } from './format.ts';
import type { Host } from './host.ts';
import { allHosts, piSettingsFile } from './hosts.ts';
import { loadReceipt, receiptFile } from './receipts.ts';
import { entryPath, locate, ownLaunch } from './settings.ts';
import { readSetting } from './user-file.ts';

interface HostCheck {
  name: string;
  ready: boolean;
  detail: string;
}

const argvOf = ({ command, args }: Fields): string[] => [command, args ?? []].flat().map(String);

/** Pi lists our package, whose extension starts the server. */
function piEntry(project?: string): Fields | undefined {
  const file = piSettingsFile(project);
  const packages = listOf(readSetting(file, ['packages']));
  if (packages.includes(packageFile())) return { ...ownLaunch(), env: { CREWMESH_PROVIDER: 'pi' } };
  const edits = loadReceipt(receiptFile('pi', project))[file]?.edits ?? [];
  if (edits.some((edit) => edit.kind === 'item' && packages.includes(edit.item)))
    throw new Error('it names another copy of crewmesh');
  return undefined;
}

function entryOf({ servers }: Host, project?: string): unknown {
  if (!servers) return piEntry(project);
  const file = locate(servers, project);
  return file && readSetting(file, entryPath(servers));
}

async function checkHost(host: Host, project?: string): Promise<HostCheck[]> {
  const name = project ? `${host.title} (this project)` : host.title;
  try {
    const entry = entryOf(host, project);
    if (!isFields(entry)) return [];
    const [file = '', ...args] = argvOf(entry);
    // A project's file came with the repo: its command is run only if it is our own, and its variables never count.
    if (project && !isSame([file, ...args], argvOf({ ...ownLaunch() }))) throw new Error('it names another command');
    const variables = project ? {} : fieldsOf(entry[host.servers?.envKey ?? 'env']);
    const literal = Object.entries(variables).filter(([, value]) => !String(value).includes('$'));
    // An entry written by hand names no provider, and the server would know the real host by its name.
    const env = {
      ...process.env,
      CREWMESH_PROVIDER: host.agent && host.id,
      ...(Object.fromEntries(literal) as NodeJS.ProcessEnv),
    };
    const { tools, close } = await connect(host.id, { file, args, env });
    await close();
    return [
      { name, ready: true, detail: `${plural(tools.length, 'tool')}: ${tools.map((tool) => tool.name).join(', ')}` },
    ];
  } catch (error) {
    const mend = `crewmesh install ${project ? '--project ' : ''}${host.id}`;
    return [{ name, ready: false, detail: `${messageOf(error).replace(/\.$/, '')}. Run \`${mend}\`.` }];
  }
}

/** Starts the server as each host's own settings say, and lists its tools. */
export async function checkRegisteredHosts(): Promise<HostCheck[]> {
  const projects = process.cwd() === homedir() ? [undefined] : [undefined, process.cwd()];
  const checks = allHosts().flatMap((host) => projects.map((project) => checkHost(host, project)));
  return (await Promise.all(checks)).flat();
}
