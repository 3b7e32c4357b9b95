import { readdirSync, renameSync, rmSync, statSync } from 'node:fs';
import { expect, test } from 'vitest';
import {
  AGENTS,
  CREWMESH,
  hang,
  killProcess,
  makeGate,
  runs,
  startCrew,
  startWorld,
  steps,
  writes,
} from '../rig/index.ts';
import { ownerPid, recordOf, STATE, servers, sleepers } from './helpers.ts';

test('any server can list, check, wait for and kill a job that another started', async () => {
  const gate = makeGate();
  const crew = await startCrew({ script: ({ prompt }) => (prompt === 'slow' ? hang : gate.before('late')()) });
  const other = await crew.connect();
  const slow = await crew.call('ask_local', { prompt: 'slow', background: true });
  const late = await crew.call('ask_local', { prompt: 'late', background: true });
  await gate.reached;
  expect((await other.call('list_jobs', { status: 'active' })).text.split('\n')).toHaveLength(2);
  expect((await other.call('check_job', { job_id: late.id })).status).toBe('running');
  const waiting = other.call('wait_job', { job_id: late.id });
  expect((await other.call('kill_job', { job_id: slow.id })).status).toBe('killed');
  gate.open();
  expect((await waiting).text).toMatch(/ done .*\n\nlate$/);
  expect((await other.call('list_jobs', { status: 'completed' })).id).toBe(late.id);

  crew.write('../elsewhere/README.md', '');
  expect((await (await crew.connect({ cwd: crew.path('../elsewhere') })).call('list_jobs')).text).toBe('No jobs.');
});

test.each(AGENTS)(
  "if the server dies, %s is ended by the next process, and the job's output and conversation are kept",
  async (agent) => {
    const busy = (request) => ({ text: 'First finding.', ...runs('echo a > a.txt; sleep 600')(request) });
    const crew = await startCrew({ script: steps(busy, hang) });
    const { id } = await crew.call(`ask_${agent}`, { prompt: 'Remember 4711', owns: 'a.txt', background: true });
    await expect.poll(() => sleepers(crew)).toHaveLength(1);
    await expect.poll(async () => (await crew.cli(['show', id])).stdout).toContain('First finding.');
    killProcess(crew.host.pid, 'SIGSTOP');
    killProcess(ownerPid(crew, id));
    killProcess(crew.host.pid);

    const next = await crew.connect();
    expect((await next.call('wait_job', { job_id: id })).text).toMatch(
      / interrupted .*not landed: a.txt.*First finding\./s,
    );
    expect(crew.agentProcesses()).toEqual([]);

    crew.model.script = ({ texts }) => (texts.join().includes('4711') ? 'I remember.' : 'Who are you?');
    expect((await next.call('message_job', { job_id: id, message: 'Go on.' })).text).toMatch(/ done .*I remember\.$/s);
    expect(crew.read('a.txt')).toBe('a\n');
  },
);

test('a wait in another process ends when the owner dies, and the launcher cleans up at once', async () => {
  const crew = await startCrew({ script: () => hang });
  const { id } = await crew.call('ask_claude', { prompt: 'hi', background: true });
  const waiting = (await crew.connect()).call('wait_job', { job_id: id });
  await expect.poll(() => crew.model.requests).toHaveLength(1);
  killProcess(ownerPid(crew, id));
  expect((await waiting).status).toBe('interrupted');
  expect(crew.agentProcesses()).toEqual([]);
});

test("a process that only has a dead agent's pid is left alone", async () => {
  const world = await startWorld();
  const { child } = world.start('sleep', ['600']);
  world.write(`${STATE}/owners/${child.pid}-earlier/processes/${child.pid}_earlier_mark`, '');
  await world.cli(['jobs']);
  expect(readdirSync(world.path(`${STATE}/owners`))).toEqual([]);
  expect(sleepers(world)).toHaveLength(1);
});

test('an idempotency key gives one job, across processes, at once and after a restart', async () => {
  const world = await startWorld();
  const hosts = await Promise.all([world.connect(), world.connect(), world.connect()]);
  const task = { prompt: 'hi', idempotency_key: 'k' };
  const replies = await Promise.all([...hosts, ...hosts].map((host) => host.call('ask_local', task)));
  await Promise.all(hosts.map((host) => host.close()));
  const later = await world.connect();
  replies.push(await later.call('ask_local', { ...task, background: true }));
  expect(new Set(replies.map(({ id, status }) => `${id} ${status}`))).toEqual(new Set([`${replies[0].id} done`]));
  expect(world.model.requests).toHaveLength(1);
  expect(await later.call('ask_local', { ...task, prompt: 'other' })).toMatchObject({
    isError: true,
    text: expect.stringContaining('another task'),
  });
});

test('the store is private, versioned and holds no key, even one that a server quotes', async () => {
  const key = 'scripted-anthropic-key';
  const crew = await startCrew({ script: () => ({ status: 401, message: `Incorrect key ${key}` }) });
  const reply = await crew.call('ask_claude', { prompt: 'hi' });
  expect(reply.status).toBe('error');
  expect(reply.text).not.toContain(key);
  expect(recordOf(crew, reply.id).version).toBe(1);
  for (const folder of [STATE, `${STATE}/jobs/${reply.id}`])
    expect(statSync(crew.path(folder)).mode & 0o777).toBe(0o700);
  expect((await crew.run('grep', ['-r', key, crew.path(STATE)])).code).toBe(1);
});

test('jobs are pruned after 30 days, but never one whose work has not landed', async () => {
  const crew = await startCrew({ script: steps(writes('a.txt', 'a\n'), 'wrote') });
  const unlanded = await crew.call('ask_local', { prompt: 'hi', owns: 'a.txt', verify: 'false' });
  const [old, recent] = [
    await crew.call('ask_local', { prompt: 'hi' }),
    await crew.call('ask_local', { prompt: 'hi' }),
  ];
  await crew.host.close();
  await expect.poll(() => servers(crew)).toEqual([]);
  for (const { id } of [unlanded, old]) {
    crew.write(`${STATE}/jobs/${id}/record.json`, { ...recordOf(crew, id), endedAt: Date.now() - 31 * 86_400_000 });
  }
  const [today] = readdirSync(crew.path(`${STATE}/catalogue`));
  renameSync(crew.path(`${STATE}/catalogue/${today}`), crew.path(`${STATE}/catalogue/2020-01-01`));

  await (await crew.connect()).close();
  await expect.poll(() => readdirSync(crew.path(`${STATE}/jobs`)).sort()).toEqual([unlanded.id, recent.id].sort());
  expect((await crew.cli(['apply', unlanded.id])).stdout).toContain('a.txt');
});

test('a damaged or newer record is named, and other jobs go on', async () => {
  const crew = await startCrew();
  const ask = () => crew.call('ask_local', { prompt: 'hi' });
  const [damaged, newer, sound] = [await ask(), await ask(), await ask()];
  crew.write(`${STATE}/jobs/${damaged.id}/record.json`, '{"version":1,"id":');
  crew.write(`${STATE}/jobs/${newer.id}/record.json`, { ...recordOf(crew, newer.id), version: 2 });
  expect((await crew.call('wait_job', { job_id: damaged.id })).text).toContain('damaged');
  expect((await crew.call('wait_job', { job_id: newer.id })).text).toContain('newer crewmesh');
  expect((await crew.call('list_jobs')).text).toMatch(new RegExp(`^${sound.id}[^\n]*$`));
});

test('on a full disk, in a read-only project, the answer still arrives', async () => {
  const answer = 'Found it. '.repeat(300).trim();
  const world = await startWorld({ script: () => answer });
  world.write(`${STATE}/.keep`, '');
  const fillThenServe = `cat /dev/zero > "$0/filler" 2>/dev/null; exec "$@"`;
  const mounts = [
    '--dev-bind',
    '/',
    '/',
    '--size',
    '4096',
    '--tmpfs',
    world.path(STATE),
    '--ro-bind',
    world.project,
    world.project,
  ];
  const host = await world.connect({
    server: ['bwrap', ...mounts, 'sh', '-c', fillThenServe, world.path(STATE), process.execPath, CREWMESH, 'mcp'],
  });
  const reply = await host.call('ask_local', { prompt: 'hi' });
  expect(reply.text).toMatch(/ done .*could not be stored.*ENOSPC.*not saved/s);
  expect((await host.call('wait_job', { job_id: reply.id })).text).toContain(answer);
  // A CLI is never started without its restrictions, which are files.
  expect((await host.call('ask_claude', { prompt: 'hi' })).text).toMatch(/ error .*no space left/s);
});

test('a server that meets an uncaught exception ends its agents, though its host has gone', async () => {
  const world = await startWorld({ script: () => hang });
  world.write('../fault.cjs', `process.on('SIGUSR2', () => { throw new Error('a fault'); });`);
  const host = await world.connect({ env: { NODE_OPTIONS: `--require ${world.path('../fault.cjs')}` } });
  const { id } = await host.call('ask_claude', { prompt: 'hi', background: true });
  await expect.poll(() => world.model.requests).toHaveLength(1);
  await host.close();
  killProcess(ownerPid(world, id), 'SIGUSR2');
  await expect.poll(world.processes).toEqual([]);
  expect(recordOf(world, id)).toMatchObject({ status: 'interrupted', failure: expect.stringContaining('a fault') });
});

test("a background job can be reached after its host's temporary folder has gone", async () => {
  const world = await startWorld({ script: () => hang });
  world.write('../temporary/.keep', '');
  const host = await world.connect({ env: { TMPDIR: world.path('../temporary') } });
  const { id } = await host.call('ask_local', { prompt: 'hi', background: true });
  await host.close();
  rmSync(world.path('../temporary'), { recursive: true });
  expect((await world.cli(['kill', id])).stdout).toContain(`${id} killed`);
});
