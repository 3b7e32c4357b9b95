import * as z from 'zod';
import { jsonOrUndefined } from '../../../system/lines.ts';
import { OLLAMA_CONTEXT_TOKENS } from './probe.ts';
import { collectThoughts } from './thoughts.ts';
import {
  argumentsText,
  type Message,
  type Reply,
  readWithinLimit,
  ServerError,
  stoppedEarly,
  type Wire,
} from './wire.ts';

const call = z.object({ function: z.object({ name: z.string(), arguments: z.unknown().optional() }) });
const lineSchema = z.object({
  message: z
    .object({ content: z.string().nullish(), thinking: z.string().nullish(), tool_calls: z.array(call).nullish() })
    .optional(),
  done: z.boolean().optional(),
  done_reason: z.string().optional(),
  prompt_eval_count: z.number().optional(),
  eval_count: z.number().optional(),
  error: z.string().optional(),
});

/** Ollama wants arguments as objects, and a result under its tool's name. */
function translate(message: Message, earlier: Message[]): object {
  if (message.role === 'tool') {
    const calls = earlier.findLast((each) => each.role === 'assistant')?.tool_calls;
    return { ...message, tool_name: calls?.find(({ id }) => id === message.tool_call_id)?.function.name };
  }
  if (message.role === 'user') return { ...message, images: message.images?.map(({ base64 }) => base64) };
  if (message.role === 'system') return message;
  const tool_calls = message.tool_calls?.map(({ id, function: { name, arguments: written } }) => {
    return { id, function: { name, arguments: JSON.parse(written) } };
  });
  return { role: message.role, content: message.content, thinking: message.extra?.thinking, tool_calls };
}

/** Ollama's own API. Its /v1 cannot set the context size, and drops the task in silence when a prompt is longer. */
export const ollamaWire: Wire = {
  url: ({ root }) => `${root}/api/chat`,

  settings: ({ model, worker, tools, maxTokens, contextTokens }) => ({
    model,
    ...worker.extraBody,
    options: {
      temperature: worker.temperature,
      num_predict: maxTokens,
      num_ctx: contextTokens ?? OLLAMA_CONTEXT_TOKENS,
      ...(worker.extraBody?.options as object | undefined),
    },
    stream: true,
    truncate: false,
    shift: false,
    tools,
  }),

  translate,

  async read(stream, onText) {
    const { lines, count } = readWithinLimit(stream);
    const reply: Reply = { text: '', calls: [], cutOff: false, usage: {} };
    let ended = false;
    for await (const line of lines) {
      if (!line.trim()) continue;
      const chunk = lineSchema.safeParse(jsonOrUndefined(line)).data;
      if (!chunk) throw stoppedEarly();
      if (chunk.error) throw new ServerError(500, line);
      if (chunk.message?.content) {
        reply.text += count(chunk.message.content);
        onText(chunk.message.content);
      }
      collectThoughts(reply, chunk.message ?? {}, count);
      for (const { function: called } of chunk.message?.tool_calls ?? []) {
        reply.calls.push({ name: called.name, arguments: count(argumentsText(called.arguments)) });
      }
      if (!chunk.done) continue;
      ended = true;
      reply.cutOff = chunk.done_reason === 'length';
      reply.usage = { inputTokens: chunk.prompt_eval_count, outputTokens: chunk.eval_count };
    }
    if (!ended) throw stoppedEarly();
    return reply;
  },
};
