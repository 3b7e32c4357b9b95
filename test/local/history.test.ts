import { appendFileSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { byPrompt, calls, killProcess, makeGate, reportsResult, runs, steps } from '../rig/index.ts';
import { call, chunk, events, httpError, inTurn, startWorker } from './helpers.ts';

const PAGE = { 'page.txt': 'A line of the page.\n'.repeat(150) };
const sizeOf = ({ body }) => JSON.stringify([body.tools, body.messages]).length;

/** Reads the page `times` times, and reports a token for every four characters, as a real server would. */
function readsPages(times) {
  let done = 0;
  return (request) => {
    const input = JSON.stringify({ path: 'page.txt', offset: ++done });
    const read = { tool_calls: [{ index: 0, id: `c${done}`, function: { name: 'read_file', arguments: input } }] };
    const usage = { prompt_tokens: Math.ceil(sizeOf(request) / 4), completion_tokens: 1 };
    return events(chunk(done > times ? { content: 'Read.' } : read, 'stop'), { usage });
  };
}

function historyFile(crew) {
  const state = crew.path('~/.local/state/crewmesh');
  return join(
    state,
    readdirSync(state, { recursive: true }).find((path) => path.includes('history-')),
  );
}

test('history is only appended to, until at 70% of the context old output goes in one step', async () => {
  const worker = { contextTokens: 8000, maxSteps: 200 };
  const crew = await startWorker({ files: PAGE, worker, script: readsPages(120) });
  expect((await crew.ask({ prompt: 'Keep this task.' })).status).toBe('done');

  const { requests } = crew.model;
  const texts = requests.map(({ body }) => JSON.stringify(body.messages).slice(0, -1));
  const trims = requests.flatMap((_, at) => (at > 0 && !texts[at].startsWith(texts[at - 1]) ? at : []));
  expect(sizeOf(requests[trims[0] - 1]) / 4).toBeGreaterThan(8000 * 0.55);
  expect(Math.min(...trims.slice(1).map((at, index) => at - trims[index]))).toBeGreaterThan(2);
  for (const request of requests.slice(1)) {
    expect(request.texts).toEqual(['Keep this task.']);
    expect(request.results.at(-1)).toContain('A line of the page.');
    expect(request.results).toHaveLength(request.body.messages.filter(({ tool_calls }) => tool_calls).length);
    expect(sizeOf(request) / 4).toBeLessThan(8000 * 0.75);
    expect(sizeOf(request) / 4 + request.body.max_tokens).toBeLessThan(8000);
  }
});

test('a server that refuses a long prompt gets a trimmed one; a task too long by itself is named', async () => {
  const overflow = httpError(400, { error: { type: 'exceed_context_size_error', message: 'too long', n_ctx: 3000 } });
  const reading = readsPages(8);
  const script = (request) => (sizeOf(request) > 12_000 ? overflow : reading(request));
  const crew = await startWorker({ files: PAGE, script });
  expect((await crew.ask()).status).toBe('done');
  expect(crew.model.requests.filter((request) => sizeOf(request) > 12_000)).toHaveLength(1);

  const { status, text } = await crew.ask({ prompt: 'word '.repeat(3000) });
  expect([status, text]).toEqual(['error', expect.stringContaining('cannot take a prompt this large')]);
});

test('where a server counts the longest reply against the context, less is asked for', async () => {
  const refusal = { status: 400, message: "This model's maximum context length is 8000 tokens." };
  const crew = await startWorker({ script: ({ body }) => (6000 + body.max_tokens > 8000 ? refusal : 'It fits.') });
  expect((await crew.ask({ prompt: '가'.repeat(5500) })).status).toBe('done');
});

test('another process goes on with the conversation after a kill in the middle of a step', async () => {
  const crew = await startWorker({ script: steps(call('list_files', {}), runs('touch started; sleep 600')) });
  const { id } = await crew.ask({ prompt: 'First words.', worktree: false, writable: true, background: true });
  await expect.poll(() => crew.exists('started')).toBe(true);
  for (const { pid, command } of crew.processes()) if (command.includes('crewmesh.cjs')) killProcess(pid);
  appendFileSync(historyFile(crew), '\n{"add":{"role":"to');

  crew.model.script = () => 'Went on.';
  const other = await crew.connect();
  expect((await other.call('wait_job', { job_id: id })).status).toBe('interrupted');
  expect((await other.call('message_job', { job_id: id, message: 'Go on.' })).status).toBe('done');
  const { texts, results } = crew.model.requests.at(-1);
  expect(texts).toEqual([expect.stringMatching(/^First words\./), expect.stringContaining('Go on.')]);
  expect(results).toEqual(['README.md', expect.stringContaining('Interrupted')]);

  await (await crew.connect()).call('message_job', { job_id: id, message: 'Once more.' });
  expect(crew.model.requests.at(-1).results).toEqual(results);
});

test('a follow-up that the server turned away reaches the model once with the next', async () => {
  const crew = await startWorker({ script: inTurn('One.', { status: 402 }, 'Two.') });
  const { id } = await crew.ask();
  expect((await crew.call('message_job', { job_id: id, message: 'Use tabs.' })).status).toBe('error');
  await crew.call('message_job', { job_id: id, message: 'Try again.' });
  expect(
    crew.model.requests
      .at(-1)
      .texts.join()
      .match(/Use tabs|Try again/g),
  ).toEqual(['Use tabs', 'Try again']);
});

test('a conversation whose history is gone is not started afresh', async () => {
  const crew = await startWorker();
  const { id } = await crew.ask();
  rmSync(historyFile(crew));
  const { text } = await (await crew.connect()).call('message_job', { job_id: id, message: 'And?' });
  expect(text).toContain('lost this conversation');
  expect(crew.model.requests).toHaveLength(1);
});

test.for([
  ['a tool call', call('list_files', {}), ['assistant', 'tool', 'user']],
  ['what would be its answer', 'Too early.', ['assistant', 'user']],
])('a message that arrives during %s reaches the model once, in the same turn', async ([, reply, roles]) => {
  const gate = makeGate();
  const next = inTurn(gate.before(reply), () => 'Steered.');
  const crew = await startWorker({ script: (request) => next()(request) });
  const { id } = await crew.ask({ background: true });
  await gate.reached;
  await crew.call('message_job', { job_id: id, message: 'Use tabs.', background: true });
  gate.open();

  expect((await crew.call('wait_job', { job_id: id })).text).toMatch(/ done .*Steered.$/s);
  expect(crew.model.requests).toHaveLength(2);
  expect(crew.model.requests[1].body.messages.slice(2).map(({ role }) => role)).toEqual(roles);
  expect(crew.model.requests[1].prompt).toContain('Use tabs.');
});

test('with crew_tools the worker can ask the lead a question', async () => {
  const asks = calls('message_job', { job_id: 'lead', message: 'Tabs or spaces?' });
  const crew = await startWorker({ script: byPrompt({ 'Do the task': steps(asks, reportsResult) }) });
  const { id, status, text } = await crew.ask({ crew_tools: true });
  expect([status, text]).toEqual(['needs_input', expect.stringContaining('Tabs or spaces?')]);
  expect((await crew.call('message_job', { job_id: id, message: 'Tabs.' })).text).toMatch(/RESULT.*Tabs\./s);
});
