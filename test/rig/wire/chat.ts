import { INPUT_TOKENS, OUTPUT_TOKENS, textOf } from './common.ts';

/** Chat Completions, which the local worker and Pi speak. A string as a call's `input` is sent as it is. */
export const chat = {
  agent: 'local',
  route: /\/chat\/completions$/,
  read(body) {
    const said = (who) => body.messages.filter(({ role }) => role === who).map(({ content }) => textOf(content));
    const tools = (body.tools ?? []).map((tool) => tool.function.name);
    const agent = body.model?.startsWith('pi-') ? 'pi' : 'local';
    return { agent, model: body.model, texts: said('user'), tools, results: said('tool') };
  },
  write(request, { text, calls, id }) {
    const delta = { role: 'assistant', content: text ?? null };
    if (calls.length > 0) {
      delta.tool_calls = calls.map(({ name, input }, index) => ({
        index,
        id: `call_${id}_${index}`,
        type: 'function',
        function: { name, arguments: typeof input === 'string' ? input : JSON.stringify(input) },
      }));
    }
    const finish_reason = calls.length > 0 ? 'tool_calls' : 'stop';
    const usage = { prompt_tokens: INPUT_TOKENS, completion_tokens: OUTPUT_TOKENS };
    const envelope = { id: `chatcmpl-${id}`, model: request.model, created: 0 };
    if (!request.body.stream) return { ...envelope, choices: [{ index: 0, message: delta, finish_reason }], usage };
    return [
      { ...envelope, choices: [{ index: 0, delta, finish_reason: null }] },
      { ...envelope, choices: [{ index: 0, delta: {}, finish_reason }] },
      { ...envelope, choices: [], usage },
      '[DONE]',
    ];
  },
  error: (code, message) => ({ error: { code, message } }),
};
