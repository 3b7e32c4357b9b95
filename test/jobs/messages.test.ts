import { rmSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import {
  AGENTS,
  byPrompt,
  calls,
  hang,
  makeGate,
  reportsResult,
  runs,
  startCrew,
  steps,
  writes,
} from '../rig/index.ts';
import { COLD, recordOf, STATE, statusesIn, tasksIn, timesSeen } from './helpers.ts';

describe.each(AGENTS)('%s', (agent) => {
  test('takes a follow-up, here and from another process, with the same rights', async () => {
    const recall = ({ texts }) => `heard ${texts.join().match(/WORD\d/g)}`;
    const crew = await startCrew({ script: byPrompt({ WRITE: steps(writes('a.txt', 'a\n'), recall), WORD: recall }) });
    const { id } = await crew.call(`ask_${agent}`, { prompt: 'WORD1' });
    expect((await crew.call('message_job', { job_id: id, message: 'WORD2' })).text).toMatch(
      new RegExp(`^${id} done .*heard WORD1,WORD2$`, 's'),
    );
    expect((await crew.cli(['message', id, 'WRITE WORD3'])).stdout).toContain('heard WORD1,WORD2,WORD3');
    expect((await crew.call('message_job', { job_id: id, message: 'WORD4' })).text).toContain(
      'heard WORD1,WORD2,WORD3,WORD4',
    );
    expect(crew.exists('a.txt')).toBe(false);
  });

  test('can be steered, and gets each message once', async () => {
    const gate = makeGate();
    const crew = await startCrew({ script: steps(gate.before(runs('touch a.txt')), 'finished'), config: COLD });
    const { id } = await crew.call(`ask_${agent}`, { prompt: 'hi', writable: true, background: true });
    await gate.reached;
    await crew.call('message_job', { job_id: id, message: 'STEER_ONE', background: true });
    await (await crew.connect()).call('message_job', { job_id: id, message: 'STEER_TWO', background: true });
    gate.open();
    const reply = await crew.call('wait_job', { job_id: id });
    expect(reply.status).toBe('done');
    expect(reply.text).not.toContain('not delivered');
    expect([timesSeen(crew, 'STEER_ONE'), timesSeen(crew, 'STEER_TWO')]).toEqual([1, 1]);
    expect((await crew.cli(['show', id])).stdout).toMatch(
      /test-host asked \w+ \(writes its folder\): hi.*STEER_ONE.*STEER_TWO/s,
    );
  });

  test('can ask the lead a question', async () => {
    const crew = await startCrew({
      script: steps(calls('message_job', { job_id: 'lead', message: 'Tabs or spaces?' }), reportsResult),
      config: COLD,
    });
    crew.write('~/.gemini/trustedFolders.json', { [crew.project]: 'TRUST_FOLDER' });
    const asked = await crew.call(`ask_${agent}`, { prompt: 'hi', crew_tools: true });
    expect(asked).toMatchObject({
      status: 'needs_input',
      isError: false,
      text: expect.stringContaining('Tabs or spaces?'),
    });
    expect((await crew.call('message_job', { job_id: asked.id, message: 'Spaces.' })).text).toMatch(
      / done .*RESULT .*Spaces\./s,
    );
    expect(crew.agentProcesses()).toEqual([]);
  });

  test('says so when the conversation is lost', async () => {
    const crew = await startCrew({ config: COLD });
    const { id } = await crew.call(`ask_${agent}`, { prompt: 'hi' });
    for (const history of [
      '~/.claude/projects',
      '~/.codex/sessions',
      '~/.gemini/tmp',
      `${STATE}/jobs/${id}/history-${recordOf(crew, id).session}.jsonl`,
    ]) {
      rmSync(crew.path(history), { recursive: true, force: true });
    }
    expect(await crew.call('message_job', { job_id: id, message: 'more' })).toMatchObject({
      status: 'error',
      text: expect.stringContaining('lost'),
    });
    expect(crew.model.requests).toHaveLength(1);
  });
});

test('follow-ups that arrive at once, from several processes, are each delivered once', async () => {
  const crew = await startCrew();
  const hosts = [crew.host, await crew.connect(), await crew.connect()];
  const { id } = await crew.call('ask_local', { prompt: 'hi' });
  const messages = Array.from({ length: 18 }, (_, n) => `NOTE_${n}_`);
  const replies = await Promise.all(
    messages.map((message, n) => hosts[n % 3].call('message_job', { job_id: id, message })),
  );
  expect(replies.map(({ status }) => status)).toEqual(messages.map(() => 'done'));
  expect(messages.map((message) => timesSeen(crew, message))).toEqual(messages.map(() => 1));
});

test('a message that a killed job never got comes with the next follow-up, and so does the task', async () => {
  const crew = await startCrew({
    script: ({ prompt }) => (prompt === 'block' ? hang : 'pong'),
    env: { CREWMESH_MAX_CONCURRENCY: '1' },
  });
  const blocker = await crew.call('ask_local', { prompt: 'block', background: true });
  const { id } = await crew.call('ask_local', { prompt: 'TASK', background: true });
  await crew.call('message_job', { job_id: id, message: 'EARLY', background: true });
  expect((await crew.call('kill_job', { job_id: id })).text).toContain('1 message not delivered');
  await crew.call('kill_job', { job_id: blocker.id });
  expect((await crew.call('message_job', { job_id: id, message: 'LATE' })).text).toMatch(
    / done .*task was sent again/s,
  );
  expect(crew.model.requests.at(-1).prompt).toBe('TASK\n\nEARLY\n\nLATE');
});

test('in a batch, a task reaches another task and the lead, and the lead reaches all', async () => {
  const gate = makeGate();
  const heard = ({ texts }) => `heard ${texts.slice(1).join(' | ')}`;
  const crew = await startCrew({
    script: byPrompt({
      TALKER: steps(
        calls('message_job', { job_id: 'listener', message: 'psst' }),
        calls('message_job', { job_id: 'lead', message: 'May I?' }),
        reportsResult,
      ),
      LISTENER: gate.before(heard),
    }),
  });
  const tasks = [
    { id: 'listener', agent: 'local', prompt: 'LISTENER' },
    { id: 'talker', agent: 'local', prompt: 'TALKER', crew_tools: true },
  ];
  const asked = await crew.call('ask_batch', { tasks });
  expect(asked).toMatchObject({ status: 'needs_input', text: expect.stringContaining('May I?') });
  expect(Object.keys(tasksIn(asked))).toEqual(['talker']);
  await crew.call('message_job', { job_id: asked.id, message: 'Go ahead.', background: true });
  gate.open();
  const reply = await crew.call('wait_job', { job_id: asked.id });
  expect(statusesIn(reply)).toEqual({ listener: 'done', talker: 'done' });
  expect(reply.text).toMatch(/heard Message from task talker: psst.*Go ahead\..*RESULT Go ahead\./s);
});
