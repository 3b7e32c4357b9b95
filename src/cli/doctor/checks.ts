import type { Readiness } from '../../agents/agent.ts';
import { checkAgents } from '../../agents/readiness.ts';
import { agentsOf } from '../../agents/registry.ts';
import { type LoadedConfig, loadConfig } from '../../config/load.ts';
import { configSchema } from '../../config/schema.ts';
import { checkRegisteredHosts } from '../../install/check.ts';
import { messageOf } from '../../system/errors.ts';
import { faultLog, lastFaultTime } from '../../system/fault-log.ts';
import { realPath } from '../../system/files.ts';
import { localTime, plain } from '../../system/text.ts';
import { EXIT } from '../command.ts';
import { paint, printJson } from '../output.ts';
import { checkSandbox } from './sandbox.ts';

interface Row extends Readiness {
  name: string;
}

/** With a broken config, the rest is checked on the defaults. */
function checkConfig(): Readiness & { config: LoadedConfig } {
  try {
    const config = loadConfig(realPath(process.cwd()));
    agentsOf(config);
    const { files, untrustedFile } = config;
    if (!untrustedFile) return { config, ready: true, detail: files.join(', ') || 'none, so the defaults apply' };
    return { config, ready: false, detail: `${untrustedFile} is not trusted. Read it, then run \`crewmesh trust\`.` };
  } catch (error) {
    return { config: { ...configSchema.parse({}), files: [] }, ready: false, detail: messageOf(error) };
  }
}

/** A fault in crewmesh is shown, but says nothing against this machine's set-up. */
function checkFaults(): Row[] {
  const time = lastFaultTime();
  if (!time) return [];
  const when = localTime(time).replace('T', ' ');
  const detail = `crewmesh last met a fault of its own on ${when}. Please report it with ${faultLog()}, then delete that file.`;
  return [{ name: 'faults', ready: false, detail }];
}

function printRows(rows: Row[]): void {
  const width = Math.max(...rows.map(({ name }) => name.length));
  for (const { name, ready, detail } of rows) {
    const mark = ready ? paint('green', '✓') : paint('red', '✗');
    process.stdout.write(`${mark} ${plain(`${name.padEnd(width)}  ${detail}`)}\n`);
  }
}

export async function runChecks(json: boolean): Promise<void> {
  const { config, ...ofConfig } = checkConfig();
  const [sandbox, checked, hosts] = await Promise.all([checkSandbox(), checkAgents(config), checkRegisteredHosts()]);
  const agents = checked.map(({ name, agent, ready, detail }) => ({
    name: agent ? `worker ${name}` : name,
    ready,
    detail,
  }));
  const basics = [
    { name: 'config', ...ofConfig },
    { name: 'sandbox', ...sandbox },
  ];
  const rows = [...basics, ...agents, ...hosts, ...checkFaults()];
  if (json) printJson(rows);
  else printRows(rows);

  // Nobody needs every built-in agent, but what the user configured should work.
  const configured = checked.filter(({ name, agent }) => agent || name in config.agents);
  const isWell = [...basics, ...configured, ...hosts].every(({ ready }) => ready) && checked.some(({ ready }) => ready);
  if (!isWell) process.exitCode = EXIT.failed;
}
