import { expect, onTestFinished, test } from 'vitest';
import { hang, makeGate, startCrew, startModel, steps, writes } from '../rig/index.ts';

const FROM_CONFIG = { CREWMESH_BASE_URL: undefined, CREWMESH_MODEL: undefined };

async function provider(script, more) {
  const model = await startModel(script);
  onTestFinished(model.close);
  return { model, entry: { baseUrl: model.url, ...more } };
}

test.each([
  ['was unreachable', undefined],
  ['had its key rejected', () => ({ status: 401 })],
  ['was out of quota', () => ({ status: 402 })],
])('when a worker %s its fallback takes over, and the reply says so', async (cause, script) => {
  const [first, second] = [await provider(script), await provider(() => 'from the spare')];
  if (!script) first.model.close();
  const workers = {
    main: { provider: 'first', model: 'a', fallback: 'spare' },
    alone: { provider: 'first', model: 'a' },
    spare: { provider: 'second', model: 'b' },
  };
  const crew = await startCrew({
    env: FROM_CONFIG,
    config: { providers: { first: first.entry, second: second.entry }, workers },
  });
  const reply = await crew.call('ask_local', { prompt: 'hi' });
  expect(reply.text).toMatch(
    new RegExp(` done · local:spare b .*main ${cause}, so spare took over.*from the spare$`, 's'),
  );
  expect((await crew.call('message_job', { job_id: reply.id, message: 'more' })).text).toContain(
    'done · local:spare b',
  );
  expect((await crew.call('ask_local', { prompt: 'hi', worker: 'alone' })).status).toBe('error');
});

test('one vendor falls back to another', async () => {
  const workers = { first: { agent: 'claude', fallback: 'second' }, second: { agent: 'codex' } };
  const crew = await startCrew({
    config: { workers },
    script: ({ agent, prompt }) => (agent === 'claude' ? { status: 401 } : `got ${prompt}`),
  });
  expect((await crew.call('ask_claude', { prompt: 'the task', worker: 'first', model: 'opus' })).text).toMatch(
    / done · codex:second scripted .*got the task$/s,
  );
  expect((await crew.call('ask_gemini', { prompt: 'hi', worker: 'first' })).text).toContain('no Gemini CLI profile');
});

test('a pool fills the least busy provider, queues the rest, and spills over only where asked to', async () => {
  const gate = makeGate();
  const [a, b, spare] = [
    await provider(gate.before('a'), { maxConcurrency: 1 }),
    await provider(gate.before('b')),
    await provider(),
  ];
  const pool = { provider: ['a', 'b'], model: 'm', fallback: 'spare' };
  const workers = { pool, hurried: { ...pool, fallbackWhenBusy: true }, spare: { provider: 'spare', model: 'm' } };
  const crew = await startCrew({
    env: FROM_CONFIG,
    config: { providers: { a: a.entry, b: b.entry, spare: spare.entry }, workers },
  });
  const batch = await crew.call('ask_batch', {
    background: true,
    tasks: Array(6).fill({ agent: 'local', prompt: 'hi' }),
  });
  const load = () => [a, b, spare].map(({ model }) => model.requests.length);
  await expect.poll(load).toEqual([1, 2, 0]);
  expect((await crew.call('ask_local', { prompt: 'hi', worker: 'hurried' })).text).toContain(
    'hurried was busy, so spare took over',
  );
  expect(load()).toEqual([1, 2, 1]);
  gate.open();
  expect((await crew.call('wait_job', { job_id: batch.id })).status).toBe('done');
});

test('an untrusted project file is neither used nor passed over in silence', async () => {
  const theirs = await provider(() => 'from theirs');
  const config = { providers: { theirs: theirs.entry }, workers: { theirs: { provider: 'theirs' } } };
  const crew = await startCrew({ env: FROM_CONFIG, files: { 'crewmesh.config.json': config } });
  for (const [tool, worker] of [['ask_local'], ['ask_claude', 'theirs']]) {
    expect(await crew.call(tool, { prompt: 'hi', worker })).toMatchObject({
      isError: true,
      text: expect.stringContaining('crewmesh trust'),
    });
  }
  expect((await crew.call('list_workers')).text).toContain('crewmesh trust');
  expect((await crew.call('ask_claude', { prompt: 'hi' })).status).toBe('done');
  expect(theirs.model.requests).toEqual([]);

  await crew.cli(['trust', '--yes']);
  expect((await crew.call('ask_local', { prompt: 'hi' })).text).toContain('from theirs');
});

test('work does not land unchecked because the file that sets its verify is not trusted', async () => {
  const crew = await startCrew({
    files: { 'crewmesh.config.json': { verify: 'test -e never', copyIgnored: ['data/**'] } },
    script: steps(writes('a.txt', 'a\n'), 'wrote'),
  });
  const ask = (more) => crew.call('ask_codex', { prompt: 'hi', ...more });
  expect(await ask({ writable: true })).toMatchObject({
    id: undefined,
    text: expect.stringContaining('crewmesh trust'),
  });
  expect(crew.exists('a.txt')).toBe(false);
  const reader = await ask();
  expect(reader.text).toMatch(/^job_\w+ done .*not trusted, so these settings did not apply: copyIgnored\./s);
  expect((await ask({ verify: 'true', land: false })).status).toBe('ready');

  const { stdout } = await crew.cli(['trust', '--yes']);
  expect(stdout).toMatch(/It can run 'test -e never' .*\nIt can show jobs .*data\/\*\*/);
  expect((await ask({ writable: true })).status).toBe('verify_failed');

  // An edit ends the trust, but a limit needs none.
  crew.write('crewmesh.config.json', { budget: { tokens: 1 } });
  expect((await crew.call('message_job', { job_id: reader.id, message: 'More.' })).status).toBe('over_budget');
});

test('when a server of a pool dies, its running job and the queue go to the other', async () => {
  const gate = makeGate();
  const [dying, other] = [
    await provider(() => hang, { maxConcurrency: 1 }),
    await provider(gate.before('from the other'), { maxConcurrency: 1 }),
  ];
  const crew = await startCrew({
    env: FROM_CONFIG,
    config: {
      providers: { dying: dying.entry, other: other.entry },
      workers: { pool: { provider: ['dying', 'other'], model: 'm' } },
    },
  });
  const tasks = Array(5).fill({ agent: 'local', prompt: 'hi' });
  const batch = await crew.call('ask_batch', { background: true, tasks });
  await expect.poll(() => [dying, other].map(({ model }) => model.requests.length)).toEqual([1, 1]);
  dying.model.close();
  const [job_id] = /job_\w+(?= running · task 1 )/.exec((await crew.call('list_jobs')).text);
  await expect.poll(async () => (await crew.call('check_job', { job_id })).text).toContain('moving to another server');
  gate.open();

  const { status, text } = await crew.call('wait_job', { job_id: batch.id });
  expect(status).toBe('done');
  expect(text.match(/dying \(.*\) went down/g)).toHaveLength(1);
  expect(other.model.requests.map(({ texts }) => texts)).toEqual(Array(5).fill(['hi']));
});
