import type { PromptResponse, SessionUpdate, ToolCallUpdate } from '@agentclientprotocol/sdk';
import type { Usage as AcpUsage } from '@agentclientprotocol/sdk/unstable';
import { CrewError } from '../../system/errors.ts';
import type { Emit } from '../agent.ts';
import { failure, refusedWriteIn, type Vendor } from '../failures.ts';
import { describeCall, isEdit } from './permissions.ts';

export type TurnResult = PromptResponse & {
  usage?: AcpUsage | null;
  /** Gemini CLI's. */
  _meta?: { quota?: { model_usage?: { model: string }[] } };
};

function wasDenied({ status, kind, content }: ToolCallUpdate): boolean {
  const said = (content ?? [])
    .map((part) => (part.type === 'content' && part.content.type === 'text' ? part.content.text : ''))
    .join('\n');
  if (status === 'failed' && said.includes('denied by policy')) return true;
  return (status === 'failed' || kind === 'execute') && refusedWriteIn(said) !== undefined;
}

/** The kinds of call that do no work. Words before any other only announce it, and are no answer. */
const BOOKKEEPING = ['think', 'other'];

/** Turns the updates of one ACP turn into events and an answer. */
export class Turn {
  readonly emit: Emit;
  /** What it has said since its last tool call. Earlier text was narration. */
  latest = '';
  ranCommand = false;
  /** How many requests `countTokens` was told of. */
  requests = 0;
  readonly #folder: string;
  readonly #calls = new Map<string, ToolCallUpdate>();
  readonly #refusedCalls = new Set<string>();
  /** The answer of an agent that says its piece and then only ticks off its to-do list. */
  #earlier = '';
  #hasSpoken = false;
  #countedTokens = 0;

  constructor(emit: Emit, folder: string) {
    this.emit = emit;
    this.#folder = folder;
  }

  /** True for an update that is part of the model's reply. */
  take(update: SessionUpdate): boolean {
    switch (update.sessionUpdate) {
      case 'agent_message_chunk':
        if (update.content.type === 'text') this.#say(update.content.text);
        return true;
      case 'tool_call':
      case 'tool_call_update':
        this.#follow(update);
        return true;
      case 'agent_thought_chunk':
        // A stream that broke off is sent again from its start.
        if (update._meta?.retry) this.latest = '';
        return false;
      default:
        return false;
    }
  }

  /** Counts one request's tokens at once, so that a budget can stop the turn. Its end tells input from output. */
  countTokens(tokens: number): void {
    this.requests++;
    this.#countedTokens += tokens;
    this.emit({ type: 'usage', usage: { inputTokens: tokens } });
  }

  /** A call with all that earlier updates said of it. */
  whole(call: ToolCallUpdate): ToolCallUpdate {
    return { ...this.#calls.get(call.toolCallId), ...call };
  }

  refuse(call: ToolCallUpdate): void {
    if (this.#refusedCalls.has(call.toolCallId)) return;
    this.#refusedCalls.add(call.toolCallId);
    const access = call.kind === 'read' ? 'read' : isEdit(call) ? 'write' : undefined;
    this.emit({ type: 'refused', what: describeCall(call, this.#folder), access });
  }

  finish({ stopReason, usage, _meta }: TurnResult, vendor: Vendor): string {
    // After the first request of a turn, Gemini reports its router's name.
    const model = _meta?.quota?.model_usage?.[0]?.model;
    if (model) this.emit({ type: 'model', name: model });
    if (usage?.inputTokens) {
      const outputTokens = usage.outputTokens + (usage.thoughtTokens ?? 0);
      this.emit({ type: 'usage', usage: { inputTokens: usage.inputTokens - this.#countedTokens, outputTokens } });
    }
    if (stopReason === 'end_turn') return this.latest.trim() ? this.latest : this.#earlier;
    if (stopReason === 'max_tokens' && !this.latest) throw failure('too_large', vendor);
    if (stopReason !== 'max_turn_requests') throw failure('agent_failed', vendor, `it stopped with ${stopReason}`);
    throw new CrewError('max_steps', `${vendor.title} ran out of steps, or in circles.`, 'Give it a smaller task.');
  }

  #say(text: string): void {
    this.emit({ type: 'text', text: this.#hasSpoken && !this.latest ? `\n\n${text}` : text });
    this.#hasSpoken = true;
    this.latest += text;
  }

  #follow(update: ToolCallUpdate): void {
    if (!this.#calls.has(update.toolCallId)) this.emit({ type: 'step', title: update.title ?? 'a tool call' });
    if (this.latest.trim()) this.#earlier = this.latest;
    this.latest = '';
    const call = this.whole(update);
    if (!BOOKKEEPING.includes(call.kind ?? 'other')) this.#earlier = '';
    if (call.kind === 'execute' && !this.#refusedCalls.has(call.toolCallId))
      this.ranCommand ||= call.status !== 'pending';
    this.#calls.set(call.toolCallId, { ...call, content: undefined });
    if (wasDenied(call)) this.refuse(call);
  }
}
