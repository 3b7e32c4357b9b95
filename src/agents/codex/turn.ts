import { oneLine } from '../../system/text.ts';
import type { Emit } from '../agent.ts';
import { RETRY_PATIENCE_MS, refusedWriteIn } from '../failures.ts';
import { messageWriter } from '../process/conversation.ts';
import { type TurnError, turnFailure } from './failures.ts';

interface Item {
  type: string;
  text?: string;
  content?: { text?: string }[];
  phase?: string | null;
  command?: string;
  commandActions?: { command: string }[];
  aggregatedOutput?: string | null;
  changes?: { path: string }[];
  tool?: string;
  query?: string;
  output?: string | { text?: string }[];
}

/** The notifications that we read. Any other is passed over. */
export type Notification =
  | { method: 'item/started' | 'item/completed' | 'rawResponseItem/completed'; params: { item: Item } }
  | { method: 'item/agentMessage/delta'; params: { delta: string } }
  | {
      method: 'thread/tokenUsage/updated';
      params: { tokenUsage: Record<'total' | 'last', { inputTokens: number; outputTokens: number }> };
    }
  | { method: 'error'; params: { error: TurnError; willRetry: boolean } }
  | {
      method: 'turn/started' | 'turn/completed';
      params: { turn: { id: string; status: string; error?: TurnError | null } };
    };

function titleOf({ type, command, commandActions, changes, tool, query }: Item): string | undefined {
  if (type === 'commandExecution') return `run ${commandActions?.[0]?.command ?? command}`;
  if (type === 'fileChange') return `edit ${changes?.map(({ path }) => path).join(', ')}`;
  return type === 'webSearch' ? `search ${query}` : tool;
}

/** Follows the notifications of one turn. */
export class Turn {
  /** Known once Codex has started it. */
  id: string | undefined;
  ranCommand = false;
  /** Whether the last thing that happened is a message of ours, which the model has yet to answer. */
  endsOnMessage = false;
  /** Messages that it has accepted, but holds only in memory so far. */
  readonly unread: { text: string; onRead(): void }[] = [];
  /** How long its server may have it wait before a retry: longer once there is work that a failure would cut short. */
  longestWaitSeconds = 10;
  readonly emit: Emit;
  readonly #writer: ReturnType<typeof messageWriter>;
  readonly #refusals = new Set<string>();
  /** One for each message of ours: an answer already given is not lost to a message that came just after it. */
  readonly #answers: string[] = [];
  #inputTokens = 0;
  #retryingSince: number | undefined;

  constructor(emit: Emit) {
    this.emit = emit;
    this.#writer = messageWriter(emit);
  }

  /** Gives the answer once the turn is over, and throws its failure. */
  read({ method, params }: Notification): string | undefined {
    if (method === 'turn/started') this.id = params.turn.id;
    if (!this.id) return undefined;
    if (method === 'item/agentMessage/delta') this.#writer.piece(params.delta);
    if (method === 'item/started') this.#readStart(params.item);
    if (method === 'item/completed' || method === 'rawResponseItem/completed') this.#readEnd(params.item);
    if (method === 'thread/tokenUsage/updated' && params.tokenUsage.total.inputTokens !== this.#inputTokens) {
      const { inputTokens, outputTokens } = params.tokenUsage.last;
      this.#inputTokens = params.tokenUsage.total.inputTokens;
      this.#retryingSince = undefined;
      this.emit({ type: 'usage', usage: { inputTokens, outputTokens } });
    }
    if (method === 'error' && params.willRetry) this.#readRetry(params.error);
    if (method !== 'turn/completed') return undefined;
    this.id = undefined;
    const { status, error } = params.turn;
    if (status !== 'completed') throw turnFailure(error ?? { message: `its turn was ${status}` });
    return this.#answers.filter(Boolean).join('\n\n');
  }

  #readRetry(error: TurnError): void {
    this.#retryingSince ??= Date.now();
    // Where WebSockets are blocked, Codex goes on over HTTPS once it has used up its tries.
    const mayFallBack = /websocket|wss?:\/\/|timed out/i.test(error.additionalDetails ?? '');
    if (!mayFallBack && Date.now() - this.#retryingSince > RETRY_PATIENCE_MS) throw turnFailure(error);
  }

  #setAnswer(text: string): void {
    this.#answers.splice(-1, 1, text);
  }

  #readMessage({ content }: Item): void {
    // The first is the prompt.
    if (this.#answers.push('') === 1) return;
    const index = this.unread.findIndex(({ text }) => text === content?.[0]?.text);
    if (index >= 0) this.unread.splice(index, 1)[0]?.onRead();
  }

  #readStart(item: Item): void {
    this.#retryingSince = undefined;
    this.endsOnMessage = item.type === 'userMessage' && this.#answers.length > 0;
    if (item.type === 'userMessage') this.#readMessage(item);
    if (item.type === 'commandExecution') this.ranCommand = true;
    const title = titleOf(item);
    if (!title) return;
    this.longestWaitSeconds = 120;
    this.#setAnswer('');
    // A lent tool reports its own step.
    if (item.type !== 'dynamicToolCall') this.emit({ type: 'step', title });
  }

  #readEnd({ type, text = '', phase, aggregatedOutput, output }: Item): void {
    if (type === 'agentMessage') {
      this.#writer.whole(text);
      if (phase !== 'commentary') this.#setAnswer(text);
    }
    // A refused patch, and a command that fails on the sandbox, show only in the raw output of their call.
    const said = aggregatedOutput ?? (Array.isArray(output) ? output.map((part) => part.text).join('\n') : output);
    const refusal = typeof said === 'string' ? refusedWriteIn(said) : undefined;
    if (!refusal || this.#refusals.has(refusal)) return;
    this.#refusals.add(refusal);
    this.emit({ type: 'refused', what: oneLine(refusal.replace(/^\S*sh: (line )?\d+: |; rejected by .*/g, '')) });
  }
}
