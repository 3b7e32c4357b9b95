import { expect, test } from 'vitest';
import { makeGate } from '../rig/index.ts';
import { chunk, events, httpError, ollamaRoutes, serve, startWorker } from './helpers.ts';

const replies = ({ messages }) => messages.filter(({ role }) => role === 'assistant');
const callsOf = (body) => replies(body).flatMap(({ tool_calls = [] }) => tool_calls);
const follows = ({ messages }, first, second) =>
  messages.some(({ role }, at) => role === second && messages[at - 1]?.role === first);
const SIGNED = { google: { thought_signature: 'signed' } };
const BLOCK = { type: 'reasoning.text', index: 0 };

// Each server: the rules that it enforces, as [is broken, its words], and what it sends with its first call.
const SERVERS = {
  DeepSeek: {
    thoughts: [{ reasoning_content: 'I should ' }, { reasoning_content: 'look.' }],
    rules: (body) => [
      [
        replies(body).some((reply, at) =>
          at === 0 ? reply.reasoning_content !== 'I should look.' : !reply.reasoning_content,
        ),
        'The `reasoning_content` in the thinking mode must be passed back to the API.',
      ],
      [body.max_tokens > 4000, 'Invalid max_tokens value, the valid range of max_tokens is [1, 4000]'],
    ],
  },
  'Gemini 3': {
    onCall: { id: '', extra_content: SIGNED },
    rules: (body) => [
      [
        callsOf(body).some(
          ({ extra_content }, at) =>
            extra_content?.google.thought_signature !== (at === 0 ? 'signed' : 'skip_thought_signature_validator'),
        ),
        'Function call is missing a thought_signature in functionCall parts.',
      ],
      [
        body.messages.some(({ role, name }) => role === 'tool' && !name),
        'function_response.name: Name cannot be empty.',
      ],
    ],
  },
  'Claude on OpenRouter': {
    thoughts: [{ text: 'I should ' }, { text: 'look.' }, { signature: 'signed' }].map((piece) => ({
      reasoning_details: [{ ...BLOCK, ...piece }],
    })),
    rules: (body) => [
      [
        replies(body).length > 0 &&
          JSON.stringify(replies(body)[0].reasoning_details) !==
            JSON.stringify([{ ...BLOCK, text: 'I should look.', signature: 'signed' }]),
        'Invalid `signature` in `thinking` block',
      ],
      [replies(body).some(({ content }) => content === ''), 'messages: text content blocks must be non-empty'],
    ],
  },
  "OpenAI's reasoning models": {
    rules: (body) => [
      [
        body.max_tokens,
        "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.",
      ],
      [body.temperature, "Unsupported value: 'temperature' does not support 0.2 with this model."],
      [
        body.reasoning_effort !== 'none',
        "Function tools with reasoning_effort are not supported in /v1/chat/completions. To use function tools, use /v1/responses or set reasoning_effort to 'none'.",
      ],
      [
        !(body.max_completion_tokens <= 4096),
        'max_tokens is too large: 8192. This model supports at most 4096 completion tokens.',
      ],
      [body.stream, 'Your organization must be verified to stream this model.'],
      [body.stream_options, "The 'stream_options' parameter is only allowed when 'stream' is enabled."],
    ],
  },
  Mistral: {
    status: 422,
    rules: (body) => [
      [body.stream_options, "[{'type': 'extra_forbidden', 'loc': ('body', 'stream_options')}]"],
      [follows(body, 'tool', 'user'), "Unexpected role 'user' after role 'tool'"],
      [
        body.messages.some(
          ({ tool_call_id: id }) => id && !(/^[a-z\d]{9}$/i.test(id) && callsOf(body).some((call) => call.id === id)),
        ),
        'Tool call id was call_1 but must be a-z, A-Z, 0-9, with a length of 9.',
      ],
    ],
  },
  'a server that takes no thoughts back': {
    thoughts: [{ reasoning: 'I should look.' }],
    rules: (body) => [[replies(body).some(({ reasoning }) => reasoning), 'Bad request']],
  },
  'a server that gives no reasons': {
    rules: (body) => [
      [callsOf(body).some(({ id }) => id.includes('_')), 'Bad request'],
      [follows(body, 'tool', 'user'), 'Bad request'],
      [replies(body).some(({ content }) => content === ''), 'Bad request'],
    ],
  },
  'older llama.cpp and LM Studio': {
    status: 500,
    rules: (body) => [
      [body.stream, 'Cannot use tools with stream'],
      [body.messages[0].role === 'system', 'Only user and assistant roles are supported!'],
    ],
  },
  'Gemma on vLLM without a tool parser': {
    rules: (body) => [
      [body.tools, '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set'],
      [body.messages[0].role === 'system', 'System role not supported'],
      [
        body.messages.some(({ role }, at) => role !== (at % 2 ? 'assistant' : 'user')) ||
          !body.messages[0].content.includes('"name":"list_files"'),
        'Conversation roles must alternate user/assistant/user/assistant/...',
      ],
    ],
  },
};

test('each server gets the history and the fields that it wants, also when steered and followed up', async () => {
  const crew = await startWorker();
  const second = await crew.connect();
  for (const [model, { rules, thoughts = [], onCall, status = 400 }] of Object.entries(SERVERS)) {
    const gate = makeGate();
    const listing = { index: 0, id: 'call_1', function: { name: 'list_files', arguments: '{}' }, ...onCall };
    const moves = [
      gate.before(events(...thoughts.map((delta) => chunk(delta)), chunk({ tool_calls: [listing] }, 'tool_calls'))),
      () => '<tool_call>{"name": "read_file", "arguments": {"path": "README.md"}}</tool_call>',
      () => 'First answer.',
      () => 'Second answer.',
    ];
    crew.model.script = (request) => {
      const [, message] = rules(request.body).find(([isBroken]) => isBroken) ?? [];
      return message ? { status, message } : moves.shift()(request);
    };

    const { id } = await crew.ask({ model, background: true });
    await gate.reached;
    await crew.call('message_job', { job_id: id, message: 'Use tabs.', background: true });
    gate.open();
    expect((await crew.call('wait_job', { job_id: id })).text, model).toMatch(/ done .*First answer\.$/s);
    expect((await second.call('message_job', { job_id: id, message: 'And?' })).text, model).toMatch(
      / done .*Second answer\.$/s,
    );
    expect(JSON.stringify(crew.model.requests.at(-1).body), model).toMatch(
      /Do the task.*README\.md.*Use tabs.*# A project.*And\?/,
    );
  }
});

test('what a server wanted is remembered, and what the user asked for is never left out', async () => {
  const script = ({ body }) =>
    body.temperature ? { status: 400, message: 'invalid temperature: only 1 is allowed' } : 'Fine.';
  const crew = await startWorker({ script, worker: { extraBody: { provider: { data_collection: 'deny' } } } });
  await crew.ask();
  await crew.ask();
  expect(crew.model.requests.splice(0).map(({ body }) => body.temperature)).toEqual([0.2, undefined, undefined]);

  crew.model.script = () => httpError(400, { error: { message: 'provider.data_collection is not supported' } });
  expect((await crew.ask()).text).toContain('data_collection is not supported');
  expect(crew.model.requests).toHaveLength(1);
});

test('an image reaches the model, in a follow-up too, and a model that takes none does not answer without it', async () => {
  const bytes = Buffer.from('\x89PNG\r\n\x1a\npixels', 'latin1');
  const crew = await startWorker({ files: { 'shot.png': bytes } });
  const task = { files: ['shot.png'] };
  const { id } = await crew.ask(task);
  await (await crew.connect()).call('message_job', { job_id: id, message: 'And?' });
  const image = { type: 'image_url', image_url: { url: `data:image/png;base64,${bytes.toString('base64')}` } };
  expect(crew.model.requests.map(({ body }) => body.messages[1].content[1])).toEqual([image, image]);

  crew.model.script = () => ({ status: 500, message: 'image input is not supported - hint: you may need the mmproj' });
  expect((await crew.ask(task)).text).toContain('scripted takes no images');

  const ollama = await serve({
    ...ollamaRoutes(),
    '/v1/models': { data: [{ id: 'sees' }, { id: 'blind' }] },
    '/api/show': ({ body }) => ({ capabilities: ['tools', ...(body.model === 'sees' ? ['vision'] : [])] }),
    '/api/chat': ({ body }) => ({ message: { content: `I see ${body.messages[1].images}.` }, done: true }),
  });
  crew.configure({ providers: { gpu: { baseUrl: ollama.url } }, workers: { coder: { provider: 'gpu' } } });
  expect((await crew.ask({ ...task, model: 'sees' })).text).toContain(`I see ${bytes.toString('base64')}.`);
  expect((await crew.ask({ ...task, model: 'blind' })).text).toContain('blind takes no images');
});

test('on Ollama, thoughts go back, and a model that takes no tools gets them in its prompt', async () => {
  const content = '<tool_call>{"name": "list_files", "arguments": {}}</tool_call>';
  const ollama = await serve({
    ...ollamaRoutes('gemma3'),
    '/api/show': { capabilities: ['completion'] },
    '/api/chat': ({ body }) => ({
      message: body.messages.length > 2 ? { content: 'One file.' } : { thinking: 'Look.', content },
      done: true,
    }),
  });
  const crew = await startWorker({ provider: { baseUrl: ollama.url } });
  expect((await crew.ask()).text).toContain('One file.');
  const { tools, messages } = ollama.requests.at(-1).body;
  expect(tools).toBeUndefined();
  expect(messages).toEqual([
    { role: 'system', content: expect.stringContaining('"name":"list_files"') },
    { role: 'user', content: expect.stringContaining('Do the task.') },
    { role: 'assistant', thinking: 'Look.', content },
    { role: 'user', content: expect.stringContaining('<tool_response>\nREADME.md\n</tool_response>') },
  ]);
});
