// Messages that arrive just as a job starts, fails, lands or is stopped.
import { expect, test } from 'vitest';
import {
  AGENTS,
  byPrompt,
  CREWMESH,
  hang,
  makeGate,
  runs,
  startCrew,
  startModel,
  steps,
  writes,
} from '../rig/index.ts';
import { COLD, recordOf, STATE, sleepers, tasksIn, timesSeen } from './helpers.ts';

const send = (crew, { id }, message) => crew.call('message_job', { job_id: id, message, background: true });

test.each(['claude', 'codex'])('a message sent while %s starts joins its first turn', async (agent) => {
  const crew = await startCrew({
    config: COLD,
    script: ({ body, ...request }) => {
      if (JSON.stringify(body).includes('EARLY')) return 'heard';
      return request.results.length < 5 ? runs('true')(request) : 'deaf';
    },
  });
  const job = await crew.call(`ask_${agent}`, { prompt: 'hi', background: true });
  await send(crew, job, 'EARLY');
  expect((await crew.call('wait_job', { job_id: job.id })).text).toMatch(/ done [^\n]*\n\nheard$/);
  expect(timesSeen(crew, 'EARLY')).toBe(1);
});

test.each(AGENTS)('a message that %s had not read when it was killed comes with the follow-up', async (agent) => {
  const crew = await startCrew({ config: COLD, script: steps(runs('touch a.txt; sleep 600'), hang) });
  const job = await crew.call(`ask_${agent}`, { prompt: 'hi', writable: true, background: true });
  await expect.poll(() => sleepers(crew)).toHaveLength(1);
  await send(crew, job, 'UNREAD');
  await crew.call('kill_job', { job_id: job.id });
  crew.model.script = () => 'pong';
  expect((await crew.call('message_job', { job_id: job.id, message: 'Go on.' })).status).toBe('done');
  expect(timesSeen(crew, 'UNREAD')).toBe(1);
});

// Codex gives up a reply that has not begun, and asks its model again with the message.
test.each(['claude', 'gemini', 'local'])(
  'a message during the last reply of %s does not cost that reply',
  async (agent) => {
    const gate = makeGate();
    const crew = await startCrew({ config: COLD });
    crew.model.script = (request) => (timesSeen(crew, 'THANKS') ? 'Welcome.' : gate.before('The findings.')(request));
    const job = await crew.call(`ask_${agent}`, { prompt: 'hi', background: true });
    await gate.reached;
    await send(crew, job, 'THANKS');
    gate.open();
    expect((await crew.call('wait_job', { job_id: job.id })).text).toMatch(/\n\nThe findings\.\n\nWelcome\.$/);
    expect(timesSeen(crew, 'THANKS')).toBe(1);
  },
);

test('a fallback gets the messages that steered the worker before it', async () => {
  const gate = makeGate();
  const first = await startModel(steps(gate.before(runs('true')), { status: 401 }));
  const crew = await startCrew({ env: { CREWMESH_BASE_URL: undefined } });
  crew.configure({
    providers: { first: { baseUrl: `${first.url}/v1` }, second: { baseUrl: `${crew.model.url}/v1` } },
    workers: { main: { provider: 'first', model: 'a', fallback: 'spare' }, spare: { provider: 'second', model: 'b' } },
  });
  const job = await crew.call('ask_local', { prompt: 'TASK', worker: 'main', background: true });
  await gate.reached;
  await send(crew, job, 'STEERED');
  gate.open();
  expect((await crew.call('wait_job', { job_id: job.id }).finally(first.close)).text).toContain('spare took over');
  expect(crew.model.requests.at(-1).prompt).toBe('TASK\n\nSTEERED');
});

/** A job that is verifying once more as it lands, and does so until its `sleep` is ended. */
async function startLanding(afterSleep, env) {
  const gate = makeGate();
  const crew = await startCrew({ env, script: steps(writes('a.txt', 'a\n'), gate.before('wrote')) });
  const verify = `if [ -f moved.txt ] && [ ! -f mended.txt ]; then sleep 600; ${afterSleep}; fi`;
  const job = await crew.call('ask_local', { prompt: 'hi', worktree: true, verify, background: true });
  await gate.reached;
  crew.write('moved.txt', '');
  gate.open();
  await expect.poll(() => sleepers(crew)).toHaveLength(1);
  return { crew, job, endVerify: () => process.kill(sleepers(crew)[0].pid) };
}

test('a message to a job that is slow to land comes back in time, and says that it was not sent', async () => {
  const { crew, job, endVerify } = await startLanding('true', { CREWMESH_TIMEOUT: '300' });
  for (const host of [crew, await crew.connect()]) {
    expect(await send(host, job, 'LATE')).toMatchObject({ isError: true, text: expect.stringContaining('not sent') });
  }
  endVerify();
  expect((await crew.cli(['wait', job.id])).code).toBe(0);
  expect(timesSeen(crew, 'LATE')).toBe(0);
});

test('a message that waits for a landing goes to the agent if that landing fails', async () => {
  const { crew, job, endVerify } = await startLanding('false');
  crew.model.script = () => hang;
  const sending = send(crew, job, 'LATE');
  await crew.call('check_job', { job_id: job.id });
  endVerify();
  expect((await sending).status).toBe('running');
});

test('a message whose call is cancelled while the job lands does not undo its `done`', async () => {
  const { crew, job, endVerify } = await startLanding('true');
  const cancel = new AbortController();
  crew.call('message_job', { job_id: job.id, message: 'LATE' }, { signal: cancel.signal }).catch(() => {});
  await crew.call('check_job', { job_id: job.id });
  cancel.abort();
  await crew.call('check_job', { job_id: job.id });
  endVerify();
  await crew.cli(['wait', job.id]);
  await crew.cli(['jobs']);
  expect(recordOf(crew, job.id)).toMatchObject({ status: 'done', earlierRuns: [] });
});

test("a follow-up that fails keeps the earlier answer, and a wait gets its own run's answer", async () => {
  const gate = makeGate();
  const crew = await startCrew({
    script: byPrompt({ GOOD: 'The findings.', SLOW: gate.before('late'), BAD: { status: 400 } }),
  });
  const slow = await crew.call('ask_local', { prompt: 'SLOW', background: true });
  const { id } = await crew.call('ask_local', { prompt: 'GOOD' });
  const waiting = crew.call('wait_job', { job_ids: [id, slow.id] });
  await crew.call('check_job', { job_id: id });

  const failed = await crew.call('message_job', { job_id: id, message: 'BAD' });
  expect(failed.status).toBe('error');
  expect(crew.read(/earlier answer is in (\S+\.md)/.exec(failed.text)[1])).toBe('The findings.');
  gate.open();
  expect((await waiting).text).toMatch(new RegExp(`^${id} done [^\n]*\n\nThe findings\\.`));
});

test('a question that its agent has stopped waiting for is withdrawn, so that it swallows no message', async () => {
  const gate = makeGate();
  const crew = await startCrew({ script: gate.before('went on') });
  const { id } = await crew.call('ask_local', {
    prompt: 'hi',
    crew_tools: true,
    verify: 'sleep 600',
    background: true,
  });
  await gate.reached;
  // Stands for a CLI that gives up on a tool call without cancelling it.
  const ticket = crew.path(`${STATE}/owners/${recordOf(crew, id).owner}/crew/${id}`);
  const agent = await crew.connect({ server: [process.execPath, CREWMESH, 'crew', ticket] });
  agent.call('message_job', { job_id: 'lead', message: 'May I?' }).catch(() => {});
  expect((await crew.call('wait_job', { job_id: id })).status).toBe('needs_input');
  gate.open();
  await expect.poll(() => sleepers(crew)).toHaveLength(1);
  expect((await crew.call('check_job', { job_id: id })).status).toBe('running');
});

test('a follow-up on a skipped task sends its contract and files too', async () => {
  const crew = await startCrew({ script: byPrompt({ FIRST: { status: 400 }, SECOND: 'pong' }) });
  const tasks = [
    { id: 'first', agent: 'local', prompt: 'FIRST' },
    { id: 'second', agent: 'local', prompt: 'SECOND', after: ['first'], files: ['README.md'] },
  ];
  const { second } = tasksIn(await crew.call('ask_batch', { tasks, contract: 'CONTRACT' }));
  expect((await crew.call('message_job', { job_id: second.id, message: 'Go on.' })).status).toBe('done');
  expect(crew.model.requests.at(-1).prompt).toMatch(/^SECOND.*CONTRACT.*# A project.*Go on\.$/s);
});

test('a task that is taken up again while its batch runs is messaged and killed with that batch', async () => {
  const crew = await startCrew({ script: byPrompt({ QUICK: 'pong', SLOW: hang }) });
  const tasks = ['QUICK', 'SLOW'].map((prompt) => ({ id: prompt, agent: 'local', prompt }));
  const batch = await crew.call('ask_batch', { tasks, background: true });
  const quick = tasksIn(await crew.call('check_job', { job_id: batch.id })).QUICK;
  await crew.call('wait_job', { job_id: quick.id });
  await send(crew, quick, 'SLOW');
  await send(crew, batch, 'TO_ALL');
  expect((await crew.cli(['show', quick.id])).stdout).toContain('TO_ALL');
  await crew.call('kill_job', { job_id: batch.id });
  await expect.poll(() => recordOf(crew, quick.id).status).toBe('killed');
});
