import { readdirSync } from 'node:fs';
import { expect, test } from 'vitest';
import {
  byPrompt,
  calls,
  makeGate,
  registerHosts,
  reportsResult,
  runHost,
  startHost,
  startWorld,
  steps,
  writes,
} from '../rig/index.ts';

const NOTICE = 'notice from crewmesh';
const inBackground = calls('ask_local', { prompt: 'WORK', background: true });
const idIn = (text) => /job_\w{8}/.exec(text)[0];
const watchers = (world) => world.processes().filter(({ command }) => command.endsWith('hook wake'));
const leadSaw = (world, text) =>
  world.model.requests.filter(({ agent, body }) => agent === 'claude' && JSON.stringify(body).includes(text));

/** A Claude Code session that stays open between turns. */
function openSession(world, prompt) {
  const args = ['--input-format', 'stream-json', '--output-format', 'stream-json', '--verbose'];
  const { child } = startHost(world, 'claude', null, { args });
  let output = '';
  child.stdout.on('data', (chunk) => {
    output += chunk;
  });
  const say = (content) =>
    child.stdin.write(`${JSON.stringify({ type: 'user', message: { role: 'user', content } })}\n`);
  say(prompt);
  const answers = () =>
    output
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line))
      .filter(({ type }) => type === 'result')
      .map(({ result }) => result);
  return { say, answers };
}

test('a background job that ends wakes an idle Claude Code', async () => {
  const gate = makeGate();
  const collect = (request) => calls('wait_job', { job_id: idIn(request.results[0]) })(request);
  const lead = (request) =>
    (JSON.stringify(request.body).includes(NOTICE)
      ? steps(inBackground, collect, reportsResult)
      : steps(inBackground, 'idle now'))(request);
  const world = await startWorld({
    script: (request) => (request.agent === 'local' ? gate.before('the late answer') : lead)(request),
  });
  await registerHosts(world, ['claude']);

  const session = openSession(world, 'LEAD');
  await expect.poll(session.answers).toEqual(['idle now']);
  gate.open();
  await expect.poll(session.answers).toEqual(['idle now', expect.stringContaining('the late answer')]);
  expect(JSON.stringify(leadSaw(world, NOTICE)[0].body)).toMatch(/job_\w{8} done/);
});

/** A lead starts a job, and once the hook watches it, calls wait_job with `options`. */
async function startThenWait(options) {
  const [work, wait] = [makeGate(), makeGate()];
  const collect = (request) => calls('wait_job', { job_id: idIn(request.results[0]), ...options })(request);
  const lead = steps(inBackground, wait.before(collect), 'over');
  const world = await startWorld({ script: byPrompt({ LEAD: lead, WORK: work.before('done'), LAST: 'last' }) });
  await registerHosts(world, ['claude']);
  const notes = () => readdirSync(world.path('~/.local/state/crewmesh/wakes'));
  const session = openSession(world, 'LEAD');
  await expect.poll(notes).toHaveLength(1);
  wait.open();

  async function finishAndCountNotices({ expected } = {}) {
    work.open();
    // Claude Code learns that a hook has ended a moment after it has, and a prompt could get in between.
    if (expected) await expect.poll(() => leadSaw(world, NOTICE)).not.toEqual([]);
    await expect.poll(session.answers).toContain('over');
    await expect.poll(() => watchers(world)).toEqual([]);
    session.say('LAST');
    await expect.poll(() => session.answers().at(-1)).toBe('last');
    return JSON.stringify(world.model.requests.at(-1).body).split(NOTICE).length - 1;
  }
  return { session, notes, finishAndCountNotices };
}

test('a lead is not woken by a job that it is waiting for', async () => {
  const { notes, finishAndCountNotices } = await startThenWait({});
  await expect.poll(notes).toEqual([]);
  expect(await finishAndCountNotices()).toBe(0);
});

test('a lead whose wait ran out is woken, once', async () => {
  const { session, finishAndCountNotices } = await startThenWait({ timeout_ms: 1 });
  await expect.poll(session.answers).toEqual(['over']);
  expect(await finishAndCountNotices({ expected: true })).toBe(1);
});

test("boss mode reminds Claude Code and blocks its edits, but not a worker's", async () => {
  const world = await startWorld();
  const delegate = calls('ask_batch', {
    tasks: [{ id: 'a', agent: 'claude', prompt: 'WORK', writable: true, worktree: false }],
  });
  world.model.script = byPrompt({
    LEAD: steps(writes(world.path('lead.txt'), 'x\n'), delegate, ({ results }) => results[0]),
    WORK: steps(writes(world.path('worker.txt'), 'x\n'), 'written'),
    ALONE: steps(writes(world.path('lead.txt'), 'x\n'), 'written'),
  });
  await registerHosts(world, ['claude']);
  const args = ['--permission-mode', 'acceptEdits'];

  expect((await world.cli(['boss', 'on'])).stdout).toContain('Boss mode is on');
  expect((await runHost(world, 'claude', 'LEAD', { args })).stdout).toContain('Boss mode is on');
  expect(leadSaw(world, 'Boss mode is on')[0]).toBe(world.model.requests[0]);
  expect([world.exists('lead.txt'), world.exists('worker.txt')]).toEqual([false, true]);
  expect(leadSaw(world, 'Boss mode is on').filter(({ prompt }) => prompt.includes('WORK'))).toEqual([]);

  await world.cli(['boss', 'off']);
  await runHost(world, 'claude', 'ALONE', { args });
  expect(world.exists('lead.txt')).toBe(true);
});

test('the boss hook spares workers and plans, and a broken config blocks no prompt', async () => {
  const world = await startWorld({ config: { boss: true } });
  const edit = (path, env) =>
    world.cli(['hook', 'boss'], {
      env,
      input: JSON.stringify({ hook_event_name: 'PreToolUse', tool_input: { file_path: world.path(path) } }),
    });
  expect((await edit('a.js')).stdout).toContain('deny');
  expect((await edit('a.js', { CREWMESH_BOSS: '0' })).stdout).toBe('');
  expect((await edit('a.js', { CREWMESH_TREE: 'a worker' })).stdout).toBe('');
  expect((await edit('~/.claude/plans/a.md')).stdout).toBe('');
  world.configure('{ "boss": /* on */ true, broken');
  expect(await edit('a.js')).toMatchObject({ code: 1, stderr: expect.stringContaining('config.json, line 1') });
});

test('with boss mode off, its hook takes a large edit and does not load the program', async () => {
  const world = await startWorld();
  const input = JSON.stringify({ hook_event_name: 'PreToolUse', tool_input: { content: 'x'.repeat(1e6) } });

  for (const config of [undefined, { boss: false }]) {
    if (config) world.configure(config);
    expect(await world.cli(['hook', 'boss'], { input })).toEqual({ code: 0, stdout: '', stderr: '' });
  }

  expect(world.exists('~/.local/state/crewmesh/code-cache')).toBe(false);
  expect((await world.cli(['hook', 'boss'], { input, env: { CREWMESH_BOSS: '1' } })).stdout).toContain('deny');
  expect(world.exists('~/.local/state/crewmesh/code-cache')).toBe(true);
});
