import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { loadConfig } from '../src/config/load.ts';
import { configSchema } from '../src/config/schema.ts';
import { withinBudgetOf } from '../src/config/untrusted.ts';
import { readText } from '../src/system/files.ts';
import { NO_ENDPOINT, startWorker } from './local/helpers.ts';
import { REPO, startCrew, startWorld } from './rig/index.ts';

const USER_FILE = '~/.config/crewmesh/config.json';
const GPU = '"providers": {"gpu": {"baseUrl": "http://127.0.0.1:9"}}';

/** Gives a function that loads a text as the user's config, in this process. */
async function startLoader() {
  const world = await startWorld({ git: false });
  vi.stubEnv('HOME', world.home);
  vi.stubEnv('CREWMESH_CONFIG', undefined);
  onTestFinished(() => vi.unstubAllEnvs());
  return (text) => {
    world.write(USER_FILE, text);
    return loadConfig();
  };
}

const configOn = (url, model) => ({
  providers: { gpu: { baseUrl: url } },
  workers: { coder: { provider: 'gpu', model } },
});

test('config.schema.json and docs/config.md are what the schema gives', () => {
  const tsx = join(REPO, 'node_modules/.bin/tsx');
  expect(() => execFileSync(tsx, ['scripts/generate-config-docs.ts', '--check'], { cwd: REPO })).not.toThrow();
});

test('every example loads', async () => {
  const load = await startLoader();
  const examples = readdirSync(join(REPO, 'examples')).filter((name) => name.endsWith('.json'));
  expect(examples.length).toBeGreaterThanOrEqual(8);
  for (const name of examples) {
    const { workers, agents } = load(readFileSync(join(REPO, 'examples', name)));
    expect({ ...workers, ...agents }, name).not.toEqual({});
  }
});

test('a byte order mark, CRLF, comments and trailing commas change nothing', async () => {
  const load = await startLoader();
  const clean = load(`{${GPU}, "workers": {"a": {"provider": "gpu"}}}`);
  expect(clean.workers.a).toMatchObject({ temperature: 0.2, maxSteps: 40, maxTokens: 8192, maxIdleCommands: 12 });
  expect(load(`\uFEFF// Mine\r\n{${GPU},\r\n/* one */ "workers": {"a": {"provider": "gpu",},},\r\n}`)).toEqual(clean);
});

test('a config in another encoding is refused by name, but a log that a crash cut short opens', async () => {
  const load = await startLoader();
  const world = await startWorld();
  const text = '{ "copyIgnored": ["données/**"] }';
  expect(load(`\uFEFF${text}`).copyIgnored).toEqual(['données/**']);
  for (const saved of [
    Buffer.from(text, 'latin1'),
    Buffer.from(`\uFEFF${text}`, 'utf16le'),
    Buffer.from('{}', 'utf16le'),
  ]) {
    expect(() => load(saved)).toThrow(/config.json is not UTF-8 text.*Windows-1252 or UTF-16. Save it as UTF-8/);
  }
  load('{}');
  world.write('crewmesh.config.json', Buffer.from(text, 'latin1'));
  expect(loadConfig(world.project).untrustedFile).toBe(world.path('crewmesh.config.json'));
  expect((await world.cli(['trust', '--yes'])).stderr).toContain('crewmesh.config.json is not UTF-8');

  world.write('log.jsonl', Buffer.from('first\né').subarray(0, -1));
  expect(readText(world.path('log.jsonl'))).toBe('first\n\uFFFD');
});

test("an untrusted file can only lower the user's budget, and names what did not apply", () => {
  const own = configSchema.parse({ budget: { usd: 5 }, agentConcurrency: { codex: 2 } });
  const lower = { budget: { tokens: 9, usd: 1 } };
  const within = (written) => withinBudgetOf(`// A comment\n${JSON.stringify(written)}`, own);
  expect(within(lower)).toEqual({ ...own, ...lower, passedOver: [] });
  for (const written of [
    { maxDepth: 1, maxJobsPerTree: 2, idleProcesses: 0, agentConcurrency: { claude: 1 } },
    { budget: { usd: 6 }, maxDepth: 9, agentConcurrency: { codex: 3, claude: 9 }, copyIgnored: ['.env'] },
    { budget: '5', budjet: { usd: 1 }, maxDepth: 0, verifyTimeoutMs: 1 },
  ]) {
    expect(within(written)).toEqual({ ...own, passedOver: Object.keys(written) });
  }
  for (const text of ['', 'null', '['.repeat(100_000)])
    expect(withinBudgetOf(text, own)).toEqual({ ...own, passedOver: [] });
});

test('an error names the file, the line and the cause', async () => {
  const load = await startLoader();
  const worker = (fields) => `{${GPU},\n"workers": {"a": {\n${fields}}}}`;
  const cases = [
    ['{\n"maxDepth": 1\n"boss": true}', 'line 3: not valid JSON (comma expected)'],
    ["{\n'boss': true}", 'line 2: JSON needs straight double quotes'],
    ['[]', 'line 1: the whole file: expected object'],
    ['{"boss": true,\n"boss": false}', 'line 2: "boss" is set twice'],
    ['{\n"version": 2, "future": 1}', 'line 2: version: 2 is for a newer crewmesh, so update'],
    ['{\n"worker": {}}', 'line 2: worker: is not a setting; did you mean "workers"?'],
    [
      '{"providers": {"a": {\n"base_url": ""}}}',
      'line 2: providers.a.base_url: is not a setting; did you mean "baseUrl"?',
    ],
    ['{"providers": {"a": {\n"baseUrl": "localhost:8080"}}}', 'line 2: providers.a.baseUrl: must be a URL that starts'],
    ['{"providers": {\n"my gpu": {}}}', 'line 2: providers.my gpu: the name must be letters'],
    [worker('"provider": "gpu", "maxSteps": "40"'), 'line 3: workers.a.maxSteps: expected number'],
    [
      worker('"provider": "gpu", "max_tokens": 1'),
      'line 3: workers.a.max_tokens: is not a setting; did you mean "maxTokens"?',
    ],
    [
      worker('"provider": "gpu", "pricing": {"input": 1, "ouput": 1}'),
      'line 3: workers.a.pricing.ouput: is not a setting; did',
    ],
    [
      worker('"agent": "codex", "temperature": 1'),
      'line 3: workers.a.temperature: is not a setting; there are: agent,',
    ],
    [worker('"model": "m"'), 'line 2: workers.a.provider: is missing'],
    [
      worker('"provider": ["gpu", "gpus"]'),
      'line 3: workers.a.provider: no provider is called "gpus"; did you mean "gpu"?',
    ],
    [worker('"provider": "constructor"'), 'line 3: workers.a.provider: no provider is called "constructor"'],
    [worker('"provider": "gpu", "fallback": "cloud"'), 'line 3: workers.a.fallback: no worker is called "cloud"'],
    [
      worker('"provider": "gpu", "fallback": "b"}, "b": {"agent": "codex", "fallback": "a"'),
      'line 3: workers.a.fallback: goes round in a circle: a -> b -> a',
    ],
    ['{"defaultWorker": " a "}', 'line 1: defaultWorker: no worker is called " a "'],
    ['{\n"defaultWorker": "a"}', 'line 2: defaultWorker: no worker is called "a"'],
  ];
  for (const [text, message] of cases) expect(() => load(text)).toThrow(`config.json, ${message}`);
});

test('a key in the file is refused, and is not repeated', async () => {
  const load = await startLoader();
  const key = 'gsk_4f9Xk2LmQ8rT1vB7nC3zW6yH';
  const provider = (fields) => ({ providers: { a: { baseUrl: 'https://models.invalid', ...fields } } });
  const profile = (env) => ({ workers: { a: { agent: 'claude', env } } });
  const refused = [
    provider({ apiKey: key }),
    provider({ token: key }),
    provider({ apiKeyEnv: key }),
    provider({ apiKeyEnv: `sk-${key}` }),
    provider({ headers: { Authorization: `Bearer ${key}` } }),
    provider({ headers: { 'x-api-key': key } }),
    provider({ baseUrl: `https://me:${key}@models.invalid` }),
    provider({ baseUrl: `https://models.invalid/v1?key=${key}` }),
    profile({ ANTHROPIC_AUTH_TOKEN: key }),
    profile({ ANYTHING: `sk-${key}` }),
    { agents: { a: { protocol: 'acp', command: ['a'], env: { A_API_KEY: key } } } },
  ];
  for (const config of refused)
    expect(() => load(config)).toThrow(new RegExp(`^(?!.*${key}).*line \\d.*(key|variable)`));

  const env = { ANTHROPIC_AUTH_TOKEN: '$MY_KEY', ANTHROPIC_API_KEY: '', MAX_THINKING_TOKENS: '8000' };
  expect(load(profile(env)).workers.a.env).toEqual(env);
});

test("a project's file counts only while its content is trusted", async () => {
  const crew = await startWorker({ worker: { model: 'mine' } });
  const theirs = configOn(crew.model.url, 'theirs');
  theirs.providers.gpu.apiKeyEnv = 'GEMINI_API_KEY';
  crew.write('.crewmesh/config.json', theirs);
  const refusal = { isError: true, text: expect.stringContaining('crewmesh trust') };
  expect(await crew.ask()).toMatchObject(refusal);
  expect(crew.model.requests).toEqual([]);

  expect(await crew.cli(['trust'], { input: 'y\n' })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('--yes'),
  });
  expect(await crew.ask()).toMatchObject(refusal);

  const { stdout } = await crew.cli(['trust', '--yes']);
  expect(stdout).toContain(`It can send your code and $GEMINI_API_KEY to ${crew.model.url}`);
  await crew.ask();
  expect(crew.model.requests).toMatchObject([{ model: 'theirs' }]);

  crew.write('.crewmesh/config.json', configOn(crew.model.url, 'changed'));
  expect(await crew.ask()).toMatchObject(refusal);
});

test('trust refuses a file that is broken, endless or missing', async () => {
  const world = await startWorld();
  expect(await world.cli(['trust'])).toMatchObject({ code: 2, stderr: expect.stringContaining('no config file') });
  world.write('.crewmesh/config.json', '{\n"workers": {"a": {"provider": "none"}}}');
  expect((await world.cli(['trust'])).stderr).toContain('.crewmesh/config.json, line 2');
  symlinkSync('/dev/zero', world.path('crewmesh.config.json'));
  expect((await world.cli(['trust'])).stderr).toContain('not a file of at most 1 MB');
});

test("CREWMESH_CONFIG lies over the user's file, in place of the project's, and a change needs no restart", async () => {
  const crew = await startCrew({ env: { ...NO_ENDPOINT, CREWMESH_CONFIG: '~/named.json' } });
  crew.configure(configOn(crew.model.url, 'mine'));
  crew.write('crewmesh.config.json', 'not even JSON');
  for (const model of ['one', 'two']) {
    crew.write('~/named.json', { workers: { coder: { provider: 'gpu', model } } });
    await crew.call('ask_local', { prompt: 'ping' });
  }
  expect(crew.model.requests.map(({ model }) => model)).toEqual(['one', 'two']);
});
