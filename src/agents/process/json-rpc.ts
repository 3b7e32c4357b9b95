import { messageOf } from '../../system/errors.ts';
import type { Child } from '../../system/processes.ts';
import { readEvents } from './cli.ts';

// JSON-RPC 2.0 over a CLI's stdio, one message a line: what Codex's app-server and ACP agents speak.

/** The error that the other side answered a request with. */
export class RpcError extends Error {
  readonly code: number;
  readonly data: unknown;

  constructor({ code, message, data }: { code: number; message: string; data?: unknown }) {
    super(message);
    this.code = code;
    this.data = data;
  }
}

export interface RpcHandlers {
  onNotification(method: string, params: unknown): void;
  /** Gives the result of a request from the CLI. `undefined`, like no handler, answers "method not found". */
  onRequest?(method: string, params: unknown): unknown;
  /** Gets each line that is not JSON. */
  onText?(line: string): void;
  /** Default: what the longest answer allowed would take. */
  maxLineLength?: number;
  /** Says why the output ended. */
  whyEnded(): Promise<Error>;
}

export interface Rpc {
  /** Rejects with an RpcError, or with the reason that the connection ended. */
  request<Result = unknown>(method: string, params?: unknown): Promise<Result>;
  notify(method: string, params?: unknown): void;
  /** Gives `whyEnded()`, or what reading or a handler threw, once the CLI has been stopped. Never rejects. */
  ended: Promise<Error>;
}

interface Message {
  id?: number | string;
  method?: string;
  params?: unknown;
  result?: unknown;
  error?: ConstructorParameters<typeof RpcError>[0];
}

export function connectRpc(child: Child, handlers: RpcHandlers): Rpc {
  const waiting = new Map<Message['id'], { resolve(result: unknown): void; reject(error: Error): void }>();
  let lastId = 0;
  let endedWith: Error | undefined;
  const send = (message: Message): void => {
    child.stdin.write(`${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`);
  };

  function receive({ id, method, params, result, error }: Message): void {
    if (method === undefined) {
      if (error) waiting.get(id)?.reject(new RpcError(error));
      else waiting.get(id)?.resolve(result);
      waiting.delete(id);
    } else if (id === undefined) {
      handlers.onNotification(method, params);
    } else {
      Promise.resolve(handlers.onRequest?.(method, params)).then(
        (result) =>
          send(result === undefined ? { id, error: { code: -32601, message: 'Method not found' } } : { id, result }),
        (reason) => send({ id, error: { code: -32603, message: messageOf(reason) } }),
      );
    }
  }

  async function read(): Promise<Error> {
    for await (const event of readEvents(child, handlers.maxLineLength)) {
      if (typeof event === 'string') handlers.onText?.(event);
      else receive(event);
    }
    return handlers.whyEnded();
  }

  const ended = read()
    .catch((error: Error) => error)
    .then(async (reason) => {
      await child.stop();
      endedWith = reason;
      for (const { reject } of waiting.values()) reject(reason);
      return reason;
    });

  return {
    request: <Result>(method: string, params?: unknown): Promise<Result> =>
      new Promise((resolve, reject) => {
        if (endedWith) return reject(endedWith);
        waiting.set(++lastId, { resolve, reject });
        send({ id: lastId, method, params });
      }),
    notify: (method, params) => send({ method, params }),
    ended,
  };
}
