import { expect, test } from 'vitest';
import { byPrompt, hang, makeGate, reportsResult, runs, startCrew, steps, writes } from '../rig/index.ts';
import { COLD, statusesIn, tasksIn } from './helpers.ts';

const creates = (path, content = 'ok\n') => steps(writes(path, content), `wrote ${path}`);
const task = (id, agent, more) => ({ id, agent, prompt: `TASK_${id}`, ...more });
const writer = (id, agent, more) => task(id, agent, { owns: [`${id}.txt`], verify: `grep -q ok ${id}.txt`, ...more });

test('a mixed batch over a dirty repo lands exactly the passing tasks, in order', async () => {
  const crew = await startCrew({
    config: COLD,
    script: byPrompt({
      TASK_a: creates('a.txt'),
      TASK_b: creates('b.txt'),
      TASK_c: steps(runs('cat a.txt b.txt draft.txt > c.txt'), 'joined'),
      TASK_d: creates('d.txt', 'wrong\n'),
      TASK_e: creates('e.txt'),
      TASK_f: steps(runs('cat c.txt > f.txt'), 'copied'),
    }),
  });
  crew.write('README.md', 'staged\n');
  crew.git('add', 'README.md');
  crew.write('README.md', 'edited again\n');
  crew.write('draft.txt', 'untracked\n');
  const reply = await crew.call('ask_batch', {
    contract: 'THE CONTRACT',
    tasks: [
      writer('f', 'local', { after: ['c'] }),
      writer('a', 'claude'),
      writer('b', 'gemini'),
      writer('c', 'codex', { after: ['a', 'b'] }),
      writer('d', 'local'),
      writer('e', 'claude', { after: 'd' }),
    ],
  });
  expect(reply).toMatchObject({ status: 'verify_failed', isError: true });
  expect(statusesIn(reply)).toEqual({ a: 'done', b: 'done', c: 'done', d: 'verify_failed', e: 'skipped', f: 'done' });
  expect(crew.git('status', '--short')).toBe('MM README.md\n?? a.txt\n?? b.txt\n?? c.txt\n?? draft.txt\n?? f.txt\n');
  expect([crew.read('f.txt'), crew.read('README.md')]).toEqual(['ok\nok\nuntracked\n', 'edited again\n']);
  expect(crew.model.requests.every(({ texts }) => texts.join().includes('THE CONTRACT'))).toBe(true);
});

test('a race lands exactly one, and kills the rest', async () => {
  const together = makeGate();
  let arrived = 0;
  const meets = (request) => {
    if (++arrived === 3) together.open();
    return together.before('ready')(request);
  };
  const runner = (id) => steps(writes(`${id}.txt`, 'ok\n'), meets);
  const crew = await startCrew({
    script: byPrompt({ TASK_a: runner('a'), TASK_b: runner('b'), TASK_c: runner('c'), TASK_slow: hang }),
    // Otherwise a vendor that wins has a CLI started ahead for its next job.
    config: COLD,
  });
  const tasks = [task('a', 'claude'), task('b', 'codex'), task('c', 'local'), task('slow', 'gemini')];
  const reply = await crew.call('ask_batch', { race: true, verify: 'cat ?.txt', tasks });
  const statuses = statusesIn(reply);
  expect(reply.status).toBe('done');
  expect(Object.values(statuses).sort()).toEqual(['done', 'killed', 'killed', 'killed']);
  expect(crew.git('status', '--short')).toBe(`?? ${Object.keys(statuses).find((id) => statuses[id] === 'done')}.txt\n`);
  expect(crew.agentProcesses()).toEqual([]);
});

test('a small app is built from an empty folder that is no repo', async () => {
  const crew = await startCrew({
    git: false,
    files: {},
    script: byPrompt({
      TASK_scaffold: creates('package.json', '{"type":"module"}\n'),
      TASK_add: creates('src/add.js', 'export const add = (a, b) => a + b;\n'),
      TASK_show: creates('src/show.js', "export const show = (n) => 'sum ' + n;\n"),
      TASK_main: creates(
        'main.js',
        "import { add } from './src/add.js';\nimport { show } from './src/show.js';\nconsole.log(show(add(2, 3)));\n",
      ),
    }),
  });
  const module = (id, agent) =>
    task(id, agent, {
      after: ['scaffold'],
      files: ['package.json'],
      owns: `src/${id}.js`,
      verify: `node src/${id}.js`,
    });
  const reply = await crew.call('ask_batch', {
    verify: 'node main.js | tee leftover.txt | grep "sum 5"',
    tasks: [
      task('scaffold', 'local', { owns: 'package.json' }),
      module('add', 'codex'),
      module('show', 'claude'),
      task('main', 'gemini', { after: ['add', 'show'], owns: 'main.js' }),
    ],
  });
  expect(reply.text).toMatch(/^job_\w+ done · batch of 4.*\nverify: passed/);
  expect((await crew.run('node', ['main.js'])).stdout).toBe('sum 5\n');
  expect([crew.exists('.git'), crew.exists('leftover.txt')]).toEqual([false, false]);
});

test("if the batch's own verify fails, landed tasks stay and the reply gives its output", async () => {
  const crew = await startCrew({ script: creates('a.txt') });
  const reply = await crew.call('ask_batch', { tasks: [writer('a', 'local')], verify: 'echo does not fit; false' });
  expect(reply).toMatchObject({ status: 'verify_failed', text: expect.stringContaining('does not fit') });
  expect(crew.exists('a.txt')).toBe(true);
});

test('overlapping `owns` run one after the other', async () => {
  const appends = (line) => steps(runs(`mkdir -p src; echo ${line} >> src/log.txt`), 'wrote');
  const crew = await startCrew({ script: byPrompt({ TASK_a: appends('a'), TASK_b: appends('b') }) });
  const reply = await crew.call('ask_batch', {
    tasks: [task('a', 'local', { owns: 'src/**' }), task('b', 'local', { owns: 'src/log.txt' })],
  });
  expect(reply.status).toBe('done');
  expect(crew.read('src/log.txt')).toBe('a\nb\n');
});

test("a review is one call, also by the caller's own vendor, and a later task gets the findings", async () => {
  const script = byPrompt({
    TASK_sum: ({ prompt }) => `sum of ${prompt.match(/\w+ objects/g)}`,
    TASK_: ({ agent }) => `${agent} objects`,
  });
  const crew = await startCrew({ host: { name: 'claude-code' }, script });
  crew.write('README.md', 'changed\n');
  const tasks = [
    task('1', 'claude', { diff: 'main' }),
    task('2', 'codex', { diff: 'main', reasoning_effort: 'high' }),
    task('sum', 'local', { after: ['1', '2'] }),
  ];
  expect((await crew.call('ask_batch', { tasks })).text).toMatch(
    /\n\nclaude objects.*\n\ncodex objects.*\n\nsum of claude objects,codex objects$/s,
  );
});

test('a batch that is wrong anywhere starts nothing', async () => {
  const crew = await startCrew({ script: reportsResult });
  const good = task('good', 'local');
  for (const [tasks, cause, more] of [
    [[good, task('a', 'local', { after: 'b' }), task('b', 'local', { after: 'a' })], 'cycle: a → b → a'],
    [[good, task('a', 'local', { after: 'nobody' })], '"nobody"'],
    [[good, good], 'Two tasks have the id'],
    [[good, task('a', 'local', { files: 'missing' })], 'Task a: `files`:'],
    [[good, task('a', 'codex', { approval_mode: 'plan', writable: true })], 'Task a: `approval_mode`'],
    [[good, task('a', 'local', { onws: 'a' })], 'Did you mean `owns`'],
    [[good, task('a', 'nobody')], 'agent'],
    [[good, task('a', 'local', { writable: true, worktree: false })], 'private copy', { race: true }],
    [Array.from({ length: 1001 }, (_, n) => task(`t${n}`, 'local')), '1000'],
    [[], '`tasks` is required'],
  ]) {
    expect(await crew.call('ask_batch', { tasks, ...more })).toMatchObject({
      isError: true,
      text: expect.stringContaining(cause),
    });
  }
  expect((await crew.call('list_jobs')).text).toBe('No jobs.');
});

test('a batch is a job: check, wait for any, and kill work on it', async () => {
  const crew = await startCrew({ script: byPrompt({ TASK_quick: 'quick', TASK_slow: hang }) });
  const tasks = [task('quick', 'local'), task('slow', 'local'), task('last', 'local', { after: 'slow' })];
  const batch = await crew.call('ask_batch', { tasks, background: true });
  const { quick, slow } = tasksIn(await crew.call('check_job', { job_id: batch.id }));
  const any = await crew.call('wait_job', { job_ids: [slow.id, quick.id], any: true });
  expect(statusesIn(any)).toEqual({ quick: 'done', slow: 'running' });
  const killed = await crew.call('kill_job', { job_id: batch.id });
  expect(killed.status).toBe('killed');
  expect(statusesIn(killed)).toEqual({ quick: 'done', slow: 'killed', last: 'killed' });
});

test('a task that waited for the owner of its files is shown them as they are now', async () => {
  const crew = await startCrew({ script: byPrompt({ TASK_a: creates('README.md', 'NEWER\n'), TASK_b: 'read' }) });
  const tasks = ['a', 'b'].map((id) => task(id, 'local', { owns: 'README.md', files: 'README.md' }));
  await crew.call('ask_batch', { tasks });
  expect(crew.model.requests.at(-1).texts[0]).toMatch(/TASK_b.*NEWER/s);
});

test('a writer that changes nothing does not win a race', async () => {
  const gate = makeGate();
  const crew = await startCrew({
    script: byPrompt({ TASK_idle: 'I give up.', TASK_a: gate.before(creates('a.txt')) }),
  });
  const tasks = [task('idle', 'local'), task('a', 'local', { after: [] })];
  const batch = await crew.call('ask_batch', { race: true, verify: 'true', tasks, background: true });
  await crew.call('wait_job', { job_id: tasksIn(await crew.call('check_job', { job_id: batch.id })).idle.id });
  gate.open();
  expect(statusesIn(await crew.call('wait_job', { job_id: batch.id })).a).toBe('done');
  expect(crew.exists('a.txt')).toBe(true);
});

test("diff, apply and undo take a batch's id, but land no failed work, of which a skipped task is told", async () => {
  const crew = await startCrew({
    script: byPrompt({
      TASK_b: steps(runs('echo ok >> a.txt'), 'added'),
      TASK_a: creates('a.txt'),
      TASK_c: creates('c.txt'),
      TASK_d: steps(writes('d.txt', 'd\n'), 'BLOCKED: it is too hard'),
    }),
  });
  const call = (tool, { id }) => crew.call(tool, { job_id: id });
  const tasks = [writer('a', 'local'), writer('c', 'local'), task('b', 'local', { writable: true, after: ['a'] })];
  const batch = await crew.call('ask_batch', { tasks, land: false });

  await call('apply_job', batch);
  expect(statusesIn(await call('wait_job', batch))).toEqual({ a: 'done', c: 'done', b: 'ready' });
  await call('apply_job', batch);
  expect((await call('wait_job', batch)).status).toBe('done');
  crew.write('../work.patch', (await crew.cli(['diff', batch.id])).stdout);
  await call('undo_job', batch);
  expect(crew.git('status', '--short')).toBe('');
  crew.git('apply', '../work.patch');
  expect([crew.read('a.txt'), crew.read('c.txt')]).toEqual(['ok\nok\n', 'ok\n']);

  const failed = await crew.call('ask_batch', { tasks: [writer('d', 'local'), task('e', 'local', { after: ['d'] })] });
  expect((await call('apply_job', failed)).text).toContain('has work that did not pass: d (');
  expect(crew.exists('d.txt')).toBe(false);

  await crew.call('message_job', { job_id: tasksIn(failed).e.id, message: 'Go ahead.' });
  expect(crew.model.requests.at(-1).texts.join()).toMatch(/task="d" status="blocked".*too hard.*Not landed: d\.txt/s);
});
