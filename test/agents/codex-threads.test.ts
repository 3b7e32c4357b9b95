import { expect, test } from 'vitest';
import { byPrompt, hang, makeGate, reportsResult, runs, startCrew, steps } from '../rig/index.ts';

const ask = (crew, prompt, task) => crew.call('ask_codex', { prompt, ...task });
const pidsOf = (crew, pattern) => crew.processes().flatMap(({ pid, command }) => (pattern.test(command) ? pid : []));
const servers = (crew) => pidsOf(crew, /codex app-server/);

test('jobs share one process, in which none sees, stops or outlives another', async () => {
  const gate = makeGate();
  let isDropped = false;
  const script = byPrompt({
    SLEEPER: runs('echo private > /tmp/note; sleep 600'),
    THINKER: { raw: (response) => response.on('close', () => (isDropped = true)) },
    FAILER: { status: 401 },
    READER: steps(gate.before(runs('cat /tmp/note /proc/*/cmdline; touch new')), reportsResult),
  });
  const crew = await startCrew({ script, config: { idleProcesses: 0 } });
  const reader = await ask(crew, 'READER', { background: true });
  const sleeper = await ask(crew, 'SLEEPER', { background: true, writable: true, worktree: false });
  const thinker = await ask(crew, 'THINKER', { background: true });
  await expect.poll(() => pidsOf(crew, /^sleep 600/)).toHaveLength(1);
  await expect.poll(() => crew.model.requests).toHaveLength(3);
  const shared = servers(crew);
  expect(shared).toHaveLength(1);

  expect((await ask(crew, 'FAILER')).status).toBe('error');
  await crew.call('kill_job', { job_id: thinker.id });
  await expect.poll(() => isDropped).toBe(true);
  // Another server can go on with it while the first process lives.
  crew.model.script = (request) => (request.prompt.includes('Resume.') ? 'Resumed.' : script(request));
  const other = await crew.connect();
  expect((await other.call('message_job', { job_id: thinker.id, message: 'Resume.' })).text).toContain('Resumed.');
  gate.open();
  const read = await crew.call('wait_job', { job_id: reader.id });

  expect(read).toMatchObject({ status: 'done', text: expect.stringMatching(/note: No such file.*Read-only file/s) });
  expect(JSON.stringify(crew.model.requests.at(-1).body.input)).not.toMatch(/SLEEPER|THINKER|FAILER|sleep.{0,6}600/);
  expect(servers(crew)).toEqual(shared);
  expect(pidsOf(crew, /^sleep 600/)).toHaveLength(1);

  await crew.call('kill_job', { job_id: sleeper.id });
  expect(crew.agentProcesses()).toEqual([]);
});

test('a changed login or config is honoured while an older job still runs', async () => {
  const crew = await startCrew({ script: byPrompt({ OLD: hang, NEW: 'pong' }) });
  const config = `${crew.read('~/.codex/config.toml')}requires_openai_auth = true\n`;
  crew.write('~/.codex/config.toml', config);
  crew.write('~/.codex/auth.json', { OPENAI_API_KEY: 'first-key' });
  await ask(crew, 'OLD', { background: true });
  await expect.poll(() => crew.model.requests).toHaveLength(1);

  crew.write('~/.codex/auth.json', { OPENAI_API_KEY: 'second-key' });
  await ask(crew, 'NEW');
  expect(crew.model.requests.at(-1).headers.authorization).toBe('Bearer second-key');

  crew.write('~/.codex/config.toml', config.replace('model = "scripted"', 'model = "other"'));
  await ask(crew, 'NEW');
  expect(crew.model.requests.at(-1).model).toBe('other');
});

test('a secret that appears while a thread waits is hidden from it', async () => {
  const crew = await startCrew({ files: { '.gitignore': '.env\n' }, script: steps(runs('cat .env'), reportsResult) });
  const { id } = await ask(crew, 'Go.');
  crew.write('.env', 'KEY=late-secret\n');
  crew.model.script = steps(undefined, runs('cat .env'), reportsResult);

  const { text } = await crew.call('message_job', { job_id: id, message: 'Again.' });

  expect(text).toContain('Hidden');
  expect(text).not.toContain('late-secret');
});

test("a job that is resumed among other jobs' threads gets its own sandbox, not theirs", async () => {
  const script = byPrompt({ WRITER: hang, FILLER: 'pong', AGAIN: steps(runs('touch new'), reportsResult) });
  const crew = await startCrew({ script, config: { idleProcesses: 0 } });
  await ask(crew, 'WRITER', { background: true, writable: true, worktree: false });
  const { id } = await ask(crew, 'FILLER');
  await ask(crew, 'FILLER');

  const { text } = await crew.call('message_job', { job_id: id, message: 'AGAIN' });

  expect(text).toMatch(/^job_\w+ done.*Read-only file system/s);
  // Codex offers this argument to a thread that has a choice.
  expect(JSON.stringify(crew.model.requests.at(-1).body.tools)).not.toContain('environment_id');
  expect(servers(crew)).toHaveLength(1);
});
