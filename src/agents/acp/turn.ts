import { CrewError } from '../../system/errors.ts';
import type { Emit } from '../agent.ts';
import { failure, refusedWriteIn, type Vendor } from '../failures.ts';
import { describeCall } from './permissions.ts';
import type { ToolCall, TurnResult, Update } from './protocol.ts';

function wasDenied({ status, kind, content = [] }: ToolCall): boolean {
  const said = content.map((part) => part.content?.text ?? '').join('\n');
  if (status === 'failed' && said.includes('denied by policy')) return true;
  return (status === 'failed' || kind === 'execute') && refusedWriteIn(said) !== undefined;
}

/** The kinds of call that do no work. Words before any other only announce it, and are no answer. */
const BOOKKEEPING = ['think', 'other'];

/** Turns the updates of one ACP turn into events and an answer. */
export class Turn {
  /** What it has said since its last tool call. Earlier text was narration. */
  private latest = '';
  /** The answer of an agent that says its piece and then only ticks off its to-do list. */
  private earlier = '';
  private hasSpoken = false;
  private readonly calls = new Map<string, ToolCall>();
  private readonly refusedCalls = new Set<string>();

  constructor(
    private readonly emit: Emit,
    private readonly folder: string,
  ) {}

  take(update: Update): void {
    if (update.sessionUpdate === 'agent_message_chunk') this.say(update.content.text ?? '');
    // A stream that broke off is sent again from its start.
    if (update.sessionUpdate === 'agent_thought_chunk' && update._meta?.retry) this.latest = '';
    if (update.sessionUpdate === 'tool_call' || update.sessionUpdate === 'tool_call_update') this.follow(update);
  }

  /** A call with all that earlier updates said of it. */
  whole(call: ToolCall): ToolCall {
    return { ...this.calls.get(call.toolCallId), ...call };
  }

  refuse(call: ToolCall): void {
    if (this.refusedCalls.has(call.toolCallId)) return;
    this.refusedCalls.add(call.toolCallId);
    this.emit({ type: 'refused', what: describeCall(call, this.folder) });
  }

  finish({ stopReason, usage, _meta }: TurnResult, vendor: Vendor): string {
    // After the first request of a turn, Gemini reports its router's name.
    const model = _meta?.quota?.model_usage?.[0]?.model;
    if (model) this.emit({ type: 'model', name: model });
    if (usage?.inputTokens) {
      this.emit({ type: 'usage', usage: { inputTokens: usage.inputTokens, outputTokens: usage.outputTokens } });
    }
    if (stopReason === 'end_turn') return this.latest.trim() ? this.latest : this.earlier;
    if (stopReason === 'max_tokens' && !this.latest) throw failure('too_large', vendor);
    if (stopReason !== 'max_turn_requests') throw failure('agent_failed', vendor, `it stopped with ${stopReason}`);
    throw new CrewError('max_steps', `${vendor.title} ran out of steps, or in circles.`, 'Give it a smaller task.');
  }

  private say(text: string): void {
    this.emit({ type: 'text', text: this.hasSpoken && !this.latest ? `\n\n${text}` : text });
    this.hasSpoken = true;
    this.latest += text;
  }

  private follow(update: ToolCall): void {
    if (!this.calls.has(update.toolCallId)) this.emit({ type: 'step', title: update.title ?? 'a tool call' });
    if (this.latest.trim()) this.earlier = this.latest;
    this.latest = '';
    const call = this.whole(update);
    if (!BOOKKEEPING.includes(call.kind ?? 'other')) this.earlier = '';
    this.calls.set(call.toolCallId, { ...call, content: undefined });
    if (wasDenied(call)) this.refuse(call);
  }
}
