import { rmSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { AGENTS, hang, killProcess, makeGate, runs, startCrew, steps, writes } from '../rig/index.ts';
import { COLD, recordOf, sleepers } from './helpers.ts';

// One sleeper ignores SIGTERM and one has left its process group.
const STUBBORN = `sh -c "trap '' TERM; setsid sleep 600 & sleep 601"`;
const speaksThenRuns = (request) => ({ text: 'First finding.', ...runs(STUBBORN)(request) });
const staysBusy = steps(speaksThenRuns, hang);

describe.each(AGENTS)('%s leaves no process', (agent) => {
  test('after kill_job, and keeps what it said', async () => {
    const crew = await startCrew({ script: staysBusy });
    const { id } = await crew.call(`ask_${agent}`, { prompt: 'hi', writable: true, background: true });
    await expect.poll(() => sleepers(crew)).toHaveLength(2);
    expect(await crew.call('kill_job', { job_id: id })).toMatchObject({ status: 'killed', isError: false });
    expect(crew.agentProcesses()).toEqual([]);
    expect(await crew.call('wait_job', { job_id: id })).toMatchObject({
      isError: true,
      text: expect.stringContaining('First finding.'),
    });
    expect(crew.git('status', '--short')).toBe('');
  });

  test('after a timeout, or a cancelled call', async () => {
    const crew = await startCrew({ script: () => hang });
    expect(await crew.call(`ask_${agent}`, { prompt: 'hi', timeout_ms: 700 })).toMatchObject({
      status: 'timed_out',
      isError: true,
    });
    expect(crew.agentProcesses()).toEqual([]);

    crew.model.script = staysBusy;
    const cancel = new AbortController();
    crew.call(`ask_${agent}`, { prompt: 'hi', writable: true }, { signal: cancel.signal }).catch(() => {});
    await expect.poll(() => sleepers(crew)).toHaveLength(2);
    cancel.abort();
    await expect.poll(async () => (await crew.call('list_jobs')).status).toBe('killed');
    expect(crew.agentProcesses()).toEqual([]);
  });
});

test('when the host is killed its foreground job stops, its background job verifies and lands, and the server exits', async () => {
  const gate = makeGate();
  const background = steps(writes('a.txt', 'a\n'), gate.before('wrote'));
  const crew = await startCrew({ script: (request) => (request.agent === 'local' ? background : staysBusy)(request) });
  const { id } = await crew.call('ask_local', {
    prompt: 'hi',
    owns: 'a.txt',
    verify: 'test -f a.txt',
    background: true,
  });
  crew.call('ask_codex', { prompt: 'hi', writable: true }).catch(() => {});
  await expect.poll(() => sleepers(crew)).toHaveLength(2);

  killProcess(crew.host.pid);
  await expect.poll(crew.agentProcesses).toEqual([]);
  gate.open();
  await expect.poll(crew.processes).toEqual([]);
  expect(recordOf(crew, id)).toMatchObject({ status: 'done', verified: { passed: true } });
  expect(crew.read('a.txt')).toBe('a\n');
  expect((await crew.cli(['jobs', '--status', 'failed'])).stdout).toMatch(/^job_\w+ killed · codex/);
});

test('cancelling a wait, or its timeout, leaves the job running', async () => {
  const gate = makeGate();
  const crew = await startCrew({ script: gate.before('late') });
  const { id } = await crew.call('ask_local', { prompt: 'hi', background: true });
  await gate.reached;
  await expect(crew.call('wait_job', { job_id: id }, { signal: AbortSignal.timeout(100) })).rejects.toThrow();
  expect((await crew.call('wait_job', { job_id: id, timeout_ms: 10 })).status).toBe('running');
  gate.open();
  expect((await crew.call('wait_job', { job_id: id })).status).toBe('done');
});

test('a queued job can be killed, and its slot is not lost', async () => {
  const gate = makeGate();
  const crew = await startCrew({ script: gate.before('late'), env: { CREWMESH_MAX_CONCURRENCY: '1' }, config: COLD });
  const ask = () => crew.call('ask_local', { prompt: 'hi', background: true });
  const [first, second, third] = [await ask(), await ask(), await ask()];
  await gate.reached;
  expect((await crew.call('check_job', { job_id: third.id })).status).toBe('queued');
  expect((await crew.call('kill_job', { job_id: second.id })).status).toBe('killed');
  gate.open();
  expect((await crew.call('wait_job', { job_ids: [first.id, third.id] })).isError).toBe(false);
  expect(crew.model.requests).toHaveLength(2);
});

test.each([{}, { writable: true }, { worktree: true }])(
  'a folder deleted mid-job is not brought back (%o)',
  async (rights) => {
    const gate = makeGate();
    const answer = 'Found it. '.repeat(100);
    const crew = await startCrew({ script: steps(writes('a.txt', 'a\n'), gate.before(answer)) });
    const asking = crew.call('ask_local', { prompt: 'hi', ...rights });
    await gate.reached;
    rmSync(crew.project, { recursive: true });
    gate.open();
    const reply = await asking;
    expect(reply.text).toContain(answer.trim());
    expect(reply.status).toBe(Object.keys(rights).length > 0 ? 'error' : 'done');
    expect(crew.exists('.')).toBe(false);
  },
);
