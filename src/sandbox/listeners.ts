import { spawnSync } from 'node:child_process';
import { readText } from '../system/files.ts';

/** The TCP ports on which this machine's own servers listen. */
export function listeningPorts(): number[] {
  if (process.platform === 'darwin') {
    const table = spawnSync('/usr/sbin/netstat', ['-an', '-p', 'tcp'], { encoding: 'utf8' }).stdout ?? '';
    return [...table.matchAll(/\.(\d+) +\*\.\* +LISTEN/g)].map(([, port]) => Number(port));
  }
  const table = ['tcp', 'tcp6'].map((name) => readText(`/proc/net/${name}`)).join();
  return [...table.matchAll(/:(\w{4}) 0+:0000 0A /g)].map(([, port = '']) => Number.parseInt(port, 16));
}
