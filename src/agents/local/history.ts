import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { nanoid } from 'nanoid';
import { messageOf } from '../../system/errors.ts';
import { readText } from '../../system/files.ts';
import { jsonOrUndefined } from '../../system/lines.ts';
import type { Image } from '../agent.ts';
import { failure } from '../failures.ts';
import type { Message } from './client/wire.ts';

/** One line of the file. Replaying the lines gives the conversation back. */
type Entry = { add: Message } | { queue: string } | { admit: true } | { replace: Message[] };

const INTERRUPTED = 'Interrupted: this call may or may not have taken effect. Check before you repeat it.';

/** An image takes about a thousand tokens. */
const IMAGE_SIZE = 3500;

/** In characters, with an allowance for the markers that a chat template puts round it. */
export function sizeOf(message: Message): number {
  const words = message.content.length + 40;
  if (message.role === 'user') return words + (message.images?.length ?? 0) * IMAGE_SIZE;
  if (message.role !== 'assistant') return words;
  const thoughts = Object.values(message.extra ?? {})
    .filter((value) => typeof value === 'string')
    .join('').length;
  return (message.tool_calls ?? []).reduce((sum, call) => sum + call.function.arguments.length + 80, words + thoughts);
}

export const totalSize = (messages: Message[]): number => messages.reduce((sum, message) => sum + sizeOf(message), 0);

/** A conversation's messages, without the system prompt, mirrored in a file that is only appended to. */
export class History {
  readonly id: string;
  messages: Message[] = [];
  size = 0;
  /** Why the file is incomplete, if it is. */
  unsaved?: string;
  private queued: string[] = [];
  private readonly file?: string;

  constructor(jobFolder: string | undefined, resume: string | undefined) {
    this.id = resume ?? nanoid(10);
    this.file = jobFolder && join(jobFolder, `history-${this.id}.jsonl`);
    if (!resume) return;
    const saved = this.file && readText(this.file);
    if (!saved) throw failure('lost_conversation', { title: 'The local worker', login: '' });
    for (const line of saved.split('\n')) {
      // A process that was killed while writing leaves half a line.
      const entry = jsonOrUndefined(line) as Entry | undefined;
      if (entry) this.apply(entry);
    }
  }

  add(message: Message): void {
    this.record({ add: message });
  }

  /** Keeps a message from the lead until the step that is under way has ended. */
  queue(text: string): void {
    this.record({ queue: text });
  }

  hasReply(): boolean {
    return this.messages.some(({ role }) => role === 'assistant');
  }

  hasQueued(): boolean {
    return this.queued.length > 0;
  }

  admitQueued(): void {
    if (this.hasQueued()) this.record({ admit: true });
  }

  replace(messages: Message[]): void {
    this.record({ replace: messages });
  }

  /** Puts in order what a turn that failed or was killed left behind, and adds the prompt. */
  startTurn(prompt: string, attached: Image[] = []): void {
    let images = attached.map(({ mediaType, bytes }) => ({ mediaType, base64: bytes.toString('base64') }));
    const last = this.messages.at(-1);
    // A message that the model never answered is sent again, at the start of the next prompt.
    if (last?.role === 'user' && prompt.startsWith(last.content)) {
      this.replace(this.messages.slice(0, -1));
      if (images.length === 0) images = last.images ?? [];
    }
    this.closeOpenCalls();
    this.admitQueued();
    this.add({ role: 'user', content: prompt, images: images.length > 0 ? images : undefined });
  }

  /** Servers refuse a history in which a call has no result. */
  private closeOpenCalls(): void {
    const at = this.messages.findLastIndex(({ role }) => role !== 'tool');
    const last = this.messages[at];
    const unanswered = last?.role === 'assistant' ? last.tool_calls?.slice(this.messages.length - at - 1) : [];
    for (const { id } of unanswered ?? []) this.add({ role: 'tool', tool_call_id: id, content: INTERRUPTED });
  }

  private apply(entry: Entry): void {
    if ('add' in entry) {
      this.messages.push(entry.add);
      this.size += sizeOf(entry.add);
    } else if ('queue' in entry) {
      this.queued.push(entry.queue);
    } else if ('admit' in entry) {
      for (const content of this.queued.splice(0)) this.apply({ add: { role: 'user', content } });
    } else {
      this.messages = entry.replace;
      this.size = totalSize(entry.replace);
    }
  }

  private record(entry: Entry): void {
    this.apply(entry);
    if (!this.file || this.unsaved) return;
    try {
      // The newline comes first, so that an entry never joins half a line.
      appendFileSync(this.file, `\n${JSON.stringify(entry)}`, { mode: 0o600 });
    } catch (error) {
      // A full disk should not cost the answer.
      this.unsaved = messageOf(error);
    }
  }
}
