import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { makeGate, startCrew, steps } from '../rig/index.ts';
import { freePort } from '../rig/model-servers.ts';
import { call, chunk, events, httpError, inTurn, ollamaRoutes, serve, startWorker } from './helpers.ts';

const AT_ONCE = { 'retry-after': '0' };

test('the key, headers and settings go to the endpoint, with or without /v1', async () => {
  const crew = await startWorker({ env: { GPU_KEY: 'gpu-secret\n', TEAM: 'blue' } });
  const worker = { provider: 'gpu', model: 'm', maxTokens: 99, extraBody: { top_k: 5, stream_options: null } };
  for (const path of ['', '/', '/v1', '/v1/', '/v1/chat/completions']) {
    const gpu = { baseUrl: crew.model.url + path, apiKeyEnv: 'GPU_KEY', headers: { 'X-Team': 'team $TEAM' } };
    crew.configure({ providers: { gpu }, workers: { worker } });
    expect((await crew.ask()).status).toBe('done');
    const request = crew.model.requests.pop();
    expect(request).toMatchObject({
      path: '/v1/chat/completions',
      headers: { authorization: 'Bearer gpu-secret', 'x-team': 'team blue' },
      body: { model: 'm', temperature: 0.2, max_tokens: 99, top_k: 5, stream: true },
    });
    expect(request.body).not.toHaveProperty('stream_options');
  }
});

test('the CREWMESH_ variables alone set up an endpoint', async () => {
  const crew = await startCrew({ env: { CREWMESH_API_KEY: 'one-key', CREWMESH_MODEL: 'chosen' } });
  expect((await crew.call('ask_local', { prompt: 'ping' })).status).toBe('done');
  expect(crew.model.requests).toMatchObject([{ model: 'chosen', headers: { authorization: 'Bearer one-key' } }]);
});

test('each failure is named, and a key is never repeated', async () => {
  const crew = await startWorker({ env: { GPU_KEY: 'gpu-secret-1' }, provider: { apiKeyEnv: 'GPU_KEY' } });
  const elsewhere = await serve({});
  const cases = [
    [{ status: 401, message: 'Incorrect key: gpu-secret-1' }, /rejected.*Incorrect key: \[key\].*GPU_KEY/, 1],
    [{ status: 402 }, /out of quota/, 1],
    [httpError(429, { error: { code: 'insufficient_quota' } }), /out of quota/, 1],
    [{ status: 429, headers: { 'retry-after': '3600' } }, /rate-limited.*Retry-After: 3600/, 1],
    [{ status: 404, message: 'model "x" not found' }, /does not know that model/, 1],
    [{ status: 400, message: 'x is not a valid model ID' }, /does not know that model/, 1],
    [{ status: 404, message: 'Not Found' }, /base URL may be wrong/, 1],
    [httpError(307, {}, { location: elsewhere.url }), /redirects to/, 1],
    [{ raw: (response) => response.end('<html>Log in</html>') }, /no chat completion: <html>/, 1],
    [events(chunk({ content: 'Half' }, 'content_filter')), /content filter/, 1],
    [{ status: 500, message: 'out of memory', headers: AT_ONCE }, /overloaded or failing \(out of memory/, 4],
    [{ status: 503, message: 'Loading model', headers: AT_ONCE }, /overloaded or failing \(Loading/, 4],
  ];
  for (const [reply, words, tries] of cases) {
    crew.model.script = () => reply;
    expect(await crew.ask()).toMatchObject({ status: 'error', text: expect.stringMatching(words) });
    expect(crew.model.requests.splice(0), String(words)).toHaveLength(tries);
  }
  expect(elsewhere.requests).toEqual([]);
});

test('a server that is down, and a key variable that is not set, are named', async () => {
  const crew = await startWorker({ provider: { baseUrl: `http://127.0.0.1:${await freePort()}` } });
  expect((await crew.ask()).text).toMatch(/could not reach its model.*ECONNREFUSED/);

  const gpu = { baseUrl: crew.model.url, apiKeyEnv: 'UNSET_KEY' };
  crew.configure({ providers: { gpu }, workers: { coder: { provider: 'gpu' } } });
  expect((await crew.ask()).text).toContain('$UNSET_KEY');
});

test('a fault that passes is retried, and half a reply is never the answer', async () => {
  const crew = await startWorker();
  const faults = [
    { status: 503 },
    { raw: (response) => response.destroy() },
    events(chunk({ content: 'Half' })),
    events(chunk({ content: 'Half' }), { error: { message: 'slot failed' } }),
  ];
  for (const fault of faults) {
    crew.model.script = inTurn(fault, 'The whole answer.');
    const { status, text } = await crew.ask();
    expect([status, text.split('\n').at(-1)]).toEqual(['done', 'The whole answer.']);
  }
});

test('a retry waits for Retry-After', async () => {
  const asked = [];
  const script = () => (asked.push(Date.now()) === 1 ? { status: 429, headers: { 'retry-after': '1' } } : 'Now.');
  const crew = await startWorker({ script });
  expect((await crew.ask()).status).toBe('done');
  expect(asked[1] - asked[0]).toBeGreaterThan(990);
});

test('once work is under way, a long rate limit and a restart of the server are waited out, in sight of the lead', async () => {
  const listing = { tool_calls: [{ index: 0, id: 'c1', function: { name: 'list_files', arguments: '{}' } }] };
  const limited = httpError(429, [{ error: { message: 'Slow down', details: [{ retryDelay: '6s' }] } }]);
  const answer = events(chunk({ content: 'Went on.' }, 'stop'));
  const route = inTurn(events(chunk(listing, 'tool_calls')), limited, answer, httpError(402, {}), answer);
  const { server, port, url, requests } = await serve({ '/v1/chat/completions': route });
  const crew = await startWorker({ provider: { baseUrl: url }, worker: { model: 'm' } });
  const { id } = await crew.ask({ background: true });
  const status = async () => (await crew.call('check_job', { job_id: id })).text;
  await expect.poll(status).toContain('waiting out a rate limit');
  expect((await crew.call('wait_job', { job_id: id })).text).toMatch(/ done .*Went on\.$/s);
  expect(requests.filter(({ body }) => body.messages)).toHaveLength(3);
  expect((await crew.call('message_job', { job_id: id, message: 'More.' })).text).toContain('out of quota');

  server.closeAllConnections();
  server.close();
  await crew.call('message_job', { job_id: id, message: 'Go on.', background: true });
  await expect.poll(status).toContain('waiting out a lost connection');
  server.listen(port, '127.0.0.1');
  expect((await crew.call('wait_job', { job_id: id })).status).toBe('done');
});

test('a first byte that comes after every time limit of ours is no error', async () => {
  const crew = await startWorker({ script: () => sleep(5500, 'At last.') });
  expect((await crew.ask()).status).toBe('done');
  expect(crew.model.requests).toHaveLength(1);
});

test('a server that ignores `stream` is understood', async () => {
  const whole = { choices: [{ message: { content: 'In one piece.' }, finish_reason: 'stop' }] };
  const crew = await startWorker({
    script: () => ({ raw: (response) => response.end(JSON.stringify(whole, null, 2)) }),
  });
  expect((await crew.ask()).text).toContain('In one piece.');
});

test('a reply past CREWMESH_MAX_STDOUT is stopped, and says so', async () => {
  const script = () => call('write_file', { path: 'a', content: 'x'.repeat(3000) });
  const crew = await startWorker({ env: { CREWMESH_MAX_STDOUT: '2000' }, script });
  expect(await crew.ask()).toMatchObject({ status: 'error', text: expect.stringContaining('CREWMESH_MAX_STDOUT') });
});

test('cost is what the server reports, else from `pricing`; without figures there is none', async () => {
  const crew = await startWorker({ worker: { pricing: { input: 1000, output: 10_000 } } });
  crew.model.script = steps(call('list_files', {}), 'Done.');
  expect((await crew.ask()).text).toMatch(/1 step.*200 in, 40 out.*\$0\.60/);

  const answer = chunk({ content: 'Done.' }, 'stop');
  crew.model.script = () =>
    events(answer, { choices: [], usage: { prompt_tokens: 9, completion_tokens: 9, cost: 1.25 } });
  expect((await crew.ask()).text).toContain('$1.25');

  crew.model.script = () => events(answer);
  expect((await crew.ask()).text).not.toMatch(/\$| in, /);
});

test('a shared cache that is full lowers the number of requests at once', async () => {
  const allThree = makeGate();
  let [inFlight, mostAfterwards] = [0, 0];
  const crew = await startWorker({ provider: { maxConcurrency: 3 } });
  crew.model.script = async (request) => {
    const count = crew.model.requests.length;
    if (count === 3) allThree.open();
    if (count <= 3) return allThree.before({ status: 500, message: 'Context size has been exceeded.' })(request);
    mostAfterwards = Math.max(mostAfterwards, ++inFlight);
    await sleep(100);
    inFlight--;
    return 'Fits now.';
  };
  const replies = await Promise.all([crew.ask(), crew.ask(), crew.ask()]);
  expect(replies.map(({ status }) => status)).toEqual(['done', 'done', 'done']);
  expect(mostAfterwards).toBeLessThan(3);
});

test('a pool uses every server that is up, each within its own limit', async () => {
  const gate = makeGate();
  const routes = { '/v1/chat/completions': gate.before(events(chunk({ content: 'Done.' }, 'stop'))) };
  const [big, small] = await Promise.all([serve(routes), serve(routes)]);
  const crew = await startWorker();
  const providers = {
    off: { baseUrl: `http://127.0.0.1:${await freePort()}`, maxConcurrency: 9 },
    big: { baseUrl: big.url },
    small: { baseUrl: small.url, maxConcurrency: 1 },
  };
  crew.configure({ providers, workers: { pool: { provider: Object.keys(providers), model: 'm' } } });
  const chats = () => [big, small].map(({ requests }) => requests.filter(({ body }) => body.messages).length);

  const jobs = await Promise.all(Array.from({ length: 5 }, () => crew.ask({ background: true })));
  await expect.poll(chats).toEqual([2, 1]);
  expect((await crew.call('list_jobs')).text.match(/queued/g)).toHaveLength(2);
  gate.open();
  for (const { id } of jobs) expect((await crew.call('wait_job', { job_id: id })).status).toBe('done');
});

test('a remote endpoint is reached through the proxy, and this machine directly', async () => {
  const answer = events(chunk({ content: 'By proxy.' }, 'stop'));
  const proxy = await serve({ 'http://models.invalid/v1/chat/completions': answer });
  const tunnels = [];
  proxy.server.on('connect', ({ url }, socket) => {
    tunnels.push(url);
    socket.end('HTTP/1.1 407 Proxy Authentication Required\r\ncontent-length: 0\r\n\r\n');
  });
  const crew = await startWorker({ env: { HTTP_PROXY: proxy.url, HTTPS_PROXY: proxy.url } });
  expect((await crew.ask()).text).toContain('pong');
  expect(proxy.requests).toEqual([]);

  const askAt = (baseUrl) => {
    crew.configure({ providers: { far: { baseUrl } }, workers: { coder: { provider: 'far', model: 'm' } } });
    return crew.ask();
  };
  expect((await askAt('http://models.invalid')).text).toContain('By proxy.');
  expect((await askAt('https://models.invalid')).text).toContain('407');
  expect(tunnels).toContain('models.invalid:443');
});

test("on Ollama, a named model gets its Modelfile's context, and other models are not looked into", async () => {
  const ollama = await serve({
    ...ollamaRoutes(),
    '/v1/models': { data: ['no-tools', 'first', 'other', 'mine:latest'].map((id) => ({ id })) },
    '/api/show': ({ body }) => ({
      parameters: 'num_ctx 9000',
      capabilities: body.model === 'no-tools' ? [] : ['tools'],
    }),
    '/api/chat': { message: { content: 'Done.' }, done: true },
  });
  const crew = await startWorker({ provider: { baseUrl: ollama.url } });
  await crew.ask();
  await crew.ask({ model: 'mine' });
  const sentTo = (path) => ollama.requests.filter(({ url }) => url === path).map(({ body }) => body);
  expect(sentTo('/api/show').map(({ model }) => model)).toEqual(['no-tools', 'first', 'mine:latest']);
  expect(sentTo('/api/chat')).toMatchObject([{ model: 'first' }, { model: 'mine', options: { num_ctx: 9000 } }]);
});

test('Ollama gets its own API, with a context that it may not truncate', async () => {
  const listing = { message: { tool_calls: [{ function: { name: 'list_files', arguments: { path: '.' } } }] } };
  const end = { done: true, done_reason: 'stop', prompt_eval_count: 50, eval_count: 5 };
  const answer = [{ message: { thinking: 'musing' } }, { message: { content: 'One file.' } }, end];
  const ollama = await serve({ ...ollamaRoutes('qwen3:8b'), '/api/chat': inTurn([listing, end], answer) });
  const worker = { extraBody: { think: false, options: { top_k: 5 } } };
  const crew = await startWorker({ provider: { baseUrl: `${ollama.url}/v1` }, worker });

  expect((await crew.ask()).text).toMatch(/qwen3:8b.*100 in, 10 out.*\nOne file.$/s);
  expect(ollama.requests.at(-1).body).toMatchObject({
    truncate: false,
    think: false,
    options: { num_ctx: 32_768, num_predict: 8192, top_k: 5 },
    messages: [{}, {}, listing.message, { role: 'tool', tool_name: 'list_files', content: 'README.md' }],
  });
});
