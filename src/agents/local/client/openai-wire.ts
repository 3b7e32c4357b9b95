import { createParser } from 'eventsource-parser';
import * as z from 'zod';
import { jsonOrUndefined } from '../../../system/lines.ts';
import { head } from '../../../system/text.ts';
import {
  argumentsText,
  type RawCall,
  type Reply,
  readWithinLimit,
  ServerError,
  stoppedEarly,
  type Wire,
} from './wire.ts';

const text = z.string().nullish();
const figure = z.number().optional().catch(undefined);
const callPiece = z.object({
  index: figure,
  id: text,
  function: z.object({ name: text, arguments: z.unknown().optional() }).nullish(),
});
const delta = z.object({
  // Mistral sends a list of parts, of which some are thoughts.
  content: z.union([text, z.array(z.object({ text }))]).optional(),
  tool_calls: z.array(callPiece).nullish(),
});
const chunkSchema = z.object({
  choices: z.array(z.object({ delta: delta.nullish(), message: delta.nullish(), finish_reason: text })).nullish(),
  usage: z.object({ prompt_tokens: figure, completion_tokens: figure, cost: figure }).nullish(),
  error: z.union([z.string(), z.object({ code: figure })]).nullish(),
});

/** Chat Completions, streamed. */
export const openaiWire: Wire = {
  url: ({ base }) => `${base}/chat/completions`,

  settings: ({ model, worker, tools, maxTokens }) => ({
    model,
    temperature: worker.temperature,
    max_tokens: maxTokens,
    stream_options: { include_usage: true },
    ...worker.extraBody,
    stream: true,
    tools,
  }),

  translate: (message) => message,

  async read(stream, onText) {
    const { lines, count } = readWithinLimit(stream);
    const reply: Reply = { text: '', calls: [], cutOff: false, usage: {} };
    const openCalls = new Map<number | undefined, RawCall>();
    let ended = false;

    function addToCall({ index, id, function: piece }: z.output<typeof callPiece>): void {
      let call = openCalls.get(index);
      // Some servers give every call the same index, or none.
      if (!call || (piece?.name && call.name && (id ? id !== call.id : index === undefined))) {
        call = { id: id || undefined, name: '', arguments: '' };
        openCalls.set(index, call);
        reply.calls.push(call);
      }
      call.name ||= count(piece?.name ?? '');
      call.arguments += count(argumentsText(piece?.arguments));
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
      if (chunk.error) throw new ServerError((typeof chunk.error === 'object' && chunk.error.code) || 500, data);
      if (chunk.usage) {
        const { prompt_tokens, completion_tokens, cost } = chunk.usage;
        reply.usage = { inputTokens: prompt_tokens, outputTokens: completion_tokens, costUsd: cost };
      }
      const [choice] = chunk.choices ?? [];
      const { content, tool_calls } = choice?.delta ?? choice?.message ?? {};
      const piece = Array.isArray(content) ? content.map((part) => part.text ?? '').join('') : content;
      if (piece) {
        reply.text += count(piece);
        onText(piece);
      }
      tool_calls?.forEach(addToCall);
      if (choice?.finish_reason === 'error') throw new ServerError(500, data);
      if (choice?.finish_reason === 'content_filter') throw new ServerError(400, 'a content filter stopped the reply');
      ended ||= Boolean(choice?.finish_reason);
      reply.cutOff ||= choice?.finish_reason === 'length';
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
