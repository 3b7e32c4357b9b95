import type { CrewError } from '../../system/errors.ts';
import { oneLine } from '../../system/text.ts';
import type { Emit } from '../agent.ts';
import { refusedWriteIn } from '../failures.ts';
import type { Patience } from '../patience.ts';
import { messageWriter } from '../process/conversation.ts';
import type { ToolInput } from './approvals.ts';
import { apiFailure } from './failures.ts';
import { accessOf } from './tools.ts';
import { type ModelUsage, type RequestUsage, type SessionUsage, UsageMeter } from './usage.ts';

type Block =
  | { type: 'text'; text: string }
  | { type: 'tool_use'; id: string; name: string; input?: ToolInput & { pattern?: string; query?: string } }
  | { type: 'tool_result'; tool_use_id: string; content?: unknown; is_error?: boolean };

interface Result {
  type: 'result';
  is_error?: boolean;
  result?: string;
  errors?: string[];
  api_error_status?: number | null;
  api_error?: string;
  user_message_uuids?: string[];
  permission_denials?: { tool_use_id: string }[];
  model_usage_since_last_result?: Record<string, ModelUsage>;
}

interface Retry {
  type: 'system';
  subtype: 'api_retry';
  attempt: number;
  retry_delay_ms: number;
  error_status: number | null;
  error: string;
}

interface StreamEvent {
  type?: string;
  message?: { usage?: RequestUsage };
  usage?: RequestUsage;
  delta?: { text?: string; stop_reason?: string };
}

export interface ListedModel {
  value: string;
  resolvedModel?: string;
  supportedEffortLevels?: string[];
}

/** The answer to a request of ours. A version that does not know the request gives no `response`. */
interface ControlResponse {
  type: 'control_response';
  response: { request_id: string; response?: { models?: ListedModel[]; session?: SessionUsage } };
}

/** The events that we read. Any other is passed over. */
export type ClaudeEvent =
  | { type: 'system'; subtype: 'init'; session_id: string }
  | { type: 'stream_event'; event?: StreamEvent }
  | { type: 'rate_limit_event'; rate_limit_info?: { status: string; resetsAt?: number } }
  | { type: 'assistant' | 'user'; message?: { content?: Block[] | string; model?: string }; error?: string }
  | {
      type: 'control_request';
      request_id: string;
      request: { tool_name?: string; tool_use_id: string; input: ToolInput };
    }
  | { type: 'command_lifecycle'; command_uuid: string; state: string }
  | ControlResponse
  | Retry
  | Result;

/** Follows the events of one turn. */
export class Turn {
  /** A message sent mid-turn joins that turn or gets a result of its own, so results are matched and not counted. */
  readonly unanswered = new Set<string>();
  /** By uuid, who is to be told when a message leaves its queue. */
  readonly onRead = new Map<string, () => void>();
  /** The tool calls that it asked us about. */
  readonly asked = new Set<string>();
  /** Set if a command ran that it had not asked about. */
  ranUnasked = false;
  sessionId = '';
  readonly #emit: Emit;
  readonly #patience: Patience;
  readonly #usage: UsageMeter;
  readonly #writer: ReturnType<typeof messageWriter>;
  readonly #calls = new Map<string, { name: string; title: string }>();
  readonly #answers: string[] = [];
  /** At the output limit the model is told to go on, and the result holds only its last part. */
  #cutOff = '';
  #latest = '';
  #error: string | undefined;
  #model: string | undefined;
  #resetsAt: number | undefined;

  constructor(emit: Emit, patience: Patience) {
    this.#patience = patience;
    this.#usage = new UsageMeter(emit);
    this.#emit = emit;
    this.#writer = messageWriter(emit);
  }

  /** Gives the answer once the turn is over, and throws its failure. */
  read(event: ClaudeEvent): string | undefined {
    if (event.type === 'result') return this.#readResult(event);
    if (event.type === 'system' && event.subtype === 'api_retry') this.#readRetry(event);
    if (event.type === 'system' && event.subtype === 'init') {
      this.sessionId = event.session_id;
      this.#emit({ type: 'session', id: event.session_id });
    }
    if (event.type === 'command_lifecycle' && event.state === 'started') this.onRead.get(event.command_uuid)?.();
    if (event.type === 'control_response') this.#usage.sessionIsAt(event.response.response?.session);
    if (event.type === 'stream_event') this.#readStream(event.event ?? {});
    if (event.type === 'rate_limit_event') {
      const { status, resetsAt } = event.rate_limit_info ?? {};
      this.#resetsAt = status === 'rejected' && resetsAt ? resetsAt * 1000 : undefined;
    }
    if (event.type === 'assistant') this.#readReply(event.message?.model, event.error);
    if (
      (event.type === 'assistant' || event.type === 'user') &&
      !event.error &&
      Array.isArray(event.message?.content)
    ) {
      for (const block of event.message.content) this.#readBlock(block, event.type);
    }
    return undefined;
  }

  #readStream({ message, usage, delta: { text, stop_reason } = {} }: StreamEvent): void {
    if (message) this.#usage.requestBegan(message.usage);
    if (usage) this.#usage.requestEnded(usage);
    if (text) this.#writer.piece(text);
    this.#latest += text ?? '';
    if (!stop_reason) return;
    if (stop_reason === 'max_tokens') this.#cutOff += this.#latest;
    if (stop_reason === 'tool_use') this.#cutOff = '';
    this.#latest = '';
  }

  /** The model is taken from its replies: Claude Code may fall back to another than it started with. */
  #readReply(model: string | undefined, error: string | undefined): void {
    this.#error = error;
    if (!error) this.#patience.replied();
    if (error || !model || model === this.#model) return;
    this.#model = model;
    this.#emit({ type: 'model', name: model });
  }

  #readBlock(block: Block, speaker: string): void {
    if (block.type === 'text' && speaker === 'assistant') this.#writer.whole(block.text);
    if (block.type === 'tool_use') {
      const { command, file_path, notebook_path, pattern, query } = block.input ?? {};
      const title = oneLine(`${block.name} ${command ?? file_path ?? notebook_path ?? pattern ?? query ?? ''}`);
      this.#calls.set(block.id, { name: block.name, title });
      this.#emit({ type: 'step', title });
    }
    if (block.type === 'tool_result') {
      const isCommand = this.#calls.get(block.tool_use_id)?.name === 'Bash';
      const output = typeof block.content === 'string' ? block.content : '';
      if (isCommand && !block.is_error && !this.asked.has(block.tool_use_id)) this.ranUnasked = true;
      const lacksTool = block.is_error && output.startsWith('<tool_use_error>Error: No such tool');
      if (lacksTool || (isCommand && refusedWriteIn(output))) this.#refused(block.tool_use_id);
    }
  }

  #refused(callId: string): void {
    const call = this.#calls.get(callId);
    if (call) this.#emit({ type: 'refused', what: call.title, access: accessOf(call.name) });
    this.#calls.delete(callId);
  }

  #readRetry({ attempt, retry_delay_ms, error_status: status, error }: Retry): void {
    this.#latest = '';
    const fault = apiFailure({
      error,
      status,
      message: `${status ? `HTTP ${status}` : 'no connection'} on try ${attempt}`,
    });
    // Before its first retry it renews a login that has run out.
    if (fault.code !== 'bad_key' || attempt > 1) this.#patience.waitOut(fault, retry_delay_ms, this.#emit);
  }

  #readResult(result: Result): string | undefined {
    this.#usage.turnEnded(Object.values(result.model_usage_since_last_result ?? {}));
    for (const { tool_use_id } of result.permission_denials ?? []) this.#refused(tool_use_id);
    if (result.is_error) throw this.#patience.gaveUp(resultFailure(result, this.#error, this.#resetsAt));
    if (result.result) this.#answers.push(this.#cutOff + result.result);
    this.#cutOff = '';
    for (const uuid of result.user_message_uuids ?? this.unanswered) this.unanswered.delete(uuid);
    return this.unanswered.size === 0 ? this.#answers.join('\n\n') : undefined;
  }
}

export const resultFailure = (
  { api_error, api_error_status, result, errors }: Result,
  error?: string,
  resetsAt?: number,
): CrewError =>
  apiFailure(
    { error, status: api_error_status, message: result ?? errors?.join(' ') ?? '' },
    { resetsAt, spent: api_error === 'usage_limit_reached' },
  );
