import { createServer, type IncomingMessage, request, type Server } from 'node:http';
import { request as secureRequest } from 'node:https';
import { connect } from 'node:net';
import { type Duplex, pipeline } from 'node:stream';
import { getProxyForUrl } from 'proxy-from-env';

// The HTTP proxy through which a command reaches the hosts that the user allowed, and no others.

/** A pattern is a name, or `*.` and a domain, and may end in a port. Without one it means the web's two ports. */
function matches(pattern: string, host: string, port: number): boolean {
  const [name = '', only] = pattern.split(':');
  const isPort = only ? Number(only) === port : port === 80 || port === 443;
  return isPort && (name.startsWith('*.') ? host.endsWith(name.slice(1)) : host === name);
}

export function joinStreams(a: Duplex, b: Duplex): void {
  const end = (error: unknown): void => {
    if (error) for (const stream of [a, b]) stream.destroy();
  };
  pipeline(a, b, end);
  pipeline(b, a, end);
}

/** Connects directly, or through the user's own proxy where one is set. */
function reach(url: URL, port: number): Promise<Duplex> {
  const upstream = getProxyForUrl(url.href);
  return new Promise((resolve, reject) => {
    if (!upstream) {
      const socket = connect({ host: url.hostname, port, allowHalfOpen: true }, () => resolve(socket)).on(
        'error',
        reject,
      );
      return;
    }
    const { username, password, origin, protocol } = new URL(upstream);
    const login = Buffer.from(decodeURIComponent(`${username}:${password}`)).toString('base64');
    const headers = username ? { 'proxy-authorization': `Basic ${login}` } : {};
    (protocol === 'https:' ? secureRequest : request)(origin, {
      method: 'CONNECT',
      path: `${url.hostname}:${port}`,
      headers,
    })
      .on('connect', ({ statusCode }, socket, early) => {
        if (statusCode !== 200) {
          socket.destroy();
          return reject(new Error(`the proxy answered ${statusCode}`));
        }
        socket.unshift(early);
        resolve(socket);
      })
      .on('error', reject)
      .end();
  });
}

/** `onRefused` gets the pattern that would have let a request through. */
export function createProxy(patterns: string[], onRefused: (pattern: string) => void): Server {
  async function open({
    method,
    url: target = '',
  }: IncomingMessage): Promise<{ url: URL; socket: Duplex } | [number, string]> {
    const address = method === 'CONNECT' ? `https://${target}` : target;
    if (!URL.canParse(address)) return [400, 'That is no request for a proxy.'];
    const url = new URL(address);
    const port = Number(url.port || (url.protocol === 'https:' ? 443 : 80));
    if (patterns.some((pattern) => matches(pattern, url.hostname, port))) {
      return reach(url, port).then(
        (socket) => ({ url, socket }),
        (error: Error) => [502, `${url.host} could not be reached: ${error.message}`],
      );
    }
    onRefused(url.host);
    return [403, `The sandbox does not allow ${url.host}.`];
  }

  return createServer({ requestTimeout: 0 }, async (incoming, response) => {
    const opened = await open(incoming);
    if (Array.isArray(opened)) return void response.writeHead(opened[0]).end(`${opened[1]}\n`);
    const { url, socket } = opened;
    const headers = { ...incoming.headers, host: url.host, connection: 'close' };
    const options = {
      method: incoming.method,
      path: url.pathname + url.search,
      headers,
      createConnection: () => socket,
    };
    const onward = request(options, (answer) => {
      pipeline(answer, response.writeHead(answer.statusCode ?? 502, answer.headers), () => socket.destroy());
    });
    pipeline(
      incoming,
      onward.on('error', () => response.destroy()),
      () => {},
    );
  }).on('connect', async (incoming, client, early) => {
    client.on('error', () => {});
    const opened = await open(incoming);
    if (Array.isArray(opened)) return void client.end(`HTTP/1.1 ${opened[0]} Refused\r\n\r\n${opened[1]}\n`);
    client.write('HTTP/1.1 200 OK\r\n\r\n');
    opened.socket.write(early);
    joinStreams(client, opened.socket);
  });
}
