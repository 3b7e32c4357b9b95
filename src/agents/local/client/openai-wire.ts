import { createParser } from 'eventsource-parser';
import * as z from 'zod';
import { jsonOrUndefined } from '../../../system/lines.ts';
import { head } from '../../../system/text.ts';
import { collectThoughts } from './thoughts.ts';
import {
  argumentsText,
  type Message,
  type RawCall,
  type Reply,
  readWithinLimit,
  ServerError,
  stoppedEarly,
  type Wire,
} from './wire.ts';

const text = z.string().nullish();
const figure = z.number().optional().catch(undefined);
const callPiece = z.looseObject({
  index: figure,
  id: text,
  function: z.object({ name: text, arguments: z.unknown().optional() }).nullish(),
});
const delta = z.looseObject({
  // Mistral sends a list of parts, of which some are thoughts.
  content: z.union([text, z.array(z.object({ text }))]).optional(),
  tool_calls: z.array(callPiece).nullish(),
});
const chunkSchema = z.object({
  choices: z.array(z.object({ delta: delta.nullish(), message: delta.nullish(), finish_reason: text })).nullish(),
  usage: z.object({ prompt_tokens: figure, completion_tokens: figure, cost: figure }).nullish(),
  error: z.union([z.string(), z.object({ code: figure, status_code: figure, type: z.unknown().optional() })]).nullish(),
});

// Servers name the reasons for a reply's end each in their own way.
const CUT_OFF = /length|max_\w*tokens|context_window/i;
const FILTERED = /content_filter|sensitive|safety|refusal|recitation|prohibited/i;
const BROKE_OFF = /error|abort|insufficient_system_resource/i;
const CALLED = /tool|function/i;

function translate(message: Message): object {
  if (message.role === 'assistant') {
    const { extra, tool_calls, ...rest } = message;
    return { ...rest, ...extra, tool_calls: tool_calls?.map(({ extra: own, ...call }) => ({ ...call, ...own })) };
  }
  if (message.role !== 'user') return message;
  const { role, content, images = [] } = message;
  const parts = images.map(({ mediaType, base64 }) => {
    return { type: 'image_url', image_url: { url: `data:${mediaType};base64,${base64}` } };
  });
  return { role, content: parts.length > 0 ? [{ type: 'text', text: content }, ...parts] : content };
}

/** Chat Completions, streamed. */
export const openaiWire: Wire = {
  url: ({ base }) => `${base}/chat/completions`,

  settings: ({ model, worker, tools, maxTokens }) => ({
    model,
    temperature: worker.temperature,
    max_tokens: worker.extraBody?.max_completion_tokens ? undefined : maxTokens,
    stream_options: { include_usage: true },
    ...worker.extraBody,
    stream: true,
    tools,
  }),

  translate,

  async read(stream, onText) {
    const { lines, count } = readWithinLimit(stream);
    const reply: Reply = { text: '', calls: [], cutOff: false, usage: {} };
    const openCalls = new Map<number | undefined, RawCall>();
    let ended = false;

    function addToCall({ index, id, function: piece, ...rest }: z.output<typeof callPiece>): void {
      let call = openCalls.get(index);
      // Some servers give every call the same index, or none.
      if (!call || (piece?.name && call.name && (id ? id !== call.id : index === undefined))) {
        call = { id: id || undefined, name: '', arguments: '' };
        openCalls.set(index, call);
        reply.calls.push(call);
      }
      call.name ||= count(piece?.name ?? '');
      call.arguments += count(argumentsText(piece?.arguments));
      collectThoughts(call, rest, count);
    }

    function take(data: string): void {
      if (!data.trim()) return;
      if (data.trim() === '[DONE]') {
        ended = true;
        return;
      }
      const chunk = chunkSchema.safeParse(jsonOrUndefined(data)).data;
      // Passing over it could leave a hole in a file that the model is writing.
      if (!chunk) throw new ServerError(400, `this is no chat completion: ${head(data, 200)}`);
      if (chunk.error) {
        const { code, status_code, type } = typeof chunk.error === 'object' ? chunk.error : {};
        throw new ServerError(status_code || code || (type === 'invalid_request_error' ? 400 : 500), data);
      }
      if (chunk.usage) {
        const { prompt_tokens, completion_tokens, cost } = chunk.usage;
        reply.usage = { inputTokens: prompt_tokens, outputTokens: completion_tokens, costUsd: cost };
      }
      const [choice] = chunk.choices ?? [];
      const { content, tool_calls, ...rest } = choice?.delta ?? choice?.message ?? {};
      const piece = Array.isArray(content) ? content.map((part) => part.text ?? '').join('') : content;
      if (piece) {
        reply.text += count(piece);
        onText(piece);
      }
      tool_calls?.forEach(addToCall);
      collectThoughts(reply, rest, count);
      const reason = choice?.finish_reason;
      if (!reason) return;
      if (BROKE_OFF.test(reason)) throw new ServerError(500, data);
      if (FILTERED.test(reason)) throw new ServerError(451, 'a content filter stopped the reply');
      ended = true;
      reply.cutOff ||= CUT_OFF.test(reason);
      reply.lostCall = CALLED.test(reason) && reply.calls.length === 0;
    }

    const parser = createParser({ onEvent: ({ data }) => take(data) });
    // A server that ignores `stream` sends one JSON object and no events, and a gateway may send a web page.
    let unstreamed: string | undefined = '';
    for await (const line of lines) {
      if (line.startsWith('data:')) unstreamed = undefined;
      if (unstreamed === undefined) parser.feed(`${line}\n`);
      else if (!line.startsWith(':')) unstreamed += count(line);
    }
    if (unstreamed && /^\s*[{<]/.test(unstreamed)) take(unstreamed);
    // The last event may lack its blank line. One that is cut in the middle is a stream that stopped early.
    try {
      parser.feed('\n');
    } catch (error) {
      throw error instanceof ServerError && error.status === 400 ? stoppedEarly() : error;
    }
    if (!ended) throw stoppedEarly();
    return reply;
  },
};
