// A task's `reviewer`, and `best`: what may land.
import { expect, test } from 'vitest';
import { statusesIn, tasksIn } from '../jobs/helpers.ts';
import { byPrompt, makeGate, runs, startCrew, steps, writes } from '../rig/index.ts';
import { BUGGY, DROPS_FIRST, isReviewer, listed, OUTAGE, report, SOUND, sumOf } from './helpers.ts';

const START = sumOf('[]');
const GUESS = { file: 'math.js', quote: 'x * 2', severity: 'low', problem: 'GUESSWORK about overflow' };

test('only reproduced findings go back to the worker, twice at most, and what remains holds the work', async () => {
  let [reviewer, worker] = [() => report(DROPS_FIRST, GUESS), steps(writes('math.js', BUGGY), 'It is right as it is.')];
  const crew = await startCrew({
    files: { 'math.js': START },
    script: (request) => (isReviewer(request) ? reviewer : worker)(request),
  });
  // With one slot, the writer has to lend it to its reviewer.
  crew.configure({
    providers: { one: { baseUrl: crew.env.CREWMESH_BASE_URL, maxConcurrency: 1 } },
    workers: { small: { provider: 'one', model: 'scripted' } },
  });
  const task = { prompt: 'Write sum.', worker: 'small', reviewer: 'small', verify: 'true' };
  const ask = (more) => crew.call('ask_local', { ...task, ...more });

  const held = await ask();
  expect(held.text).toMatch(/^job_\w+ ready .*reproduced 1 finding that it has not mended.*not landed: math\.js/s);
  expect(listed(held).map(([verdict]) => verdict)).toEqual(['reproduced', 'unproved']);
  const told = crew.model.requests.at(-1).texts.filter((text) => text.includes('A reviewer reproduced'));
  expect(told).toEqual(Array(2).fill(expect.stringContaining(DROPS_FIRST.proof)));
  expect(told.join()).not.toContain('GUESSWORK');

  // A second review that misses the defect does not let it through.
  reviewer = () => report();
  expect((await crew.call('message_job', { job_id: held.id, message: 'Go on.' })).status).toBe('ready');

  const gate = makeGate();
  reviewer = gate.before(report());
  const { id } = await ask({ background: true });
  await gate.reached;
  expect((await crew.call('kill_job', { job_id: id })).status).toBe('killed');
  expect((await crew.call('list_jobs')).text).not.toMatch(/running|queued/);

  reviewer = () => OUTAGE;
  expect((await ask()).text).toMatch(/^job_\w+ ready .*Its review did not succeed/s);
  reviewer = () => 'Fine, I think.';
  expect((await ask()).status).toBe('ready');
  expect((await ask({ worktree: false })).text).toContain('cannot wait for its `reviewer`');
  expect((await ask({ reviewer: 'nobody' })).text).toContain('no agent "nobody"');
  expect(crew.read('math.js')).toBe(START);

  reviewer = () => report(DROPS_FIRST, GUESS);
  worker = ({ prompt, results, ...request }) =>
    results.length > Number(prompt.includes('A reviewer'))
      ? 'wrote'
      : writes('math.js', results.length === 0 ? BUGGY : SOUND)(request);
  const mended = await ask({ reviewer: 'claude' });
  expect(mended.text).toMatch(/^job_\w+ done .*review: 1 reproduced and mended, 1 unproved.*GUESSWORK/s);
  expect(crew.read('math.js')).toBe(SOUND);
});

const testOf = (condition) => `echo 'require("assert")(require("../math.js").${condition})'`;
const candidate = (code, name, condition) =>
  steps(writes('math.js', code), runs(name ? `${testOf(condition)} > test/${name}.js` : 'true'), 'wrote');
const PROJECT = { 'math.js': START, 'test/old.js': 'require("assert")(require("../math.js").sum([0, 2]) === 2)\n' };
const VERIFY = 'for file in test/*.js; do node $file || exit 1; done';
const LONG = `// Adds up\n// every item.\n${SOUND}`;

test('`best` lands a slow, correct candidate over a quick, shallow one, and the other can still be applied', async () => {
  const gate = makeGate();
  const crew = await startCrew({
    files: PROJECT,
    script: byPrompt({
      QUICK: candidate(BUGGY, 'quick', 'sum([]) === 0'),
      SLOW: gate.before(candidate(LONG, 'slow', 'sum([1, 2]) === 3')),
      BROKEN: 'BLOCKED: no idea',
      RIGHT: candidate(LONG, 'right', 'sum([1, 2]) === 3'),
      WRONG: candidate(BUGGY, 'wrong', 'sum([1, 2]) === 2'),
    }),
  });
  const tasks = Object.entries({ quick: 'local', slow: 'codex', broken: 'local' }).map(([id, agent]) => ({
    id,
    agent,
    prompt: id.toUpperCase(),
  }));
  const { id } = await crew.call('ask_batch', { tasks, best: true, verify: VERIFY, background: true });
  const check = () => crew.call('check_job', { job_id: id });
  await expect.poll(async () => statusesIn(await check()).quick, { timeout: 60_000 }).toBe('ready');
  gate.open();

  const reply = await crew.call('wait_job', { job_id: id });

  expect(reply).toMatchObject({ status: 'done', isError: false });
  expect(statusesIn(reply)).toEqual({ quick: 'ready', slow: 'done', broken: 'blocked' });
  expect(reply.text).toMatch(
    /\| 1 \| slow .*\| 2 of 2 \| 4 \|\n\| 2 \| quick .*\| 1 of 2, fails those of slow \| 2 \|/,
  );
  expect(crew.git('status', '--short')).toBe(' M math.js\n?? test/slow.js\n');
  await crew.call('undo_job', { job_id: tasksIn(reply).slow.id });
  await crew.call('apply_job', { job_id: tasksIn(reply).quick.id });
  expect(crew.read('math.js')).toBe(BUGGY);

  await crew.call('undo_job', { job_id: tasksIn(reply).quick.id });
  const rivals = ['RIGHT', 'WRONG'].map((prompt) => ({ agent: 'local', prompt }));
  const tied = await crew.call('ask_batch', { tasks: rivals, best: true, verify: VERIFY });
  expect(tied.text).toMatch(/^job_\w+ ready .*\n.*fail each other's new tests/);
  expect(crew.git('status', '--short')).toBe('');
});

test('with equal tests `best` goes by findings and then by size, and lands nothing that has to wait', async () => {
  const gate = makeGate();
  const worker = byPrompt({
    BUGGY: candidate(BUGGY),
    LONG: candidate(LONG),
    WORDY: candidate(`// More.\n${LONG}`),
    GATED: gate.before(candidate(SOUND)),
    CHEAT: steps(runs('echo > test/old.js'), 'wrote'),
  });
  const script = (request) => (isReviewer(request) ? report(DROPS_FIRST) : worker(request));
  const crew = await startCrew({ files: PROJECT, script });
  const batch = (prompts, more) => {
    const tasks = Object.entries(prompts).map(([id, prompt]) => ({ id, agent: 'local', prompt }));
    return crew.call('ask_batch', { tasks, best: true, verify: VERIFY, ...more });
  };
  const ranks = ({ text }) => [...text.matchAll(/^\| \d \| (\w+)/gm)].map(([, task]) => task);

  const held = await batch({ a: 'BUGGY', b: 'WORDY', c: 'LONG', d: 'CHEAT' }, { reviewer: 'local', land: false });
  expect([held.status, ranks(held)]).toEqual(['ready', ['c', 'b', 'a']]);
  expect((await batch({ a: 'BUGGY' }, { reviewer: 'local' })).text).toMatch(
    / ready .*ranks first, but has not landed/s,
  );

  crew.git('branch', 'other');
  const moved = batch({ a: 'GATED' });
  await gate.reached;
  crew.git('checkout', '-q', 'other');
  gate.open();
  expect((await moved).text).toMatch(/ ready .*has gone from main to other/s);
  expect(crew.git('status', '--short')).toBe('');

  expect((await batch({ a: 'LONG' }, { race: true })).text).toContain('Drop one of the two');
  expect((await batch({ a: 'LONG' }, { verify: undefined })).text).toContain('nothing to tell the candidates apart');
  const tasks = ['BUGGY', 'LONG'].map((prompt) => ({ agent: 'local', prompt, owns: ['math.js'] }));
  expect((await crew.call('ask_batch', { tasks })).text).toMatch(/1 and 2 own the same files.*`race` or `best`/);
});

test("in `best` a candidate meets a rival's tests without its own, and a task's `land: false` holds", async () => {
  // As in Go, two test files cannot declare the same name.
  const declares = (name) => runs(`echo 'const shared = 1;' > test/${name}.js`);
  const crew = await startCrew({
    files: PROJECT,
    script: byPrompt({
      ONE: steps(writes('math.js', SOUND), declares('one'), 'wrote'),
      TWO: steps(writes('math.js', SOUND), declares('two'), 'wrote'),
    }),
  });
  const tasks = ['ONE', 'TWO'].map((prompt) => ({ agent: 'local', prompt, land: false }));

  const reply = await crew.call('ask_batch', { tasks, best: true, verify: 'cd test && cat *.js | node' });

  expect(reply.text).toMatch(/\| 1 \| 1 .*\| 2 of 2 \|.*\n\| 2 \| 2 .*\| 2 of 2 \|/);
  expect([reply.status, crew.git('status', '--short')]).toEqual(['ready', '']);
});
