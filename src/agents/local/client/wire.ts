import type { Readable } from 'node:stream';
import { maxOutput } from '../../../config/environment.ts';
import type { LocalWorker } from '../../../config/schema.ts';
import { readLines } from '../../../system/lines.ts';
import type { Usage } from '../../agent.ts';
import { tooMuchOutput } from '../../process/cli.ts';
import type { Dialect } from './dialect.ts';
import type { Endpoint } from './endpoint.ts';
import type { Fields } from './thoughts.ts';

// What the two APIs have in common. History is kept in the shape of Chat Completions.

export interface ToolCall {
  id: string;
  type: 'function';
  function: { name: string; arguments: string };
  /** Fields that came with it and go back as they came, such as a signature. */
  extra?: Fields;
}

export interface EncodedImage {
  mediaType: string;
  base64: string;
}

export type Message =
  | { role: 'system'; content: string }
  | { role: 'user'; content: string; images?: EncodedImage[] }
  | { role: 'assistant'; content: string; tool_calls?: ToolCall[]; extra?: Fields }
  | { role: 'tool'; content: string; tool_call_id: string; name?: string };

export interface ToolOffer {
  type: 'function';
  function: { name: string; description: string; parameters: Record<string, unknown> };
}

export interface ChatRequest {
  model: string;
  worker: LocalWorker;
  messages: Message[];
  tools: ToolOffer[];
  maxTokens: number;
  contextTokens?: number;
}

/** A call as the model wrote it: the name may be unknown and the arguments broken. */
export interface RawCall {
  id?: string;
  name: string;
  arguments: string;
  extra?: Fields;
}

export interface Reply {
  text: string;
  calls: RawCall[];
  /** It ran into the token limit. */
  cutOff: boolean;
  /** The model made a call that the server could not read. */
  lostCall?: boolean;
  /** The model's thoughts, in the server's own fields. */
  extra?: Fields;
  usage: Usage;
}

export interface Wire {
  url(endpoint: Endpoint): string;
  /** All of the body but its messages. */
  settings(request: ChatRequest): Fields;
  translate(message: Message, earlier: Message[]): object;
  /** Throws a ServerError for an error inside the stream, and for a stream that stops early. */
  read(stream: Readable, onText: (piece: string) => void): Promise<Reply>;
}

const encoded = new WeakMap<Message, { wire: Wire; bytes: Buffer }>();

/** Each message is encoded once, so that a step costs about the same however long the history has grown. */
export function encodeRequest(wire: Wire, request: ChatRequest, dialect: Dialect): Buffer {
  const messages = dialect.reduce((all, change) => change.messages?.(all, request.tools) ?? all, request.messages);
  const parts = messages.map((message, at) => {
    const known = encoded.get(message);
    if (known?.wire === wire) return known.bytes;
    const bytes = Buffer.from(`,${JSON.stringify(wire.translate(message, messages.slice(0, at)))}`);
    encoded.set(message, { wire, bytes });
    return bytes;
  });
  // A null in `extraBody` takes out a field that a server does not accept.
  const given: Fields = Object.fromEntries(
    Object.entries(wire.settings(request)).filter(([, value]) => value !== null),
  );
  const settings = dialect.reduce((all, change) => change.settings?.(all) ?? all, given);
  const opening = `${JSON.stringify(settings).slice(0, -1)},"messages":[`;
  const [first = Buffer.alloc(0), ...rest] = parts;
  return Buffer.concat([Buffer.from(opening), first.subarray(1), ...rest, Buffer.from(']}')]);
}

export class ServerError extends Error {
  readonly status: number;
  readonly retryAfter?: string;

  /** `body` is kept whole as the message: some causes are named only in a field beside the words. */
  constructor(status: number, body: string, retryAfter?: string) {
    super(body);
    this.status = status;
    this.retryAfter = retryAfter;
  }
}

export const stoppedEarly = (): ServerError => new ServerError(502, 'the reply stopped before its end');

/** A reply's lines, and `count` for each piece that is kept of them. Either throws past the output limit. */
export function readWithinLimit(stream: Readable): { lines: AsyncIterable<string>; count(piece: string): string } {
  const limit = maxOutput();
  let total = 0;
  return {
    lines: readLines(stream, { maxLength: limit * 6 + 1_000_000, tooLong: () => tooMuchOutput(limit) }),
    count(piece) {
      total += Buffer.byteLength(piece);
      if (total > limit) throw tooMuchOutput(limit);
      return piece;
    },
  };
}

/** Some servers send arguments as an object, some as the JSON text of one. */
export const argumentsText = (written: unknown): string =>
  typeof written === 'string' ? written : written == null ? '' : JSON.stringify(written);
