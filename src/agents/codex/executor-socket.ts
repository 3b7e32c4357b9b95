import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import { type WebSocket, WebSocketServer } from 'ws';
import { jsonOrUndefined } from '../../system/lines.ts';
import { type Executor, type ExecutorMessage, INVALID_REQUEST } from './executor.ts';

export interface ExecutorAddress {
  /** What Codex calls the executor. */
  environmentId: string;
  url: string;
  /** Resolves once Codex has connected. */
  connected: Promise<void>;
  close(): void;
}

/**
 * Codex reaches an executor only over a WebSocket. This one listens on loopback for one app-server, and takes only a
 * path that is a secret between the two.
 */
export class ExecutorSocket {
  readonly #secret = `/${randomUUID()}/`;
  readonly #accepting = new Map<string, (socket: WebSocket) => void>();
  readonly #server = new WebSocketServer({
    host: '127.0.0.1',
    port: 0,
    verifyClient: ({ req }: { req: { url?: string } }) => req.url?.startsWith(this.#secret) === true,
  });

  static async listen(): Promise<ExecutorSocket> {
    const socket = new ExecutorSocket();
    await once(socket.#server, 'listening');
    return socket;
  }

  private constructor() {
    this.#server.on('connection', (socket, { url = '' }) => {
      socket.on('error', () => {});
      const accept = this.#accepting.get(url.slice(this.#secret.length));
      if (accept) return accept(socket);
      // Codex cannot be told to forget an executor. It keeps calling one that has gone until it gets this answer.
      socket.once('message', (data) => {
        const { id } = (jsonOrUndefined(String(data)) ?? {}) as ExecutorMessage;
        socket.send(JSON.stringify({ id, error: { code: INVALID_REQUEST, message: 'unknown session id' } }));
        socket.close();
      });
    });
  }

  serve(executor: Executor): ExecutorAddress {
    const environmentId = randomUUID();
    let current: WebSocket | undefined;
    const connected = new Promise<void>((resolve) => {
      this.#accepting.set(environmentId, (socket) => {
        current?.terminate();
        current = socket;
        executor.send = (line) => new Promise((sent) => socket.send(line, () => sent()));
        socket.on('message', (data) => executor.receive(jsonOrUndefined(String(data)) ?? {}));
        resolve();
      });
    });
    return {
      environmentId,
      url: `ws://127.0.0.1:${(this.#server.address() as AddressInfo).port}${this.#secret}${environmentId}`,
      connected,
      close: () => {
        this.#accepting.delete(environmentId);
        current?.terminate();
      },
    };
  }

  close(): void {
    for (const socket of this.#server.clients) socket.terminate();
    this.#server.close();
  }
}
