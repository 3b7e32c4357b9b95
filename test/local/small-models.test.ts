import { expect, test } from 'vitest';
import { reportsResult, runs, steps, writes } from '../rig/index.ts';
import { call, chunk, events, httpError, inTurn, play, startWorker } from './helpers.ts';

const PATH = '{"path": "README.md"}';
const READ = '{"name": "read_file", "arguments": {"path": "README.md"}}';

test('a tool call written as text is run, in each form that models use', async () => {
  const crew = await startWorker();
  const forms = [
    READ,
    `I will read it.\n\`\`\`json\n${READ}\n\`\`\``,
    `<tool_call>\n${READ}\n</tool_call>`,
    `<tools>${READ}</tools>`,
    `[TOOL_CALLS][${READ}]`,
    '{"name": "read_file", "parameters": {"path": "README.md"}}',
    '<tool_call>\n<function=read_file>\n<parameter=path>\nREADME.md\n</parameter>\n</function>\n</tool_call>',
    '<minimax:tool_call>\n<invoke name="read_file">\n<parameter name="path">README.md</parameter>\n</invoke>\n</minimax:tool_call>',
    '<｜DSML｜tool_calls>\n<｜DSML｜invoke name="read_file">\n<｜DSML｜parameter name="path" string="true">README.md</｜DSML｜parameter>\n</｜DSML｜invoke>\n</｜DSML｜tool_calls>',
    '<tool_call>read_file\n<arg_key>path</arg_key>\n<arg_value>README.md</arg_value>\n</tool_call>',
    `[TOOL_CALLS]read_file[ARGS]${PATH}`,
    `<|tool_calls_section_begin|><|tool_call_begin|>functions.read_file:0<|tool_call_argument_begin|>${PATH}<|tool_call_end|>`,
    `<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>read_file\n\`\`\`json\n${PATH}\n\`\`\`<｜tool▁call▁end｜>`,
    `<｜tool▁call▁begin｜>read_file<｜tool▁sep｜>${PATH}<｜tool▁call▁end｜>`,
    `<|channel|>commentary to=functions.read_file <|constrain|>json<|message|>${PATH}<|call|>`,
    '{"name": "read_file", "arguments": {"path": "README.md", "offset": None, "limit": Infinity}}',
    `<|python_tag|>${READ}`,
    `<|START_ACTION|>[{"tool_name": "read_file", "parameters": ${PATH}}]<|END_ACTION|>`,
    `<tool_call>${READ}</tool_call>\n<tool_response>Made up.</tool_response>\n<tool_call>${READ}</tool_call>`,
    call('functions.read_file<|channel|>commentary', PATH),
  ];
  for (const form of forms) {
    expect((await play(crew, [form])).results, form).toEqual(['# A project\n']);
  }
});

test('a call that cannot be read, here or by the server, is asked for again and is never done', async () => {
  const crew = await startWorker();
  const forms = [
    'Let me look. <|tool_call>call:read_file{path:<|"|>README.md<|"|>}<tool_call|>',
    '<start_function_call>call:read_file{path:<escape>README.md<escape>}<end_function_call>',
    '[read_file(path="README.md")]',
    'I will read it.\n```tool_code\nprint(default_api.read_file(path="README.md"))\n```',
    'I will read it.\n```xml\n<read_file>\n<path>README.md</path>\n</read_file>\n```',
    `Thought: I need the file.\nAction: read_file\nAction Input: ${PATH}`,
    '{"tool": "read_file", "path": "README.md"}',
    'First this. <acme:tool_use tool="read_file" path="README.md"/>',
    '<tool_response>\nWrote a.js.',
    'Now: <｜DSML｜function_calls',
    events(chunk({ content: 'I will read it.' }, 'tool_calls')),
    httpError(400, { error: { code: 'tool_use_failed', failed_generation: 'read it' } }),
    httpError(500, { error: 'error parsing tool call: raw=…' }),
  ];
  for (const form of forms) {
    crew.model.script = inTurn(form, 'The answer.');
    expect((await crew.ask()).text, form).toMatch(/\nThe answer\.$/);
    expect(crew.model.requests.at(-1).prompt).toContain('could not be read');
  }
  crew.model.script = () => forms[0];
  expect(await crew.ask()).toMatchObject({ status: 'error', text: expect.stringContaining('could not be read') });
});

test('an answer that only shows a call is an answer', async () => {
  const crew = await startWorker();
  const answers = [
    `A call looks like this:\n\`\`\`json\n${READ}\n\`\`\`\nThat is all.`,
    `Qwen writes:\n\`\`\`\n<tool_call>\n${READ}\n</tool_call>\n\`\`\`\nSee?`,
    '{"name": "left-pad", "arguments": {"width": 2}}',
    'Put a <search> element round the form, and call run(task) later. MiniMax writes `<minimax:tool_call>`.',
    'Use this:\n```js\nconst found = search(items);\nrun(found);\n```',
    'One finding.\n```json\n{"findings": [{"quote": "<tool_call>", "proof": "run"}]}\n```',
    'It strips `<think>` and `</think>` tags.',
  ];
  for (const answer of answers) {
    crew.model.script = () => answer;
    expect((await crew.ask()).text).toContain(answer);
  }
  expect(crew.model.requests).toHaveLength(answers.length);
});

test('broken arguments, wrong fields and unknown tools are explained to the model', async () => {
  const crew = await startWorker();
  const moves = [
    call('write_file', '{"path": "a.txt", "content": "unfinished'),
    '<tool_call>{"name": "write_file", "arguments": {"path": "a.txt", "content": "a"b"}}</tool_call>',
    call('read_file', { file_path: 'README.md' }),
    call('edit_file', { path: 'a.txt', content: 'a' }),
    call('bash', { command: 'ls' }),
    call('read_file', JSON.stringify(JSON.stringify({ path: 'README.md', offset: null }))),
  ];
  const { reply, results } = await play(crew, moves, { writable: true });
  expect(results).toEqual([
    expect.stringContaining('not a valid JSON object'),
    expect.stringContaining('not a valid JSON object'),
    expect.stringContaining('read_file takes: path, offset, limit'),
    expect.stringContaining('Call write_file with them'),
    expect.stringMatching(/no tool "bash".*read_file/),
    '# A project\n',
  ]);
  expect(reply.status).toBe('unchanged');
  expect(crew.exists('a.txt')).toBe(false);
});

test('a call that the token limit cuts off is not run and does not poison the history', async () => {
  const crew = await startWorker();
  const half = { index: 0, id: 'c1', function: { name: 'write_file', arguments: '{"path":"a.txt","content":"hal' } };
  const { results } = await play(crew, [events(chunk({ tool_calls: [half] }, 'length'))], { writable: true });
  expect(results[0]).toContain('smaller parts');
  expect(crew.model.requests[1].body.messages[2].tool_calls[0].function.arguments).toBe('{}');
  expect(crew.exists('a.txt')).toBe(false);
});

test('an answer that the token limit cuts off is continued, and never passed off as whole', async () => {
  const cut = events(chunk({ content: 'The first ha' }, 'length'));
  const crew = await startWorker({ script: inTurn(cut, 'lf and the second.') });
  expect((await crew.ask()).text).toContain('The first half and the second.');

  crew.model.script = () => cut;
  expect(await crew.ask()).toMatchObject({ status: 'error', text: expect.stringContaining('maxTokens') });
});

test('an empty reply is asked again, and is never done', async () => {
  const crew = await startWorker({
    script: inTurn('<tool_call>read it', '<think>Only a thought.</think>', 'Here it is.'),
  });
  expect(await crew.ask()).toMatchObject({ status: 'done', text: expect.stringContaining('Here it is.') });

  crew.model.script = () => ' \n';
  expect(await crew.ask()).toMatchObject({ status: 'error', text: expect.stringContaining('empty reply') });
});

test('thoughts stay out of the answer and the history, and a call inside one is not run', async () => {
  const crew = await startWorker();
  const replies = [
    `<think>musing <tool_call>${READ}</tool_call></think>\nThe answer.`,
    'musing\n</think>\n\nThe answer.',
    events(chunk({ reasoning_content: 'musing' }), chunk({ content: 'The answer.' }, 'stop')),
  ];
  for (const reply of replies) {
    crew.model.script = () => reply;
    const { text } = await crew.ask();
    expect(text).toContain('The answer.');
    expect(text).not.toContain('musing');
  }
  expect(crew.model.requests).toHaveLength(3);

  await play(crew, [{ text: '<think>musing</think>', ...call('list_files', {}) }]);
  expect(JSON.stringify(crew.model.requests.at(-1).body)).not.toContain('musing');
});

test('a worker that only runs commands is nudged halfway, and loses the shell until it edits', async () => {
  const crew = await startWorker({ worker: { maxIdleCommands: 4 } });
  const commands = [1, 2, 3, 4, 5].map((number) => runs(`echo ${number}`));
  const { results } = await play(crew, [...commands, writes('a.txt', 'a'), runs('echo 6')], { writable: true });
  expect(results.map((result) => /lose the shell|shell is gone|^Refused/.exec(result)?.[0])).toEqual([
    undefined,
    'lose the shell',
    undefined,
    'shell is gone',
    'Refused',
    undefined,
    undefined,
  ]);
  expect(crew.model.requests.map(({ tools }) => Number(tools.includes('run')))).toEqual([1, 1, 1, 1, 0, 0, 1, 1]);
});

test('the third identical command gets a nudge', async () => {
  const crew = await startWorker();
  const { results } = await play(crew, Array(3).fill(runs('ls')));
  expect(results.map((result) => result.includes('same call 3 times'))).toEqual([false, false, true]);
});

test('a write that changes nothing is no progress', async () => {
  const crew = await startWorker();
  const { results } = await play(crew, Array(4).fill(writes('a.txt', 'a')), { writable: true });
  expect(results[1]).toContain('leave the file as it is');
  expect(results[3]).toContain('same call 3 times');
});

test('a worker that never finishes ends as max_steps, and can go on', async () => {
  const crew = await startWorker({ worker: { maxSteps: 3 }, script: () => call('list_files', {}) });
  const reply = await crew.ask();
  expect(reply).toMatchObject({ status: 'max_steps', isError: true });
  expect(crew.model.requests).toHaveLength(3);

  crew.model.script = steps(reportsResult);
  expect((await crew.call('message_job', { job_id: reply.id, message: 'Go on.' })).text).toContain('RESULT README.md');
});
