import { INPUT_TOKENS, OUTPUT_TOKENS, textOf } from './common.ts';

const toolNames = (tool) => tool.tools?.map(({ name }) => `${tool.name}.${name}`) ?? [tool.name ?? tool.type];

/** The Responses API, which Codex speaks. A string as a call's `input` makes it a free-form tool call. */
export const responses = {
  agent: 'codex',
  route: /\/responses$/,
  read: ({ model, input, tools = [] }) => ({
    model,
    texts: input.filter(({ role }) => role === 'user').map(({ content }) => textOf(content)),
    tools: [...tools, ...input.flatMap((item) => item.tools ?? [])].flatMap(toolNames),
    results: input.filter(({ type }) => type?.endsWith('_call_output')).map(({ output }) => textOf(output)),
  }),
  write({ model }, { text, calls, id }) {
    const output = calls.map(({ name, namespace, input }, n) => {
      const call = { call_id: `call_${id}_${n}`, name, namespace };
      if (typeof input === 'string') return { ...call, type: 'custom_tool_call', input };
      return { ...call, type: 'function_call', arguments: JSON.stringify(input) };
    });
    if (text !== undefined) {
      // OpenAI's own models say what a message is for.
      const phase = model.startsWith('gpt-') ? (calls.length > 0 ? 'commentary' : 'final_answer') : undefined;
      const content = [{ type: 'output_text', text }];
      output.unshift({ type: 'message', id: `msg_${id}`, role: 'assistant', phase, content });
    }
    const usage = {
      input_tokens: INPUT_TOKENS,
      output_tokens: OUTPUT_TOKENS,
      total_tokens: INPUT_TOKENS + OUTPUT_TOKENS,
    };
    return [
      { type: 'response.created', response: { id: `resp_${id}` } },
      ...output.map((item, output_index) => ({ type: 'response.output_item.done', output_index, item })),
      { type: 'response.completed', response: { id: `resp_${id}`, usage } },
    ];
  },
  error: (status, message) => ({
    error: { message, type: status === 429 ? 'rate_limit_exceeded' : 'invalid_request_error' },
  }),
};
