// A batch follows its tasks' latest runs, and no wait on another process lasts for ever.
import { expect, onTestFinished, test } from 'vitest';
import { byPrompt, CREWMESH, hang, killProcess, makeGate, runs, startCrew, steps } from '../rig/index.ts';
import { ownerPid, statusesIn, tasksIn } from './helpers.ts';

const task = (id, more) => ({ id, agent: 'local', prompt: `TASK_${id}`, ...more });
const writer = (id, more) => task(id, { owns: [`${id}.txt`], verify: `grep -q ok ${id}.txt`, ...more });
const echoes = (text, id) => steps(runs(`echo ${text} > ${id}.txt`), `wrote ${id}`);
const MEND = (request) => (request.results.length < 2 ? runs('echo ok > a.txt')(request) : 'mended');

test.for(['its own server', 'the command line'])('mending a task from %s resumes its ended batch', async (from) => {
  const crew = await startCrew({ script: byPrompt({ TASK_a: echoes('no', 'a'), TASK_b: echoes('ok', 'b'), MEND }) });
  const tasks = [writer('a'), writer('b', { after: ['a'] })];
  const batch = await crew.call('ask_batch', { tasks, verify: 'cat a.txt b.txt' });
  expect(statusesIn(batch)).toEqual({ a: 'verify_failed', b: 'skipped' });

  const { id } = tasksIn(batch).a;
  if (from === 'the command line')
    expect((await crew.cli(['message', id, 'MEND'])).stdout).toContain(`${batch.id} done`);
  else
    expect((await crew.call('message_job', { job_id: id, message: 'MEND' })).text).toContain(`${batch.id} has resumed`);
  const resumed = await crew.call('wait_job', { job_id: batch.id });
  expect(resumed.text).toMatch(/^job_\w+ done .*\nverify: passed/);
  expect(statusesIn(resumed)).toEqual({ a: 'done', b: 'done' });
  expect(crew.model.requests.at(-1).prompt).toMatch(
    /<answer task="a">\nwrote a\n\nmended\n\nIt changed: a\.txt \(added\)/,
  );
});

test('a batch whose server died starts the tasks that were still waiting, once the one before is mended', async () => {
  const crew = await startCrew({ script: byPrompt({ TASK_a: hang, TASK_b: 'b ran', MORE: 'a ran' }) });
  const batch = await crew.call('ask_batch', { tasks: [task('a'), task('b', { after: ['a'] })], background: true });
  await expect.poll(() => crew.model.requests, { timeout: 20_000 }).toHaveLength(1);
  killProcess(ownerPid(crew, batch.id));
  const { call } = await crew.connect();
  const { a } = tasksIn(await call('wait_job', { job_id: batch.id }));
  await call('message_job', { job_id: a.id, message: 'MORE' });
  expect(statusesIn(await call('wait_job', { job_id: batch.id }))).toEqual({ a: 'done', b: 'done' });
});

test('a batch waits for a follow-up that another server runs', async () => {
  const [slow, later] = [makeGate(), makeGate()];
  const crew = await startCrew({
    script: byPrompt({ TASK_a: 'first', TASK_b: slow.before('slow'), MORE: later.before({ status: 400 }) }),
  });
  const batch = await crew.call('ask_batch', { tasks: [task('a'), task('b')], background: true });
  const { a, b } = tasksIn(await crew.call('check_job', { job_id: batch.id }));
  await crew.call('wait_job', { job_id: a.id });
  await (await crew.connect()).call('message_job', { job_id: a.id, message: 'MORE', background: true });
  slow.open();
  await crew.call('wait_job', { job_id: b.id });
  expect((await crew.call('check_job', { job_id: batch.id })).status).toBe('running');
  later.open();
  expect((await crew.call('wait_job', { job_id: batch.id })).status).toBe('error');
});

test('a race in which one writer gives up and the other fails verify has failed', async () => {
  const crew = await startCrew({ script: byPrompt({ TASK_idle: 'I give up.', TASK_a: echoes('no', 'a') }) });
  const tasks = [task('idle', { writable: true }), writer('a')];
  const reply = await crew.call('ask_batch', { race: true, tasks });
  expect([reply.status, statusesIn(reply)]).toEqual(['verify_failed', { idle: 'unchanged', a: 'verify_failed' }]);
  expect((await crew.call('ask_batch', { race: true, land: false, tasks: [task('idle')] })).status).toBe('unchanged');
});

test('a suspended owner is named at once, gets no stale message, and holds no slot', async () => {
  const crew = await startCrew({
    env: { CREWMESH_MAX_CONCURRENCY: '1' },
    script: byPrompt({ SLOW: hang, QUICK: 'pong' }),
  });
  const { child } = crew.start(process.execPath, [CREWMESH, 'run', 'SLOW']);
  onTestFinished(() => killProcess(child.pid));
  await expect.poll(() => crew.model.requests).toHaveLength(1);
  const { id } = await crew.call('list_jobs');

  // The slot is the other process's until that is suspended.
  const waiting = await crew.call('ask_local', { prompt: 'QUICK', background: true });
  expect((await crew.call('wait_job', { job_id: waiting.id, timeout_ms: 300 })).status).toBe('queued');
  child.kill('SIGSTOP');
  expect((await crew.call('wait_job', { job_id: waiting.id })).status).toBe('done');

  const named = expect.stringMatching(new RegExp(`process ${child.pid} \\(crewmesh run\\), which is suspended`));
  expect(await crew.call('kill_job', { job_id: id })).toMatchObject({ isError: true, text: named });
  expect(await crew.call('message_job', { job_id: id, message: 'STALE' })).toMatchObject({
    isError: true,
    text: named,
  });
  expect(await crew.call('wait_job', { job_id: id, timeout_ms: 50 })).toMatchObject({ status: 'running', text: named });
  child.kill('SIGCONT');
  expect((await crew.call('kill_job', { job_id: id })).status).toBe('killed');
  expect((await crew.cli(['show', id])).stdout).not.toContain('STALE');
});

test("a broken config and a user's path reach the reader as they are", async () => {
  const crew = await startCrew();
  for (const more of [[], ['--background']]) {
    const { stderr, code } = await crew.cli(['run', 'hi', ...more, '--files', 'src/wait_job.py']);
    expect([code, stderr]).toEqual([2, expect.stringMatching(/`--files`: \S+\/src\/wait_job\.py does not exist/)]);
  }
  crew.configure({ agents: { mine: { protocol: 'smoke', command: ['cat'] } } });
  expect((await crew.call('ask_mine', { prompt: 'hi' })).text).toContain('agents.mine.protocol');
});

test('a key that a config names after the first failure is still kept out of the reply and the store', async () => {
  const key = 'plain-looking-value-4711';
  const crew = await startCrew({
    env: { LATER: key },
    script: () => ({ status: 400, message: `no ${key}` }),
  });
  await crew.call('ask_local', { prompt: 'hi' });
  crew.configure({
    providers: { p: { baseUrl: crew.model.url, apiKeyEnv: 'LATER' } },
    workers: { w: { provider: 'p', model: 'm' } },
  });
  const reply = await crew.call('ask_local', { prompt: 'hi', worker: 'w' });
  expect(reply.text).toContain('no [key]');
  expect((await crew.cli(['show', reply.id, '--json'])).stdout).not.toContain(key);
});
