import { expect, test } from 'vitest';
import { byPrompt, CREWMESH, hang, makeGate, parseReply, runs, startWorld, steps, writes } from '../rig/index.ts';

const inShell = (world, line) =>
  world.run('bash', ['-c', `set -o pipefail; crewmesh() { "${process.execPath}" "${CREWMESH}" "$@"; }; ${line}`]);
const json = async (world, ...args) => JSON.parse((await world.cli([...args, '--json'])).stdout);

test('run prints the answer on stdout as it is, and plain progress on stderr', async () => {
  const gate = makeGate();
  const answer = 'Use \x1b[1mmessage_job\x1b[0m and `writable`.';
  const world = await startWorld({ script: steps(runs('echo 안녕'), gate.before(answer)) });

  const { child, done } = world.start(process.execPath, [CREWMESH, 'run', 'Greet']);
  child.stderr.on('data', (chunk) => String(chunk).includes('echo 안녕') && gate.open());
  const { code, stdout, stderr } = await done;

  expect(code).toBe(0);
  expect(stdout).toMatch(/^job_\w{8} done · local scripted · /);
  expect(stdout.split('\n\n')[1]).toBe(`${answer}\n`);
  expect(stderr).toMatch(/^(job_\w{8} (queued|running) [^\p{Cc}]*\n)+$/u);
});

test('a task comes from stdin; beside a typed one, stdin is added or said to be left out', async () => {
  const world = await startWorld();
  const lastPrompt = () => world.model.requests.at(-1).prompt;

  await world.cli(['run'], { input: '\uFEFF--한글 $(task)' });
  expect(lastPrompt()).toBe('--한글 $(task)');

  await inShell(world, 'echo the log | crewmesh run Explain --stdin');
  expect(lastPrompt()).toBe('Explain\n\nthe log\n');

  expect((await inShell(world, 'echo the log | crewmesh run Explain')).stderr).toContain('--stdin adds it');
  expect(lastPrompt()).toBe('Explain');

  expect(await inShell(world, 'crewmesh run < /dev/zero')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('over the limit'),
  });
});

test('flags reach the task, and diff, undo and apply move its work', async () => {
  const world = await startWorld({ script: steps(writes('a.txt', 'new\n'), 'Wrote it.\x9b') });
  const flags = ['--owns', 'a.txt', '--verify', 'test -f a.txt', '--files', 'README.md', '--timeout-ms', '60000'];

  const { stdout } = await world.cli(['run', 'Write', ...flags, '--model', 'other', '--json']);

  const job = JSON.parse(stdout);
  expect(stdout).not.toContain('\x9b');
  expect(job).toMatchObject({
    status: 'done',
    answer: 'Wrote it.\x9b',
    changes: [{ path: 'a.txt', kind: 'added', added: 1 }],
    verified: { passed: true, tries: 1 },
  });
  expect(world.model.requests[0]).toMatchObject({ model: 'other', prompt: expect.stringContaining('# A project') });
  expect((await world.cli(['diff', job.id])).stdout).toContain('\n+new\n');
  expect(await json(world, 'undo', job.id)).toMatchObject({ changes: [{ path: 'a.txt', kind: 'deleted' }] });
  expect(world.exists('a.txt')).toBe(false);
  expect((await world.cli(['apply', job.id])).stdout).toBe('changed: a.txt (+1)\n');
  expect(world.read('a.txt')).toBe('new\n');
});

test('a background job is listed, waited for, killed, followed up, shown and counted', async () => {
  const world = await startWorld({ script: byPrompt({ Think: hang, 'Just answer': 'Forty-two.' }) });

  const started = await world.cli(['run', 'Think', '--background']);
  const { id } = parseReply(started.stdout);
  expect(started).toMatchObject({
    code: 0,
    stdout: expect.stringContaining(`\`crewmesh wait ${id}\` gives the result`),
  });
  await expect.poll(() => world.model.requests).toHaveLength(1);
  expect(await json(world, 'jobs', '--status', 'active')).toMatchObject([{ id, status: 'running' }]);
  expect((await world.cli(['jobs'], { cwd: world.bin })).stdout).toContain('--all');
  expect((await world.cli(['jobs', '--all'], { cwd: world.bin })).stdout).toContain(id);
  expect((await world.cli(['wait', id, '--timeout-ms', '1'])).code).toBe(3);
  const waiting = world.start(process.execPath, [CREWMESH, 'wait', id]);
  waiting.child.stderr.once('data', () => waiting.child.kill('SIGINT'));
  expect(await waiting.done).toMatchObject({ code: 130, stdout: expect.stringContaining(`${id} running`) });

  expect(await world.cli(['kill', id])).toMatchObject({ code: 0, stdout: expect.stringContaining(`${id} killed`) });
  expect(await world.cli(['wait', id])).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('`crewmesh message` takes it up again'),
  });

  expect(await world.cli(['message', id], { input: 'Just answer' })).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('Forty-two.'),
  });
  expect((await world.cli(['show', id])).stdout).toMatch(
    /asked local \(read-only\): Think\n.*killed.*message from the command line: Just answer\n.*said: Forty-two.\n.*done\n$/s,
  );
  expect(await json(world, 'usage')).toMatchObject([
    { agent: 'local', project: world.project, runs: 2, inputTokens: 100 },
  ]);
  expect((await world.cli(['usage'])).stdout).toMatch(/^day +agent +runs.*\n[\d-]{10} +local +2 +100 +20 +- /);
});

test('wait --any gives the job that ended, beside the one that goes on', async () => {
  const world = await startWorld({ script: byPrompt({ slow: hang, quick: 'First.' }) });
  const jobs = [await json(world, 'run', 'slow', '--background'), await json(world, 'run', 'quick', '--background')];

  const { code, stdout } = await world.cli(['wait', ...jobs.map(({ id }) => id), '--any', '--json']);

  expect(code).toBe(0);
  expect(JSON.parse(stdout)).toMatchObject([{ status: 'running' }, { status: 'done', answer: 'First.' }]);
});

test('Ctrl-C ends the job, its CLI and its shell', async () => {
  const world = await startWorld({ script: runs('sleep 4321') });
  const { child, done } = world.start(process.execPath, [CREWMESH, 'run', 'Sleep', '--agent', 'claude']);
  await expect.poll(() => world.processes().map(({ command }) => command)).toContain('sleep 4321');

  child.kill('SIGINT');

  expect(await done).toMatchObject({ code: 130, stdout: expect.stringMatching(/^job_\w{8} killed/) });
  expect(world.processes()).toEqual([]);
});

test('a reader that leaves is no failure; a full disk is', async () => {
  const world = await startWorld({ script: () => 'long '.repeat(100_000) });

  expect((await inShell(world, 'crewmesh run Talk 2>&1 | true')).code).toBe(0);
  expect(await inShell(world, 'crewmesh run Talk > /dev/full')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('could not be written'),
  });
  expect(await json(world, 'jobs')).toMatchObject([{ status: 'done' }, { status: 'done' }]);
});

test('watch in a pipe prints each change, sees an owner die, and ends with its reader', async () => {
  const world = await startWorld({ script: byPrompt({ Think: hang, Answer: 'Yes.' }) });
  const watch = world.start(process.execPath, [CREWMESH, 'watch']);
  watch.done.catch(() => {});
  let printed = '';
  watch.child.stdout.on('data', (chunk) => {
    printed += chunk;
  });

  const owner = world.start(process.execPath, [CREWMESH, 'run', 'Think']);
  await expect.poll(() => printed).toMatch(/^job_\w{8} running/m);
  owner.child.kill('SIGKILL');
  await expect.poll(() => printed).toMatch(/^job_\w{8} interrupted/m);
  expect(printed).toMatch(/^(job_[^\p{Cc}]*\n)+$/u);

  watch.child.stdout.destroy();
  await world.cli(['run', 'Answer']);
  await expect.poll(() => watch.child.exitCode).toBe(0);
});
