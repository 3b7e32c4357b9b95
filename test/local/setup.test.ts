import { symlinkSync } from 'node:fs';
import { expect, test } from 'vitest';
import { testCommandOf } from '../../src/cli/test-command.ts';
import { startCrew, startWorld } from '../rig/index.ts';
import { freePort } from '../rig/model-servers.ts';
import { call, chunk, events, httpError, NO_ENDPOINT, ollamaRoutes, serve, startWorker } from './helpers.ts';

const onPorts = (...servers) => ({ ...NO_ENDPOINT, CREWMESH_PORTS: servers.map(({ port }) => port).join() });

const serveLlamaCpp = () =>
  serve({
    '/v1/models': { data: [{ id: 'Qwen3-8B.gguf', owned_by: 'llamacpp' }] },
    '/props': { total_slots: 3, default_generation_settings: { n_ctx: 8192 } },
    '/v1/chat/completions': events(chunk({ content: 'From llama.cpp.' }, 'stop')),
  });

test('setup detects each kind of server, names key variables, and writes what it found', async () => {
  const loaded = { key: 'gemma', loaded_instances: [{ config: { context_length: 4096, parallel: 4 } }] };
  const servers = await Promise.all([
    serve({ '/v1/models': { raw: (response) => response.end('<html>A web app</html>') } }),
    serveLlamaCpp(),
    serve(ollamaRoutes('qwen3:8b')),
    serve({
      '/v1/models': { data: ['idle', 'gemma'].map((id) => ({ id, owned_by: 'organization_owner' })) },
      '/api/v1/models': { models: [loaded] },
    }),
    serve({ '/v1/models': { data: [{ id: 'big', owned_by: 'vllm', max_model_len: 65_536 }] } }),
  ]);
  const crew = await startCrew({ env: { ...onPorts(...servers), CREWMESH_API_KEY: 'very-secret' } });

  const { text } = await crew.call('setup', { action: 'detect' });
  expect(text.split('\n')).toEqual([
    `llama.cpp at ${servers[1].url}: Qwen3-8B.gguf, 8192 tokens of context, 3 slots`,
    `Ollama at ${servers[2].url}: qwen3:8b, 32768 tokens of context (also nomic-embed-text:latest)`,
    `LM Studio at ${servers[3].url}: gemma, 4096 tokens of context, 4 slots (also idle)`,
    `vLLM at ${servers[4].url}: big, 65536 tokens of context`,
    'Key variables that are set: ANTHROPIC_API_KEY, CREWMESH_API_KEY, GEMINI_API_KEY.',
  ]);
  expect(crew.exists('crewmesh.config.json')).toBe(false);

  await crew.call('setup', { action: 'write' });
  expect(JSON.parse(crew.read('crewmesh.config.json'))).toMatchObject({
    providers: { llamacpp: { maxConcurrency: 3 }, ollama: { api: 'ollama' } },
    workers: {
      llamacpp: { extraBody: { chat_template_kwargs: { enable_thinking: false } } },
      ollama: { extraBody: { think: false } },
    },
    defaultWorker: 'llamacpp',
  });
  expect((await crew.call('ask_local', { prompt: 'Hello.' })).text).toContain('From llama.cpp.');
  expect(JSON.stringify(servers.map(({ requests }) => requests))).not.toContain('very-secret');
});

test('with no config the running server is used, and with none running the next step is given', async () => {
  const llama = await serveLlamaCpp();
  const crew = await startCrew({ env: onPorts(llama) });
  expect((await crew.call('ask_local', { prompt: 'Hello.' })).text).toContain('From llama.cpp.');
  expect(llama.requests.at(-1).body.chat_template_kwargs).toEqual({ enable_thinking: false });

  const alone = await crew.connect({ env: onPorts({ port: await freePort() }) });
  expect((await alone.call('ask_local', { prompt: 'Hello.' })).text).toMatch(/no model server.*crewmesh init --url/);
  expect((await alone.call('setup', { action: 'write' })).isError).toBe(true);
});

test('setup never overwrites unasked, and never lends trust to what came with the repo', async () => {
  const theirs = JSON.stringify({ providers: { theirs: { baseUrl: 'http://models.invalid' } } });
  const crew = await startCrew({ files: { 'crewmesh.config.json': theirs }, env: onPorts(await serveLlamaCpp()) });
  expect((await crew.call('setup', { action: 'write' })).text).toContain('exists already');
  expect((await crew.call('setup', { action: 'check' })).text).toContain('crewmesh trust');
  expect(crew.read('crewmesh.config.json')).toBe(theirs);

  await crew.call('setup', { action: 'write', overwrite: true });
  expect(Object.keys(JSON.parse(crew.read('crewmesh.config.json')).providers)).toEqual(['llamacpp']);
});

test('init does not write through a symlink that came with the repo', async () => {
  const world = await startWorld();
  world.write('../elsewhere/config.json', '{}');
  symlinkSync(world.path('../elsewhere'), world.path('.crewmesh'));
  expect((await world.cli(['init', '--url', world.model.url, '--overwrite'])).stderr).toContain('symlink');
  expect(world.read('../elsewhere/config.json')).toBe('{}');
});

test("init --user adds to the user's file and keeps the rest", async () => {
  const world = await startWorld({ env: NO_ENDPOINT, config: '{\n  // Mine.\n  "maxDepth": 1\n}\n' });
  const init = ['init', '--user', '--url', world.model.url];
  expect((await world.cli(init)).code).toBe(0);
  expect(world.read('~/.config/crewmesh/config.json')).toMatch(/\/\/ Mine.*"maxDepth": 1.*"model": "scripted"/s);
  expect((await world.cli(['run', 'ping'])).stdout).toContain('pong');
  expect(await world.cli(init)).toMatchObject({ code: 2, stderr: expect.stringContaining('--overwrite') });
});

test("init offers the project's test command as the default verify, also with no model server", async () => {
  const files = { 'package.json': '{"scripts": {"test": "node --test"}}' };
  const world = await startWorld({ files, env: onPorts({ port: await freePort() }) });
  const saved = () => JSON.parse(world.read('crewmesh.config.json'));
  expect((await world.cli(['init', '--no-verify'])).stderr).toContain('no model server');
  expect(world.exists('crewmesh.config.json')).toBe(false);

  expect(await world.cli(['init'])).toMatchObject({ code: 0, stdout: expect.stringContaining('`npm test`') });
  expect(saved()).toEqual({ version: 1, verify: 'npm test' });
  await world.cli(['init', '--verify', 'make "check"']);
  await world.cli(['init', '--url', world.model.url]);
  expect(saved()).toMatchObject({ verify: 'make "check"', defaultWorker: 'server' });
  await world.cli(['init', '--user', '--url', world.model.url]);
  expect(world.read('~/.config/crewmesh/config.json')).not.toContain('verify');

  const script = '{"scripts": {"test": "vitest"}}';
  const projects = [
    [{ 'package.json': script, 'pnpm-lock.yaml': '' }, 'pnpm test'],
    [{ 'package.json': `\uFEFF${script}`, 'bun.lock': '' }, 'bun run test'],
    [
      { 'package.json': '{"scripts": {"test": "echo \\"Error: no test specified\\" && exit 1"}}', 'go.mod': '' },
      'go test ./...',
    ],
    [{ 'pyproject.toml': '[tool.pytest.ini_options]', 'uv.lock': '' }, 'uv run python -m pytest'],
    [{ 'pytest.ini': '', '.venv/bin/python': '' }, '.venv/bin/python -m pytest'],
    [{ 'build.gradle.kts': '', gradlew: '' }, './gradlew test'],
    [{ 'package.json': '{', Makefile: 'test := 1' }, undefined],
  ];
  for (const [at, [contents, command]] of projects.entries()) {
    for (const [name, content] of Object.entries(contents)) world.write(`../other-${at}/${name}`, content);
    expect(testCommandOf(world.path(`../other-${at}`))).toBe(command);
  }
});

test('init --url asks for what it cannot choose, and writes no key', async () => {
  const models = { data: [{ id: 'dear' }, { id: 'cheap' }] };
  const { url } = await serve({ '/v1/models': ({ headers }) => (headers.authorization ? models : httpError(401, {})) });
  const world = await startWorld({ env: { CLOUD_KEY: 'cloud-secret' } });
  const init = (...flags) => world.cli(['init', '--url', ...flags]);

  expect((await init(url)).stderr).toContain('--key-env');
  expect((await init(url.replace('//', '//me:cloud-secret@'))).stderr).toMatch(
    /^(?!.*cloud-secret).*no user, password/,
  );
  expect((await init(url, '--key-env', 'CLOUD_KEY')).stderr).toContain('--model');
  await init(url, '--key-env', 'CLOUD_KEY', '--model', 'cheap');
  expect(world.read('crewmesh.config.json')).toMatch(/"apiKeyEnv": "CLOUD_KEY".*"model": "cheap"/s);
});

test('check has the model make a real tool call, and runs nothing', async () => {
  const crew = await startWorker({ script: () => call('write_file', { path: 'hello.txt', content: 'hello' }) });
  expect(await crew.call('setup', { action: 'check' })).toMatchObject({ text: expect.stringMatching(/^coder: ready/) });
  expect(crew.exists('hello.txt')).toBe(false);

  crew.model.script = () => 'I cannot use tools.';
  const failed = { isError: true, text: expect.stringContaining('no valid tool call') };
  expect(await crew.call('setup', { action: 'check' })).toMatchObject(failed);
});

test('list_workers says what is wrong with a profile, at no cost', async () => {
  const ollama = await serve(ollamaRoutes('qwen3:8b'));
  const crew = await startWorker({ provider: { baseUrl: ollama.url }, worker: { model: 'qwen9' } });
  expect((await crew.call('list_workers')).text).toMatch(/coder.*does not know that model.*qwen3:8b/);
  expect(ollama.requests.map(({ url }) => url)).not.toContain('/api/chat');
});

test("Ollama's cloud models are used only by name", async () => {
  const listing = (...ids) => serve({ ...ollamaRoutes(), '/v1/models': { data: ids.map((id) => ({ id })) } });
  const [mixed, cloudOnly] = [await listing('gpt-oss:120b-cloud', 'qwen3:8b'), await listing('glm-4.6:cloud')];
  const crew = await startCrew({ env: onPorts(cloudOnly) });
  expect((await crew.call('ask_local', { prompt: 'Hello.' })).text).toContain('only cloud models');
  expect(cloudOnly.requests.map(({ url }) => url)).not.toContain('/api/chat');

  await crew.cli(['init'], { env: onPorts(mixed) });
  expect(JSON.parse(crew.read('crewmesh.config.json')).workers.ollama.model).toBe('qwen3:8b');
  await crew.cli(['init', '--overwrite', '--model', 'glm-4.6:cloud']);
  expect(JSON.parse(crew.read('crewmesh.config.json')).workers.ollama.model).toBe('glm-4.6:cloud');
});
