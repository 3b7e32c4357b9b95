import type { Message, ToolCall } from './client/wire.ts';
import { type History, sizeOf, totalSize } from './history.ts';

const TRIM_AT = 0.7;
const DROPPED = '[Old output dropped to save room. Call again if you need it.]';
export const DROPPED_ARGUMENT = '[dropped to save room]';

function shortenCall(call: ToolCall): ToolCall {
  if (call.function.arguments.length < 400) return call;
  const fields = Object.entries(JSON.parse(call.function.arguments)).map(([name, value]) => [
    name,
    typeof value === 'string' && value.length > 200 ? DROPPED_ARGUMENT : value,
  ]);
  return { ...call, function: { ...call.function, arguments: JSON.stringify(Object.fromEntries(fields)) } };
}

function shorten(message: Message): Message {
  if (message.role === 'tool' && message.content.length > DROPPED.length) return { ...message, content: DROPPED };
  if (message.role !== 'assistant' || !message.tool_calls) return message;
  return { ...message, tool_calls: message.tool_calls.map(shortenCall) };
}

/** Shortens the tool output before `keepFrom`; if that is not enough, the oldest steps go. What the lead said stays. */
function trimmed(messages: Message[], keepFrom: number, goal: number): Message[] {
  const shortened = messages.map((message, at) => (at < keepFrom ? shorten(message) : message));
  let size = totalSize(shortened);
  let dropping = false;
  return shortened.filter((message, at) => {
    // A call's results go with it.
    if (message.role !== 'tool') dropping = message.role === 'assistant' && at < keepFrom && size > goal;
    if (dropping) size -= sizeOf(message);
    return !dropping;
  });
}

/** Keeps a history within the model's context. A trim costs the server its prefix cache, so trims are few and deep. */
export class ContextWindow {
  /** Unknown until the server has said, and then only an overflow trims. */
  tokens?: number;
  private tokensPerCharacter = 1 / 3.5;
  private readonly history: History;
  /** The size of the system prompt and the tools. */
  private readonly preamble: number;

  constructor(history: History, preamble: number, tokens: number | undefined) {
    this.history = history;
    this.preamble = preamble;
    this.tokens = tokens;
  }

  /** Takes the server's count for the present history. Some leave cached tokens out, hence the floor. */
  calibrate(promptTokens: number | undefined): void {
    if (promptTokens) this.tokensPerCharacter = Math.max(1 / 5, promptTokens / (this.preamble + this.history.size));
  }

  /** Some servers refuse a request whose prompt and longest reply do not fit together. */
  replyTokens(most: number): number {
    if (!this.tokens) return most;
    const free = this.tokens - (this.preamble + this.history.size) * this.tokensPerCharacter * 1.1;
    return Math.min(most, Math.floor(Math.max(free, this.tokens / 16)));
  }

  /** The most that one tool result may take, in characters. */
  outputLimit(): number {
    return Math.floor(Math.max(1000, Math.min(20_000, this.room() / 6)));
  }

  trimIfFull(): void {
    if (this.history.size < this.room() * TRIM_AT - this.preamble) return;
    const kept = this.keptSize();
    // A task that nearly fills the context by itself would otherwise cause a trim at every step.
    const limit = Math.max(this.room() * TRIM_AT - this.preamble, (kept + this.room() - this.preamble) / 2);
    if (this.history.size >= limit) this.trim(this.lastStep(), (kept + limit) / 2);
  }

  /** After the server refused the prompt. False where nothing is left to try. */
  makeRoom(reportedTokens: number | undefined): boolean {
    this.tokens = reportedTokens ?? this.tokens;
    const goal = (this.keptSize() + this.history.size) / 2;
    return (
      this.trim(this.lastStep(), goal) ||
      this.shortenReply() ||
      this.trim(this.history.messages.length, this.history.size)
    );
  }

  /** The estimate may have been too low, as it is for Korean, and have left the reply more room than there is. */
  private shortenReply(): boolean {
    const ifFull = (this.tokens ?? 0) / (this.preamble + this.history.size);
    if (this.tokensPerCharacter >= ifFull) return false;
    this.tokensPerCharacter = ifFull;
    return true;
  }

  private room(): number {
    return (this.tokens ?? Number.POSITIVE_INFINITY) / this.tokensPerCharacter;
  }

  private keptSize(): number {
    return totalSize(this.history.messages.filter(({ role }) => role === 'user'));
  }

  private lastStep(): number {
    return this.history.messages.findLastIndex(({ role }) => role === 'assistant');
  }

  private trim(keepFrom: number, goal: number): boolean {
    const messages = trimmed(this.history.messages, keepFrom, goal);
    if (totalSize(messages) >= this.history.size) return false;
    this.history.replace(messages);
    return true;
  }
}
