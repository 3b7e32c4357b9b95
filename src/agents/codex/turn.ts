import { oneLine } from '../../system/text.ts';
import type { Emit } from '../agent.ts';
import { withQuestion } from '../blocked.ts';
import { refusedWriteIn } from '../failures.ts';
import type { Patience } from '../patience.ts';
import { messageWriter } from '../process/conversation.ts';
import { askedToWait, cutOffReason, type TurnError, turnFailure } from './failures.ts';
import { LONGEST_OWN_PAUSE_S, type RetryWait } from './server.ts';

interface Item {
  type: string;
  text?: string;
  content?: { text?: string }[];
  phase?: string | null;
  /** `async`: a message or question that the model sent through a tool, without ending its turn. */
  delivery?: string | null;
  questions?: unknown[] | null;
  status?: string;
  command?: string;
  commandActions?: { command: string }[];
  aggregatedOutput?: string | null;
  changes?: { path: string }[];
  tool?: string;
  query?: string;
  path?: string;
}

type TokenUsage = Record<'total' | 'last', { inputTokens: number; outputTokens: number }>;

/** The notifications that we read. Any other is passed over. */
export type Notification =
  | { method: 'item/started' | 'item/completed'; params: { item: Item } }
  | { method: 'item/agentMessage/delta'; params: { delta: string } }
  | { method: 'thread/tokenUsage/updated'; params: { tokenUsage: TokenUsage } }
  | { method: 'error'; params: { error: TurnError; willRetry: boolean } }
  | {
      method: 'turn/started' | 'turn/completed';
      params: { turn: { id: string; status: string; error?: TurnError | null } };
    };

function titleOf({ type, command, commandActions, changes, tool, query, path }: Item): string | undefined {
  if (type === 'commandExecution') return `run ${commandActions?.[0]?.command ?? command}`;
  if (type === 'fileChange') return `edit ${changes?.map((change) => change.path).join(', ')}`;
  if (type === 'imageView') return `view ${path}`;
  return type === 'webSearch' ? `search ${query}` : tool;
}

/** Follows the notifications of one turn. */
export class Turn {
  /** Known while Codex is running it. */
  id: string | undefined;
  /** Whether the last thing that happened is a message of ours, which the model has yet to answer. */
  endsOnMessage = false;
  /** Messages that it has accepted, but holds only in memory so far. */
  readonly unread: { text: string; onRead(): void }[] = [];
  readonly emit: Emit;
  readonly #patience: Patience;
  readonly #writer: ReturnType<typeof messageWriter>;
  readonly #refusals = new Set<string>();
  /** One for each message of ours: an answer already given is not lost to a message that came just after it. */
  readonly #answers: string[] = [];
  /** What it told or asked the user along the way. */
  readonly #asides: string[] = [];
  /** Questions after which it has neither been answered nor gone on working. */
  readonly #openQuestions: string[] = [];
  #hasConcluded = false;
  /** The thread's total so far. Codex repeats its last figures when a request fails. */
  inputTokens: number;

  constructor(emit: Emit, patience: Patience, inputTokens: number) {
    this.inputTokens = inputTokens;
    this.emit = emit;
    this.#patience = patience;
    this.#writer = messageWriter(emit);
  }

  /** Gives the answer once the turn is over, and throws its failure. */
  read({ method, params }: Notification): string | undefined {
    if (method === 'turn/started') this.id = params.turn.id;
    if (!this.id) return undefined;
    if (method === 'item/agentMessage/delta') this.#writer.piece(params.delta);
    if (method === 'item/started') this.#readStart(params.item);
    if (method === 'item/completed') this.#readEnd(params.item);
    if (method === 'thread/tokenUsage/updated') this.#readUsage(params.tokenUsage);
    if (method === 'error' && params.willRetry) this.#readRetry(params.error);
    if (method !== 'turn/completed') return undefined;
    this.id = undefined;
    const { status, error } = params.turn;
    if (status !== 'completed')
      throw this.#patience.gaveUp(turnFailure(error ?? { message: `its turn was ${status}` }));
    const answer = [...this.#asides, ...this.#answers].filter(Boolean).join('\n\n');
    return this.#openQuestions.length > 0 ? withQuestion(answer, this.#openQuestions.join(' ')) : answer;
  }

  /** Throws if the wait is not worth it. */
  readWait({ turnId, seconds, status }: RetryWait): void {
    // Codex's own pauses between tries are shorter, and have no cause but the fault that it reports with them.
    if (!this.id || (status === undefined && seconds < LONGEST_OWN_PAUSE_S)) return;
    // It may be another job's wait, which must not end this one.
    if (!turnId) this.emit({ type: 'waiting', text: 'its server asked one of the Codex jobs to wait' });
    if (turnId !== this.id) return;
    const fault = askedToWait(seconds, status);
    if (fault.code !== 'agent_failed') this.#patience.waitOut(fault, seconds * 1000, this.emit);
  }

  asked(question: string): void {
    this.#writer.whole(question);
    this.#openQuestions.push(question);
  }

  #readUsage({ total, last: { inputTokens, outputTokens } }: TokenUsage): void {
    if (total.inputTokens === this.inputTokens) return;
    this.inputTokens = total.inputTokens;
    this.#patience.replied();
    this.emit({ type: 'usage', usage: { inputTokens, outputTokens } });
  }

  #readRetry(error: TurnError): void {
    // Where WebSockets are blocked, Codex goes on over HTTPS once it has used up its tries.
    if (/websocket|wss?:\/\/|timed out/i.test(error.additionalDetails ?? '')) return;
    const fault = turnFailure(error);
    // What has come stays in its history, so the next try might give only the rest, as if that were the answer.
    if (cutOffReason(error) && this.#answers.at(-1)) throw fault;
    if (fault.code !== 'agent_failed') this.#patience.waitOut(fault, 0, this.emit);
  }

  #setAnswer(text: string): void {
    this.#answers.splice(-1, 1, text);
  }

  #goOn(): void {
    this.#asides.push(...this.#openQuestions.splice(0).map((question) => `Asked along the way: ${question}`));
  }

  #readMessage({ content }: Item): void {
    // The first is the prompt.
    if (this.#answers.push('') === 1) return;
    this.#hasConcluded = false;
    this.#goOn();
    const index = this.unread.findIndex(({ text }) => text === content?.[0]?.text);
    if (index >= 0) this.unread.splice(index, 1)[0]?.onRead();
  }

  #readStart(item: Item): void {
    this.endsOnMessage = item.type === 'userMessage' && this.#answers.length > 0;
    if (item.type === 'userMessage') this.#readMessage(item);
    const title = titleOf(item);
    if (!title) return;
    this.#patience.replied();
    // A script that it left running can start a command after its last word.
    if (!this.#hasConcluded) this.#setAnswer('');
    this.#goOn();
    // A lent tool reports its own step.
    if (item.type !== 'dynamicToolCall') this.emit({ type: 'step', title });
  }

  #readEnd(item: Item): void {
    if (item.type === 'agentMessage') this.#readText(item);
    // A patch that does not fit is turned down before it becomes an item.
    const isRefusedPatch = item.type === 'fileChange' && item.status !== 'completed';
    const refusal = isRefusedPatch ? titleOf(item) : refusedWriteIn(item.aggregatedOutput ?? '');
    if (!refusal || this.#refusals.has(refusal)) return;
    this.#refusals.add(refusal);
    this.emit({ type: 'refused', access: 'write', what: oneLine(refusal.replace(/^\S*sh: (line )?\d+: /, '')) });
  }

  #readText({ text = '', phase, delivery, questions }: Item): void {
    this.#writer.whole(text);
    if (questions?.length) this.#openQuestions.push(text);
    else if (delivery === 'async') this.#asides.push(text);
    else if (phase !== 'commentary') this.#setAnswer(text);
    this.#hasConcluded ||= phase === 'final_answer' && !delivery;
  }
}
