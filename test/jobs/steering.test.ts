// What a lead can see and steer, and the endings that are not `done`.
import { expect, test } from 'vitest';
import { AGENTS, byPrompt, makeGate, runs, startCrew, startModel, steps, writes } from '../rig/index.ts';
import { COLD, sleepers, statusesIn, tasksIn } from './helpers.ts';

const lastText = (crew) => crew.model.requests.at(-1).texts.join('\n');

test.each(AGENTS)('%s is `unchanged`, `blocked`, `ready` and `over_budget` where it should be', async (agent) => {
  const crew = await startCrew({
    script: byPrompt({
      LAZY: 'I will now write it.',
      STUCK: steps(writes('b.txt', 'b\n'), 'It cannot pass.\n\n**BLOCKED:** the test contradicts the spec'),
      HOLD: steps(writes('a.txt', 'a\n'), 'wrote'),
      LOOP: (request) =>
        request.results.length < 30 ? runs(`echo ${request.results.length} >> loop.txt`)(request) : 'ran away',
    }),
  });
  const ask = (prompt, more) => crew.call(`ask_${agent}`, { prompt, ...more });
  expect(await ask('LAZY', { writable: true, verify: 'true' })).toMatchObject({ status: 'unchanged', isError: true });
  expect(crew.model.requests).toHaveLength(2);
  expect(lastText(crew)).toMatch(/BLOCKED: reason.*No file has changed/s);

  const blocked = await ask('STUCK', { verify: 'false' });
  expect(blocked.text).toMatch(/^job_\w+ blocked .*cannot go on: the test contradicts the spec.*not landed: b\.txt/s);
  expect(crew.model.requests).toHaveLength(4);

  const held = await ask('HOLD', { land: false, verify: 'test -f a.txt' });
  expect(held).toMatchObject({ status: 'ready', isError: false, text: expect.stringContaining('kept: diff_job') });
  expect((await crew.call('diff_job', { job_id: held.id })).text).toContain('+++ b/a.txt\n@@ -0,0 +1 @@\n+a');
  expect(crew.git('status', '--short')).toBe('');
  expect((await crew.call('apply_job', { job_id: held.id })).text).toMatch(/ done .*\nchanged: a\.txt/);
  expect(crew.git('status', '--short')).toBe('?? a.txt\n');
  await crew.call('undo_job', { job_id: held.id });

  crew.configure({ budget: { tokens: 400 } });
  expect((await ask('LOOP', { writable: true })).text).toMatch(/^job_\w+ over_budget .*not landed: loop\.txt/s);
  expect(crew.git('status', '--short')).toBe('');
});

test('a read-only lead cannot apply or undo, and no lead lands a settings file that `owns` did not name', async () => {
  const crew = await startCrew({ script: steps(runs('echo {} > .mcp.json'), 'wrote') });
  const { id } = await crew.call('ask_local', { prompt: 'hi', writable: true });
  const meta = { 'x-codex-turn-metadata': { sandbox_mode: 'read-only' } };
  for (const tool of ['apply_job', 'undo_job']) {
    expect((await crew.call(tool, { job_id: id }, { meta })).text).toContain('you are read-only');
  }
  expect((await crew.call('diff_job', { job_id: id }, { meta })).text).toContain('.mcp.json');
  expect((await crew.call('apply_job', { job_id: id })).text).toContain('did not name: .mcp.json');
  // A run that is stopped before it has a copy measures nothing, and the work still waits.
  crew.configure({
    providers: { single: { baseUrl: crew.model.url, maxConcurrency: 1 } },
    workers: { one: { provider: 'single' } },
  });
  const gate = makeGate();
  crew.model.script = gate.before('late');
  await crew.call('ask_local', { prompt: 'hi', worker: 'one', background: true });
  await gate.reached;
  expect((await crew.call('message_job', { job_id: id, message: 'Go.', worker: 'one', background: true })).status).toBe(
    'queued',
  );
  await crew.call('kill_job', { job_id: id });
  gate.open();
  expect((await crew.call('apply_job', { job_id: id })).text).toContain('did not name: .mcp.json');
  expect(crew.exists('.mcp.json')).toBe(false);
  expect((await crew.cli(['apply', id])).code).toBe(0);
  expect(crew.exists('.mcp.json')).toBe(true);
});

test('a slow verify in apply_job outlasts its call, and stops when the call is cancelled', async () => {
  const crew = await startCrew({ script: steps(runs('echo a > a.txt'), 'wrote') });
  const { id } = await crew.call('ask_local', { prompt: 'hi', land: false, verify: 'test ! -f slow || sh slow' });
  crew.write('slow', 'sleep 600');
  const cancel = new AbortController();
  const call = crew.call('apply_job', { job_id: id }, { signal: cancel.signal }).catch(() => {});
  await expect.poll(() => sleepers(crew), { timeout: 20_000 }).toHaveLength(1);
  cancel.abort();
  await call;
  await expect.poll(() => sleepers(crew), { timeout: 20_000 }).toEqual([]);

  const hasty = await crew.connect({ env: { CREWMESH_TIMEOUT: '200' } });
  const outcome = async (script) => {
    crew.write('slow', script);
    expect((await hasty.call('apply_job', { job_id: id })).text).toMatch(
      /^job_\w+ ready .*still being applied.*wait_job/s,
    );
    for (;;) {
      const { text } = await hasty.call('wait_job', { job_id: id });
      if (!text.includes('still being applied')) return text;
    }
  };
  expect(await outcome('sleep 1; echo BROKEN; false')).toMatch(/^job_\w+ ready .*nothing was written.*BROKEN/s);
  expect(crew.exists('a.txt')).toBe(false);
  expect(await outcome('sleep 1')).toMatch(/^job_\w+ done /);
  expect(crew.read('a.txt')).toBe('a\n');
});

test('a writer is `blocked` wherever its answer says so, and only if it means it', async () => {
  const crew = await startCrew();
  const statusAfter = async (answer) => {
    crew.model.script = steps(runs('echo a >> a.txt'), answer);
    return (await crew.call('ask_local', { prompt: 'hi', writable: true })).status;
  };
  expect.soft(await statusAfter('## BLOCKED:\nThe test is wrong.\n\nIt expects 6.')).toBe('blocked');
  expect.soft(await statusAfter('It prints:\n```\nBLOCKED: by a rule\n```\nBLOCKED: none')).toBe('done');
});

test('diff_job shows a running job, and sums up and saves a long patch', async () => {
  const gate = makeGate();
  const crew = await startCrew({
    script: steps(runs('seq 20000 > long.txt; echo a > short.txt'), gate.before('wrote')),
  });
  const { id } = await crew.call('ask_local', { prompt: 'hi', writable: true, background: true });
  await gate.reached;
  const { text } = await crew.call('diff_job', { job_id: id });
  expect(text).toMatch(/^job_\w+ running .*\nchanged: long\.txt \(\+20000 -0\), short\.txt \(\+1 -0\)\n.*\+a$/s);
  expect(text.length).toBeLessThan(1000);
  expect(crew.read(/The whole patch: (\S+)/.exec(text)[1])).toContain('+20000\n');
  gate.open();
  expect((await crew.call('wait_job', { job_id: id })).status).toBe('done');
});

test('applying held work releases the tasks after it, and brings back output_file after an undo', async () => {
  const crew = await startCrew({
    script: byPrompt({ FIRST: steps(runs('echo a > a.txt'), 'WARNING: half is missing'), SECOND: 'read it' }),
  });
  const first = { id: 'a', agent: 'local', prompt: 'FIRST', output_file: 'report.md' };
  const tasks = [first, { id: 'b', agent: 'local', prompt: 'SECOND', after: ['a'] }];
  const batch = await crew.call('ask_batch', { tasks, land: false, files: ['README.md'] });
  expect([batch.status, batch.isError, statusesIn(batch)]).toEqual(['ready', false, { a: 'ready', b: 'skipped' }]);
  expect(batch.text).toContain('WARNING: half is missing');
  expect([crew.git('status', '--short'), (await crew.cli(['wait', batch.id])).code]).toEqual(['', 0]);

  const job_id = tasksIn(batch).a.id;
  await crew.call('apply_job', { job_id });
  expect(statusesIn(await crew.call('wait_job', { job_id: batch.id }))).toEqual({ a: 'done', b: 'done' });
  expect(lastText(crew)).toMatch(/SECOND.*# A project.*half is missing/s);
  await crew.call('undo_job', { job_id });
  expect(crew.git('status', '--short')).toBe('');
  await crew.call('apply_job', { job_id });
  expect([crew.read('a.txt'), crew.read('report.md')]).toEqual(['a\n', 'WARNING: half is missing']);
});

test('a job is handed from agent to agent with all that is known, and the reply gives the cost of each', async () => {
  const crew = await startCrew({
    config: COLD,
    script: (request) =>
      steps(runs(`echo ${request.agent} >> log.txt`), `${request.agent} tried\nBLOCKED: too hard`)(request),
  });
  const verify = 'echo SO_FAR $(cat log.txt); grep -q gemini log.txt';
  const { script } = crew.model;
  crew.model.script = steps(runs('echo local > log.txt'), 'local tried');
  const { id, status } = await crew.call('ask_local', { prompt: 'THE_TASK', verify });
  expect(status).toBe('verify_failed');

  crew.model.script = () => ({ status: 400 });
  expect((await crew.call('message_job', { job_id: id, message: 'Try.', model: 'broken' })).status).toBe('error');
  crew.model.script = script;
  await crew.call('message_job', { job_id: id, message: 'OVER_TO_CLAUDE', agent: 'claude' });
  expect(lastText(crew)).toMatch(/THE_TASK.*local tried.*SO_FAR local.*OVER_TO_CLAUDE/s);
  await crew.call('message_job', { job_id: id, message: 'OVER_TO_CODEX', agent: 'codex' });
  expect(lastText(crew)).toMatch(/THE_TASK.*OVER_TO_CLAUDE.*claude tried.*OVER_TO_CODEX/s);
  expect((await crew.call('message_job', { job_id: id, message: 'Go.', agent: 'nobody' })).text).toContain('no agent');

  crew.model.script = steps(runs('echo gemini >> log.txt'), 'finished');
  const { text } = await crew.call('message_job', { job_id: id, message: 'Finish.', agent: 'gemini' });
  expect(text).toMatch(/^job_\w+ done · gemini.*\ncost: local scripted 500 in.* · claude .* · codex .* · gemini /s);
  expect(crew.read('log.txt')).toBe('local\nclaude\ncodex\ngemini\n');
});

const twoWorkers = (crew, cheap, url = crew.model.url) => ({
  providers: { one: { baseUrl: url }, two: { baseUrl: crew.model.url } },
  workers: { cheap: { provider: 'one', model: 'small', ...cheap }, strong: { provider: 'two', model: 'large' } },
});

test('a profile escalates by itself', async () => {
  const crew = await startCrew({
    script: (request) => steps(runs(`echo ${request.model} >> a.txt`), `${request.model} wrote`)(request),
  });
  crew.configure(twoWorkers(crew, { escalate: 'strong', maxVerifyRetries: 0 }));
  const { text } = await crew.call('ask_local', { prompt: 'hi', worker: 'cheap', verify: 'grep large a.txt' });
  expect(text).toMatch(/ done · local:strong large .* 400 in, 80 out\n/);
  expect(text).toContain('cost: local:cheap small 200 in, 40 out · local:strong large 200 in, 40 out');
  expect([crew.read('a.txt'), text.split('\n\n')[1]]).toEqual(['small\nlarge\n', 'large wrote']);

  crew.model.script = ({ model }) => (model === 'small' ? 'BLOCKED: THE_REASON' : { status: 400 });
  expect((await crew.call('ask_local', { prompt: 'hi', worker: 'cheap' })).text).toMatch(/ error .*THE_REASON/s);
});

test('a spent quota is remembered by other processes, skipped and shown', async () => {
  const spent = await startModel(() => ({ status: 429, headers: { 'retry-after': '3600' } }));
  const crew = await startCrew();
  crew.configure(twoWorkers(crew, { fallback: 'strong' }, spent.url));
  expect((await crew.call('ask_local', { prompt: 'hi', worker: 'cheap' })).text).toContain('strong took over');
  const tried = spent.requests.length;
  expect((await crew.cli(['run', 'hi', '--worker', 'cheap'])).stdout).toContain('cheap is out of quota, so strong');
  expect(spent.requests).toHaveLength(tried);
  const { text } = await (await crew.connect()).call('list_workers').finally(spent.close);
  expect(text).toMatch(/worker cheap \(local\): not ready · out of quota until \d\d:\d\d/);
});

test("a budget holds for a whole batch, and a follow-up's tokens add to the job's", async () => {
  const crew = await startCrew({ config: { budget: { tokens: 200 } } });
  const { id } = await crew.call('ask_local', { prompt: 'hi' });
  expect((await crew.call('message_job', { job_id: id, message: 'more' })).text).toContain('200 in, 40 out');
  expect((await crew.call('message_job', { job_id: id, message: 'more' })).status).toBe('over_budget');
  const tasks = ['a', 'b', 'c'].map((name, at, all) => ({
    id: name,
    agent: 'local',
    prompt: 'hi',
    after: all.slice(0, at),
  }));
  expect(statusesIn(await crew.call('ask_batch', { tasks }))).toEqual({ a: 'done', b: 'done', c: 'over_budget' });
});

test('a field that could change the result is refused, with the nearest of ours', async () => {
  const crew = await startCrew();
  const task = { agent: 'local', prompt: 'hi' };
  for (const [field, meant] of [
    ['depends_on', 'after'],
    ['hold', 'land'],
    ['images', 'files'],
    ['temperature', 'verify'],
  ]) {
    const { text } = await crew.call('ask_batch', { tasks: [{ ...task, [field]: ['x'] }] });
    expect(text).toMatch(new RegExp(`${field}\` is not a field.*${meant}`));
  }
  expect(crew.model.requests).toEqual([]);
  expect((await crew.call('ask_local', { prompt: 'hi', description: 'A greeting' })).status).toBe('done');
});

test('the failures in a long verify output reach the worker, and the whole log is saved', async () => {
  const crew = await startCrew({ script: steps(runs('echo a > a.txt'), 'wrote') });
  const verify = `seq -f 'ok %g - passes' 40000 | sed '20000c not ok 20000 - adds\\n  expected: 5'; false`;
  const { text } = await crew.call('ask_local', { prompt: 'hi', verify });
  expect(crew.model.requests.at(-1).prompt).toContain('\nnot ok 20000 - adds\n  expected: 5\n');
  expect(crew.read(/verify log: (\S+)/.exec(text)[1]).split('\n')).toHaveLength(40_001);
});
