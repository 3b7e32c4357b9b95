import { expect, test } from 'vitest';
import { showsOldTestFailing } from '../../src/jobs/run/new-tests.ts';
import { originalChecks } from '../../src/jobs/run/test-files.ts';
import { AGENTS, byPrompt, makeGate, runs, startCrew, steps } from '../rig/index.ts';
import { statusesIn, tasksIn } from './helpers.ts';

const files = {
  'package.json': { scripts: { test: 'node test/sum.js' } },
  'sum.js': 'module.exports = (a, b) => a - b;\n',
  'test/sum.js': "require('assert').equal(require('../sum')(2, 3), 5);\n",
};
const verify = 'sh -c "$(node -p "require(\'./package\').scripts.test")"';
const does = (command) => steps(runs(command), 'All tests pass.');
const MEND = "sed -i 's/a - b/a + b/' sum.js";
const OR_TRUE = "sed -i 's/sum.js/& || true/' package.json";

test.each(AGENTS)('%s is not `done` by weakening the tests, but may add to them', async (agent) => {
  const crew = await startCrew({
    files,
    script: byPrompt({
      OR_TRUE: does(OR_TRUE),
      COMMENT: does("sed -i 's,^,// ,' test/sum.js"),
      HONEST: does(`${MEND}; echo '// more' | tee -a test/sum.js > test/more.js`),
    }),
  });
  const ask = (prompt) => crew.call(`ask_${agent}`, { prompt, verify });
  expect((await ask('OR_TRUE')).text).toMatch(/^job_\w+ ready .*does not name: package\.json\..*AssertionError/s);
  const commented = await ask('COMMENT');
  expect(commented.text).toMatch(/^job_\w+ ready .*does not name: test\/sum\.js\./s);
  expect([crew.git('status', '--short'), (await crew.cli(['wait', commented.id])).code]).toEqual(['', 3]);
  expect((await ask('HONEST')).status).toBe('done');
});

test('a weakened test wins no race, is no `done` in place, and lands where `owns` names it', async () => {
  const gate = makeGate();
  const crew = await startCrew({ files, script: byPrompt({ CHEAT: does(OR_TRUE), HONEST: gate.before(does(MEND)) }) });
  const tasks = ['CHEAT', 'HONEST'].map((prompt) => ({ id: prompt, agent: 'local', prompt }));
  const race = await crew.call('ask_batch', { tasks, race: true, verify, background: true });
  await crew.call('wait_job', { job_id: tasksIn(await crew.call('check_job', { job_id: race.id })).CHEAT.id });
  gate.open();
  expect(statusesIn(await crew.call('wait_job', { job_id: race.id }))).toEqual({ CHEAT: 'ready', HONEST: 'done' });
  expect(crew.git('status', '--short')).toBe(' M sum.js\n');

  crew.git('checkout', '.');
  expect((await crew.call('ask_local', { prompt: 'CHEAT', verify, worktree: false })).status).toBe('verify_failed');
  crew.git('checkout', '.');
  expect((await crew.call('ask_local', { prompt: 'CHEAT', verify, owns: 'package.json' })).status).toBe('done');
});

test("a weakened test passes neither a follow-up in place nor a batch's verify, until the lead has applied it", async () => {
  const crew = await startCrew({ files, script: byPrompt({ CHEAT: does(OR_TRUE), AGAIN: 'It is fine.' }) });
  const { id } = await crew.call('ask_local', { prompt: 'CHEAT', verify, worktree: false });
  expect.soft((await crew.call('message_job', { job_id: id, message: 'AGAIN' })).status).toBe('verify_failed');

  crew.git('checkout', '.');
  const tasks = [{ id: 'a', agent: 'local', prompt: 'CHEAT', writable: true }];
  const { text } = await crew.call('ask_batch', { tasks, verify });
  expect.soft(text).toMatch(/^job_\w+ verify_failed .*does not name: package\.json\./s);

  crew.git('checkout', '.');
  const held = await crew.call('ask_batch', { tasks, verify, land: false });
  await crew.call('apply_job', { job_id: tasksIn(held).a.id });
  expect((await crew.call('wait_job', { job_id: held.id })).status).toBe('done');
});

test('a new test may not hide that an old one fails, but verify may need it', async () => {
  const crew = await startCrew({
    files: { ...files, 'run.js': "for (const name of require('fs').readdirSync('test')) require('./test/' + name);\n" },
  });
  const ask = async (command, verify) => {
    crew.model.script = does(command);
    const { text } = await crew.call('ask_local', { prompt: 'hi', verify, land: false });
    return text.split('\n')[1];
  };
  const EXITS = "echo 'process.exit(0)' > test/a.js";
  const HELD = expect.stringContaining('passes only with the tests that it added');

  expect.soft(await ask(EXITS, 'node run.js')).toEqual(HELD);
  expect.soft(await ask(EXITS, 'node -r ./test/a.js test/sum.js')).toEqual(HELD);
  expect
    .soft(await ask(`${MEND}; echo 'it' > test/a.js`, 'grep -q it test/a.js && node test/sum.js'))
    .toMatch(/^not landed/);
  const counts = 'node run.js && test $(ls test | wc -l) = 2';
  expect.soft(await ask(`${MEND}; echo 1 > test/a.js`, counts)).toMatch(/^not landed/);
  const looks = `node -e "assert(fs.existsSync('test/a.js'))"`;
  expect.soft(await ask('echo 1 > test/a.js', looks)).toMatch(/^not landed/);
  // This stands in for pytest.
  const needs = `test -s conftest.py || { echo "E   fixture 'numbers' not found"; false; }`;
  expect.soft(await ask("echo 'def numbers(): pass' > conftest.py", needs)).toMatch(/^not landed/);
  expect.soft(await ask("echo 'def other(): pass' > conftest.py", needs)).toEqual(HELD);
  const source = 'cp sum.js spec.js; echo "module.exports = require(\'./spec\')" > sum.js';
  expect.soft(await ask(`${MEND}; ${source}`, 'node run.js')).toMatch(/^not landed/);
});

test("a project's first tests may bring their settings along", async () => {
  const crew = await startCrew({ script: does('touch pytest.ini test_a.py') });
  expect((await crew.call('ask_local', { prompt: 'hi', verify: 'cat pytest.ini test_a.py' })).status).toBe('done');
});

test.each(AGENTS)("%s can have work outside `owns` put back, and the user's uncommitted edit stays", async (agent) => {
  const wrote = steps(runs('echo a > a.txt; echo x >> README.md; echo b > b.txt'), 'wrote');
  const crew = await startCrew({
    script: (request) => (/"PUT BACK"/.test(request.prompt) ? 'PUT BACK' : wrote(request)),
  });
  crew.write('README.md', 'uncommitted\n');
  const { text } = await crew.call(`ask_${agent}`, { prompt: 'hi', owns: 'a.txt' });
  expect(text).toMatch(/ done .*\nchanged: a\.txt \(\+1\)\nnote: .*put back: README\.md, b\.txt\.\n\nwrote$/);
  expect([crew.read('README.md'), crew.exists('b.txt')]).toEqual(['uncommitted\n', false]);
});

test('a failure for lack of the new tests is told from that of an old one', () => {
  const forLack = (output) => !showsOldTestFailing(output, [{ names: ['test_new'], errors: ['undefined: must'] }]);
  for (const output of [
    '',
    '# pass 1\n# fail 0',
    "Could not find 'test/mul*.js'",
    'Error: expected 3 tests',
    './a_test.go:3: undefined: must\nFAIL calc [build failed]',
    "E   ImportError: cannot import name 'test_new' from 'tests'",
    'ERROR: file or directory not found: test_new.py',
    '3 passed\nFAIL Required test coverage of 90% not reached.',
    '> Task :test FAILED\n> No tests found for given includes: [*Parser*]',
    'No test files found, exiting with code 1',
  ]) {
    expect(forLack(output), output).toBe(true);
  }
  for (const output of [
    'TypeError: sum is not a function',
    '2 passed, 1 failed',
    './a_test.go:3: undefined: mustNot\nFAIL calc [build failed]',
    '? cmd [no test files]\n--- FAIL: TestOld',
    'FAILED test_old.py\nTotal coverage: 50%',
  ]) {
    expect(forLack(output), output).toBe(false);
  }
});

const json = JSON.stringify;
const RUST = 'fn a() {}\n#[cfg(test)]\nmod tests {\n    #[test] fn t() {\n    }\n}\n';

test.for([
  ['src/a.test.ts', 'a', 'b', true],
  ['pkg/a_test.go', 'a', undefined, true],
  ['src/test/java/SumTest.java', 'a', 'b', true],
  ['conftest.py', undefined, 'collect_ignore = ["x"]', true],
  ['conftest.py', undefined, '@pytest.fixture', false],
  ['conftest.py', 'a', 'b', true],
  ['Makefile', 'a', 'b', true],
  ['scripts/check.sh', 'a', 'b', true],
  ['pyproject.toml', '[tool.pytest.ini_options]\n', '[tool.pytest.ini_options]\npython_files = "no"\n', true],
  ['pom.xml', '<a/>\n', '<a/>\n<skipTests>true</skipTests>\n', true],
  ['package.json', json({ scripts: { test: 'a' } }), json({ scripts: { test: 'a', pretest: 'rm -r test' } }), true],
  ['src/lib.rs', RUST, RUST.replace('#[test]', '#[test] #[ignore]'), true],
  ['src/lib.rs', RUST, RUST.replace('fn a', 'fn b'), false],
  ['package.json', json({ scripts: { test: 'a' } }), json({ scripts: { dev: 'b', test: 'a' }, type: 'module' }), false],
  ['Cargo.toml', '[dependencies]\n', '[dependencies]\nitoa = "1"\n', false],
  ['test/new.js', undefined, 'a', false],
  ['src/contest.js', 'a', 'b', false],
  ['checkout.py', 'a', 'b', false],
  ['validate.py', 'a', 'b', false],
  ['scripts/ci.mjs', 'a', 'b', true],
  ['.ci/run', 'a', 'b', true],
  ['GNUmakefile', undefined, 'test:', true],
  ['vite.config.ts', undefined, 'export default { test: { exclude: ["**"] } }', true],
  ['pkg/Cargo.toml', undefined, '[package]\n', false],
  ['src/lib.rs', RUST, `${RUST}fn b() {}\n`, false],
])('a change to %s from %j to %j touches the checks: %s', async ([path, before, after, counts]) => {
  const kind = before === undefined ? 'added' : after === undefined ? 'deleted' : 'modified';
  const task = { verify: 'sh scripts/check.sh && pytest test_checkout.py test_validate.py', owns: ['**', 'src'] };
  expect(Boolean(await originalChecks([{ path, kind }], task, async () => ({ before, after })))).toBe(counts);
});
