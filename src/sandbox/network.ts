import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Server } from 'node:net';
import { join } from 'node:path';
import type { Allowances } from '../config/allowances.ts';
import { digest } from '../system/files.ts';
import { shortFolder } from './temporary.ts';

// The ports and hosts that the user allowed. On Linux a command has a network of its own, so each is a socket file,
// which a relay in the sandbox offers as a port again. On macOS it shares this machine's loopback.

export interface Openings {
  /** Holds a socket named after each port. */
  folder: string;
  ports: number[];
  /** Where a command finds the proxy, if any host is allowed. It is among `ports`. */
  proxyPort?: number;
  /** What the proxy turned away, the latest last. */
  refused: string[];
}

/** Above the range from which Linux hands out ports, and no server's default. */
const PROXY_PORT = 61_080;
const MOST_REFUSED = 50;

const RELAY = `
const [net, { spawn }] = [require('net'), require('child_process')];
const [folder, ports, file, ...args] = process.argv.slice(1);
const listen = (port, host) => new Promise((done) => net.createServer({ allowHalfOpen: true }, (near) => {
  const far = net.connect({ path: folder + '/' + port, allowHalfOpen: true }).on('error', () => near.destroy());
  near.on('error', () => far.destroy()).pipe(far).pipe(near);
}).on('error', done).listen(Number(port), host, done));
Promise.all(ports.split(',').flatMap((port) => [listen(port, '127.0.0.1'), listen(port, '::1')])).then(() =>
  spawn(file, args, { stdio: 'inherit' }).on('exit', (code, signal) => process.exit(code ?? 128 + require('os').constants.signals[signal])));`;

/** What to put before a command in the sandbox. */
export const relay = ({ folder, ports }: Openings): string[] => [
  process.execPath,
  '-e',
  RELAY,
  '--',
  folder,
  ports.join(),
];

export function proxyVariables({ proxyPort }: Openings, javaOptions = ''): Record<string, string> {
  if (!proxyPort) return {};
  const url = `http://127.0.0.1:${proxyPort}`;
  const direct = 'localhost,127.0.0.1,::1';
  const ofJava = ['http', 'https'].map(
    (scheme) => `-D${scheme}.proxyHost=127.0.0.1 -D${scheme}.proxyPort=${proxyPort}`,
  );
  const names = ['http_proxy', 'https_proxy', 'HTTP_PROXY', 'HTTPS_PROXY', 'YARN_HTTP_PROXY', 'YARN_HTTPS_PROXY'];
  return {
    ...Object.fromEntries(names.map((name) => [name, url])),
    ...{ no_proxy: direct, NO_PROXY: direct, NODE_USE_ENV_PROXY: '1' },
    JAVA_TOOL_OPTIONS: [javaOptions, ...ofJava].join(' ').trim(),
  };
}

async function listen(server: Server, address: { path: string } | { host: string; port: number }): Promise<void> {
  await once(server.listen(address).unref(), 'listening');
}

async function open(name: string, ports: number[], hosts: string[]): Promise<Openings> {
  const { createProxy, joinStreams } = await import('./proxy.ts');
  const isShared = process.platform === 'darwin';
  const openings: Openings = { folder: shortFolder(name), ports: [...ports], refused: [] };
  const socketFor = (port: number): { path: string } => ({ path: join(openings.folder, `${port}`) });
  for (const port of isShared ? [] : ports) {
    const server = createServer({ allowHalfOpen: true }, (near) =>
      joinStreams(near, connect({ port, host: 'localhost', allowHalfOpen: true })),
    );
    await listen(server, socketFor(port));
  }
  if (hosts.length === 0) return openings;
  const proxy = createProxy(hosts, (host) => {
    openings.refused = [...openings.refused.slice(-MOST_REFUSED), host];
  });
  await listen(proxy, isShared ? { host: '127.0.0.1', port: 0 } : socketFor(PROXY_PORT));
  openings.proxyPort = isShared ? (proxy.address() as AddressInfo).port : PROXY_PORT;
  openings.ports.push(openings.proxyPort);
  return openings;
}

const opened = new Map<string, Promise<Openings>>();

/** Jobs with the same allowances share these for as long as this process lives. */
export async function openingsFor({ network, port = [], host = [] }: Allowances): Promise<Openings | undefined> {
  if (network || port.length + host.length === 0) return undefined;
  const name = digest(JSON.stringify([port, host])).slice(0, 12);
  if (!opened.has(name)) opened.set(name, open(name, [...new Set(port)], host));
  return opened.get(name);
}
