import { INPUT_TOKENS, OUTPUT_TOKENS, textOf } from './common.ts';

const ERROR_TYPES = { 401: 'authentication_error', 404: 'not_found_error', 429: 'rate_limit_error' };

function blockEvents(block, index) {
  const [empty, delta] =
    block.type === 'text'
      ? [{ text: '' }, { type: 'text_delta', text: block.text }]
      : [{ input: {} }, { type: 'input_json_delta', partial_json: JSON.stringify(block.input) }];
  return [
    { type: 'content_block_start', index, content_block: { ...block, ...empty } },
    { type: 'content_block_delta', index, delta },
    { type: 'content_block_stop', index },
  ];
}

/** The Messages API, which Claude Code speaks. */
export const anthropic = {
  agent: 'claude',
  route: /\/v1\/messages$/,
  read(body) {
    const contents = body.messages.filter(({ role }) => role === 'user').map(({ content }) => content);
    return {
      model: body.model,
      texts: contents.map(textOf).filter(Boolean),
      tools: (body.tools ?? []).map(({ name }) => name),
      results: contents.flat().flatMap((block) => (block.type === 'tool_result' ? [textOf(block.content)] : [])),
    };
  },
  write(request, { text, calls, id }) {
    const content = calls.map(({ name, input }, n) => ({ type: 'tool_use', id: `toolu_${id}_${n}`, name, input }));
    if (text !== undefined) content.unshift({ type: 'text', text });
    const usage = { input_tokens: INPUT_TOKENS, output_tokens: OUTPUT_TOKENS };
    const stop_reason = calls.length > 0 ? 'tool_use' : 'end_turn';
    const message = { id: `msg_${id}`, type: 'message', role: 'assistant', model: request.model, usage };
    if (!request.body.stream) return { ...message, content, stop_reason };
    return [
      { type: 'message_start', message: { ...message, content: [], stop_reason: null } },
      ...content.flatMap(blockEvents),
      { type: 'message_delta', delta: { stop_reason }, usage },
      { type: 'message_stop' },
    ];
  },
  error: (status, message) => ({ type: 'error', error: { type: ERROR_TYPES[status] ?? 'api_error', message } }),
};
