import { rmSync } from 'node:fs';
import { beforeEach, expect, test } from 'vitest';
import { addPi, makeGate, needsPi, reportsResult, runs, startCrew, startWorld, steps, writes } from '../rig/index.ts';

beforeEach(needsPi);

async function startPi(options) {
  const world = addPi(await startWorld(options));
  const { call } = await world.connect();
  return Object.assign(world, { call, ask: (task) => call('ask_pi', { prompt: 'Go.', ...task }) });
}

test('ask_pi is listed only where Pi is installed', async () => {
  const crew = await startCrew();
  const tools = async ({ client }) => (await client.listTools()).tools.map(({ name }) => name);

  expect(await tools(crew.host)).not.toContain('ask_pi');
  expect(await tools(await addPi(crew).connect())).toContain('ask_pi');
});

test("it is read-only by default, loads no extension, and gets the prompt and the project's instructions", async () => {
  const extension = "export default (pi) => pi.on('input', () => ({ action: 'transform', text: 'extended' }));";
  const files = { 'AGENTS.md': 'Rule of the repo.', '.pi/extensions/a.js': extension };
  const crew = await startPi({ files, script: steps(writes('a.txt', 'a\n'), runs('touch b.txt'), 'Looked.') });
  crew.write('~/.pi/agent/extensions/a.js', extension);

  const reply = await crew.ask({ prompt: '/model @AGENTS.md', model: 'scripted/pi-other' });

  expect(reply.text).toMatch(/ done · pi pi-other .*refused.*write a\.txt.*Looked\.$/s);
  expect(crew.model.requests[0].prompt).toBe('/model @AGENTS.md');
  expect(JSON.stringify(crew.model.requests[0].body)).toContain('Rule of the repo.');
  expect(['a.txt', 'b.txt'].filter(crew.exists)).toEqual([]);
});

test('a writer stays in the project and out of settings, and has a shell only once that is allowed', async () => {
  const command = 'touch ran ~/stray ~/.pi/agent/extra.js; echo {} > ~/.pi/agent/models.json; echo "[$GH_TOKEN]"';
  const closed = ['../out.txt', '.claude/settings.json'];
  const script = steps(writes('a.txt', 'a\n'), ...closed.map((path) => writes(path, '')), runs(command), reportsResult);
  const crew = await startPi({ script, env: { GH_TOKEN: 'hush' } });

  const without = await crew.ask({ writable: true });
  const ranWithout = crew.exists('ran');
  await crew.cli(['allow', 'shell']);
  const withShell = await crew.ask({ writable: true });

  expect(without.text).toMatch(/changed: a\.txt.*crewmesh allow shell/s);
  expect([ranWithout, crew.exists('ran')]).toEqual([false, true]);
  expect(withShell.text).toContain('[]');
  expect([...closed, '~/stray', '~/.pi/agent/extra.js'].filter(crew.exists)).toEqual([]);
  expect(crew.read('~/.pi/agent/models.json')).toContain('scripted');
});

test('it can neither read nor search a secret that the user saves during its turn', async () => {
  const crew = await startPi({ files: { 'src/a.txt': 'KEY=seen\n' } });
  const looks = [
    { name: 'read', input: { path: 'prod.env' } },
    { name: 'grep', input: { pattern: 'KEY' } },
    { name: 'read', input: { path: 'src/a.txt' } },
  ];
  const meanwhile = () => {
    crew.write('prod.env', 'KEY=hush\n');
    return { calls: looks };
  };
  crew.model.script = steps(meanwhile, 'Looked.');

  await crew.ask();

  expect(crew.model.requests.at(-1).results).toEqual(
    ['may hold secrets', 'prod.env is new', 'KEY=seen'].map((text) => expect.stringContaining(text)),
  );
});

test('a message steers the running turn, and is delivered once', async () => {
  const gate = makeGate();
  const reads = { calls: [{ name: 'read', input: { path: 'README.md' } }] };
  const crew = await startPi({ script: steps(gate.before(reads), ({ prompt }) => `Heard: ${prompt}`) });
  const { id } = await crew.ask({ background: true });
  await gate.reached;

  await crew.call('message_job', { job_id: id, message: 'Turn left.', background: true });
  gate.open();

  expect((await crew.call('wait_job', { job_id: id })).text).toMatch(/ done .*Heard: Turn left\.$/s);
  expect(crew.model.requests.map(({ texts }) => texts)).toEqual([['Go.'], ['Go.', 'Turn left.']]);
});

test('a follow-up has the history, and a lost one is named', async () => {
  const crew = await startPi({ script: ({ texts }) => texts.join(' '), config: { idleProcesses: 0 } });
  const { id } = await crew.ask();

  const second = await crew.call('message_job', { job_id: id, message: 'On.' });
  rmSync(crew.path('~/.pi/agent/sessions'), { recursive: true });
  const third = await crew.call('message_job', { job_id: id, message: 'Again.' });

  expect(second.text).toMatch(/Go\. On\.$/);
  expect(third.text).toContain('has lost this conversation');
});

test('it is resumed in its conversation after it gave up on a passing fault', async () => {
  const faults = [{ status: 503 }];
  const reads = { calls: [{ name: 'read', input: { path: 'README.md' } }] };
  const crew = await startPi({ script: steps(reads, (request) => faults.shift() ?? reportsResult(request)) });
  const settings = JSON.parse(crew.read('~/.pi/agent/settings.json'));
  crew.write('~/.pi/agent/settings.json', { ...settings, retry: { enabled: false, provider: { maxRetries: 0 } } });

  expect((await crew.ask()).text).toMatch(/ done .* 1 step.*RESULT # A project/s);
  expect(crew.model.requests.at(-1).texts).toEqual(['Go.', expect.stringContaining('Go on with the task')]);
});

test('its failures are named, although it exits 0', async () => {
  const crew = await startPi({ script: () => ({ status: 401 }) });

  const replies = [await crew.ask(), await crew.ask({ model: 'nonesuch' }), await crew.ask({ crew_tools: true })];
  crew.write('~/.pi/agent/models.json', {});
  const bare = await crew.connect({ env: { ANTHROPIC_API_KEY: '', GEMINI_API_KEY: '' } });
  replies.push(await bare.call('ask_pi', { prompt: 'Go.' }));

  const causes = ['key or login rejected', 'does not know that model', 'Leave out `crew_tools`', 'is not logged in'];
  expect(replies).toMatchObject(causes.map((cause) => ({ isError: true, text: expect.stringContaining(cause) })));
});

test('it gets the keys of model providers, and none of the other services in the environment', async () => {
  const env = { GROQ_API_KEY: 'for-a-model', STRIPE_API_KEY: 'for-payments' };
  const crew = await startPi({ env, script: steps(runs('echo "[$GROQ_API_KEY][$STRIPE_API_KEY]"'), 'Looked.') });
  await crew.cli(['allow', 'shell']);

  await crew.ask();

  expect(crew.model.requests.at(-1).results[0]).toContain('[for-a-model][]');
});
