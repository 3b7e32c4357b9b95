import type { Readable, Writable } from 'node:stream';
import type { JSONRPCMessage, Transport } from '@modelcontextprotocol/server';
import { jsonOrUndefined, readLines } from '../system/lines.ts';

/** Far past any call that could be accepted; it only bounds memory. */
const LONGEST_LINE = 400_000_000;

/** The SDK's stdio transport takes quadratic time on a long message, and drops the calls that it has read as its input ends. */
export function lineTransport(input: Readable, output: Writable, onEnd: () => void): Transport {
  async function read(): Promise<void> {
    for await (const line of readLines(input, {
      maxLength: LONGEST_LINE,
      tooLong: () => new Error('message too long'),
    })) {
      const message = jsonOrUndefined(line);
      if (message && typeof message === 'object') transport.onmessage?.(message as JSONRPCMessage);
    }
    // Calls that need no waiting are answered first, for a script that pipes them in and closes.
    await new Promise(setImmediate);
  }

  const transport: Transport = {
    async start() {
      output.on('error', () => input.destroy());
      const closed = (): void => {
        transport.onclose?.();
        onEnd();
      };
      read().then(closed, closed);
    },
    async send(message) {
      output.write(`${JSON.stringify(message)}\n`);
    },
    async close() {
      input.destroy();
    },
  };
  return transport;
}
