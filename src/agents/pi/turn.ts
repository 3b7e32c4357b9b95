import type { CrewError } from '../../system/errors.ts';
import { oneLine } from '../../system/text.ts';
import type { Emit } from '../agent.ts';
import { failure, kindOfStatus } from '../failures.ts';
import type { Patience } from '../patience.ts';
import { BLOCKED, PI } from './launch.ts';

type Content = string | { text?: string }[];

interface Message {
  role: string;
  content: Content;
  model?: string;
  stopReason?: string;
  errorMessage?: string;
  usage?: { input: number; output: number; cacheRead?: number; cacheWrite?: number; cost?: { total: number } };
}

/** The fields that crewmesh reads of the lines of `pi --mode rpc`. */
export interface PiEvent {
  type: string;
  id?: string;
  /** Of a question from our extension: the tool, and its path. */
  method?: string;
  title?: string;
  placeholder?: string;
  success?: boolean;
  error?: string;
  data?: { model?: { id: string; provider: string; input?: string[] } };
  message?: Message;
  assistantMessageEvent?: { type: string; delta?: string };
  toolCallId?: string;
  toolName?: string;
  args?: { path?: string; command?: string };
  result?: { content: Content };
  isError?: boolean;
  delayMs?: number;
  errorMessage?: string;
}

export const textOf = (content: Content): string =>
  typeof content === 'string' ? content : content.map(({ text = '' }) => text).join('');

/** Pi gives its failures as text, which opens with the HTTP status where there was one. */
export function piFailure(message: string): CrewError {
  if (/No API key|No models? (available|selected)/i.test(message)) return failure('not_logged_in', PI, message);
  if (/Model .* not found/i.test(message)) return failure('bad_model', PI, message);
  if (/insufficient_quota|usage.limit|billing|credit balance|^402\b/i.test(message))
    return failure('quota', PI, message, { spent: true });
  if (/overloaded/i.test(message)) return failure('overloaded', PI, message);
  if (/^Connection error|fetch failed|timed out|terminated|socket hang up|stream ended/i.test(message))
    return failure('no_connection', PI, message);
  return failure(kindOfStatus(Number(/^\D{0,40}\b([45]\d\d)\b/.exec(message)?.[1])), PI, message);
}

const REFUSED = new RegExp(`^Tool (write|edit|bash) not found|${BLOCKED}|EROFS|Read-only file system`);

/** Turns the lines of one run into events and an answer. */
export class PiTurn {
  private last?: Message;
  private readonly titles = new Map<string | undefined, string>();

  ranCommand = false;

  constructor(
    private readonly emit: Emit,
    private readonly patience: Patience,
  ) {}

  take(event: PiEvent): void {
    const { type, message, assistantMessageEvent: piece, toolName, args } = event;
    if (piece?.type === 'text_delta') this.emit({ type: 'text', text: piece.delta ?? '' });
    if (type === 'message_end' && message?.role === 'assistant') this.endMessage(message);
    if (type === 'tool_execution_start') {
      const title = oneLine(`${toolName} ${args?.path ?? args?.command ?? ''}`);
      this.ranCommand ||= toolName === 'bash';
      this.titles.set(event.toolCallId, title);
      this.emit({ type: 'step', title });
    }
    if (type === 'tool_execution_end' && event.isError && REFUSED.test(textOf(event.result?.content ?? ''))) {
      this.emit({ type: 'refused', what: this.titles.get(event.toolCallId) ?? 'a tool call', access: 'write' });
    }
    if (type === 'auto_retry_start')
      this.patience.waitOut(piFailure(event.errorMessage ?? ''), event.delayMs ?? 0, this.emit);
  }

  answer(): string {
    const { stopReason = 'stop', errorMessage, content = '' } = this.last ?? {};
    if (stopReason !== 'stop') throw this.patience.gaveUp(piFailure(errorMessage ?? `it stopped with ${stopReason}`));
    return textOf(content);
  }

  private endMessage(message: Message): void {
    this.last = message;
    if (message.stopReason !== 'error') this.patience.replied();
    const { model, usage } = message;
    if (model) this.emit({ type: 'model', name: model });
    if (!usage?.output) return;
    const inputTokens = usage.input + (usage.cacheRead ?? 0) + (usage.cacheWrite ?? 0);
    // Pi says 0 for a model whose price it does not know.
    const costUsd = usage.cost?.total || undefined;
    this.emit({ type: 'usage', usage: { inputTokens, outputTokens: usage.output, costUsd } });
  }
}
