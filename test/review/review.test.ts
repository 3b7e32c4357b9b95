// A review as a job and as a command. The local worker reviews, since it is the quickest to start.
import { rmSync } from 'node:fs';
import { countTokens } from 'gpt-tokenizer/encoding/o200k_base';
import { expect, test } from 'vitest';
import { sleepers, tasksIn } from '../jobs/helpers.ts';
import { byPrompt, CREWMESH, reportsResult, runs, startCrew, startWorld, steps, writes } from '../rig/index.ts';
import { BUGGY, DROPS_FIRST, holds, listed, OUTAGE, report, SOUND } from './helpers.ts';

const agents = ['local'];
const lastPrompt = (world) => world.model.requests.at(-1).texts.join('\n');

async function startWithBug(options) {
  const crew = await startCrew({ files: { 'math.js': SOUND }, ...options });
  crew.write('math.js', BUGGY);
  return crew;
}

test('the command reviews a branch, a range or what is staged, each on its own code, and can gate a push', async () => {
  const world = await startWorld({ files: { 'math.js': SOUND }, script: () => report(DROPS_FIRST) });
  const review = async (...args) => {
    const { code, stdout, stderr } = await world.cli(['review', '--agent', 'local', '--json', ...args]);
    return [code, stdout ? JSON.parse(stdout).findings.map(({ verdict, line }) => `${verdict}:${line}`) : stderr];
  };
  expect(await review()).toEqual([2, expect.stringContaining('nothing in')]);
  world.git('checkout', '-qb', 'feature');
  world.write('math.js', BUGGY);
  world.git('commit', '-qam', 'Break it');
  world.write('new.js', 'untracked();\n');

  expect(await review('--focus', 'ARITHMETIC')).toEqual([1, ['reproduced:4']]);
  expect(lastPrompt(world)).toMatch(/ARITHMETIC.*\+ {2}xs\.slice.*\+untracked/s);

  world.write('math.js', `// staged\n${BUGGY}`);
  world.git('add', 'math.js');
  world.write('math.js', SOUND);
  expect(await review('--diff', 'staged')).toEqual([1, ['reproduced:5']]);
  expect(await review('--diff', 'main..feature')).toEqual([1, ['reproduced:4']]);
  // The quote is among the removed lines now.
  expect(await review('--diff', 'HEAD')).toEqual([0, ['refuted:4']]);
  world.git('branch', '-D', 'main');
  expect((await world.cli(['review', '--agent', 'local'])).stdout).toContain('only uncommitted changes were reviewed');
  expect(await review('--agent', 'nobody')).toEqual([2, expect.stringContaining('no agent "nobody"')]);
});

test('the default review leaves out no change of the branch in silence', async () => {
  const moved = { ...DROPS_FIRST, file: 'util.js', quote: 'const kept = 1;', proof: undefined };
  const world = await startWorld({
    files: { 'math.js': SOUND, 'util.js': 'const kept = 1;\n', 'docs/a.md': 'A\n' },
    script: () => report(moved),
  });
  const review = (cwd) => world.cli(['review', '--agent', 'local'], { cwd });
  world.git('checkout', '-qb', 'develop');
  world.write('math.js', BUGGY);
  world.git('mv', 'util.js', 'tools.js');
  world.git('commit', '-qam', 'Break it');
  world.write('docs/a.md', 'B\n');

  expect(listed({ text: (await review()).stdout })).toEqual([['unproved', 'tools.js:1', 'local']]);
  expect(lastPrompt(world)).toContain('+  xs.slice');

  world.git('branch', '-m', 'feature');
  await review(`${world.project}/docs`);
  expect(lastPrompt(world)).toContain('+  xs.slice');

  // A trunk that is pushed under another name.
  world.git('remote', 'add', 'origin', world.project);
  world.git('update-ref', 'refs/remotes/origin/live', 'main');
  world.git('branch', '-M', 'main');
  expect((await review()).stdout).toContain('only uncommitted changes were reviewed');
  world.git('branch', '-u', 'origin/live');
  await review();
  expect(lastPrompt(world)).toContain('+  xs.slice');
});

test('as a pre-commit hook it reviews what `git commit -a` is about to commit', async () => {
  const world = await startWorld({ files: { 'math.js': SOUND }, script: () => report(DROPS_FIRST) });
  const command = `'${process.execPath}' '${CREWMESH}' review --agent local --diff staged`;
  world.write('.git/hooks/pre-commit', `#!/bin/sh\n${command}\n`, 0o755);
  world.write('harmless.txt', 'Staged.\n');
  world.git('add', 'harmless.txt');
  world.write('math.js', BUGGY);

  const { code, stderr } = await world.run('git', ['commit', '-am', 'Break it']);

  expect([code, listed({ text: stderr })]).toEqual([1, [['reproduced', 'math.js:4', 'local']]]);
});

test('only a review that was finished and read says that there are no findings', async () => {
  const crew = await startWithBug({ script: () => report() });
  const review = () => crew.call('review', { agents });
  const exitCode = async ({ id }) => (await crew.cli(['wait', id])).code;
  expect((await review()).text).toMatch(
    /^job_\w+ done .*\nnote: .*only uncommitted changes were reviewed\.\nNo findings\.\nreviewers: local \(job_\w+\)$/,
  );

  crew.model.script = byPrompt({ 'Review the': 'Sum is wrong.', 'cannot be read': report(DROPS_FIRST) });
  const found = await review();
  expect(listed(found)).toEqual([['reproduced', 'math.js:4', 'local']]);
  // Ids and times vary, and so does what they cost.
  const ownWords = found.text
    .replace(/^(reproduced|note:) .*\n/gm, '')
    .replaceAll(found.id, 'job_2omlol86')
    .replace(/(?<=review of 1 · )[^·]+/, '1.5 s ');
  expect(countTokens(ownWords)).toBeLessThanOrEqual(80);

  crew.configure({
    providers: { one: { baseUrl: crew.env.CREWMESH_BASE_URL } },
    workers: { up: { provider: 'one', model: 'up' }, down: { provider: 'one', model: 'down' } },
  });
  crew.model.script = ({ model }) => (model === 'down' ? OUTAGE : report());
  const partial = await crew.call('review', { agents: ['up', 'down'] });
  expect(partial.text).toMatch(/^job_\w+ done · incomplete review of 2 .*\nIncomplete: 1 of 2 .*\nfailed: down/s);
  const { code, stdout } = await crew.cli(['wait', partial.id, '--json']);
  expect([code, JSON.parse(stdout)]).toMatchObject([0, { outcome: 'incomplete', complete: false, findings: [] }]);

  crew.model.script = () => 'Sum is wrong, I tell you.';
  crew.model.requests.length = 0;
  const unreadable = await review();
  expect(crew.model.requests).toHaveLength(2);
  expect(unreadable.text).toMatch(/Incomplete: 0 of 1 report.*unchecked:\nSum is wrong, I tell you\.$/s);
  expect(await exitCode(unreadable)).toBe(3);

  crew.model.script = () => 'BLOCKED: the diff is cut off';
  expect(await review()).toMatchObject({ isError: true, text: expect.stringContaining('the diff is cut off') });

  crew.model.script = () => OUTAGE;
  const failed = await review();
  expect(failed).toMatchObject({ status: 'error', text: expect.stringContaining('every reviewer failed') });
  expect(failed.text).not.toContain('No findings');
  expect(await exitCode(failed)).toBe(1);

  crew.configure({ budget: { tokens: 1 } });
  crew.model.script = runs('true');
  expect(await review()).toMatchObject({ status: 'over_budget', isError: true });
});

test('a reviewer can be asked more from another process, about the code as it was reviewed', async () => {
  const guess = { ...DROPS_FIRST, proof: undefined };
  const crew = await startWithBug({
    // Claude Code finds a conversation by its folder, and a moved copy has its own.
    env: { CREWMESH_SANDBOX_WITHOUT: 'mounts' },
    script: byPrompt({
      'Review the': report(guess),
      PROVE: report(DROPS_FIRST),
      LOOK: steps(runs('cat math.js'), reportsResult),
    }),
  });
  const first = await crew.call('review', { agents: ['claude'] });
  expect(listed(first)).toEqual([['unproved', 'math.js:4', 'claude']]);
  crew.write('math.js', SOUND);
  const { claude } = tasksIn(await crew.call('check_job', { job_id: first.id }));
  expect((await crew.call('message_job', { job_id: first.id, message: 'Why?' })).text).toContain(
    `claude (${claude.id})`,
  );

  await crew.cli(['message', claude.id, 'PROVE it']);
  const answer = await crew.call('message_job', { job_id: claude.id, message: 'LOOK again' });

  expect(answer.text).toContain('xs.slice(1)');
  const again = await crew.call('wait_job', { job_id: first.id });
  expect(listed(again)).toEqual([['reproduced', 'math.js:4', 'claude']]);
  expect(again.text).not.toContain('Incomplete');
  expect((await crew.call('check_job', { job_id: first.id })).text).toContain('1 reproduced');
});

test('each proof gets a fresh view and a time limit, and the sandbox proves nothing', async () => {
  const claim = (problem, proof, more) => ({
    ...DROPS_FIRST,
    problem,
    proof,
    fix: `/* ${problem} */ xs.reduce`,
    ...more,
  });
  const ifBuggy = (command) => `if [[ $(<math.js) == *slice* ]]; then ${command}; fi`;
  const fresh = 'test ! -e mark && touch mark && test ! -e .env';
  const crew = await startWithBug({
    files: { 'math.js': SOUND, '.gitignore': '.env\n' },
    env: { SERVICE_TOKEN: 'made-up' },
    config: { verifyTimeoutMs: 4000 },
    script: () =>
      report(
        claim('hangs', ifBuggy('sleep 600')),
        claim('slow', `sleep 2; ${ifBuggy('sleep 3')}`),
        claim('greps', "! grep -F 'xs.slice(1)' math.js"),
        claim('greps the new file', '! grep -q added src/new.js', { file: 'src/new.js', quote: 'added', fix: null }),
        claim('loads', `node -e 'eval(fs.readFileSync("math.js", "utf8")); assert(exports.sum([1]))'`),
        claim('hindered', ifBuggy('echo "SERVICE_TOKEN is not set"; exit 1')),
        claim('offline', ifBuggy('echo "TypeError: fetch failed"; exit 1')),
        claim('marks', fresh),
        claim('marks too', `${fresh} && true`),
        claim('shortened', 'true', { file: 'new.js', quote: 'added()' }),
        claim('ignored', 'false', { file: '.env', quote: 'PASSWORD' }),
        claim('outside', 'false', { file: '../home/.gitconfig', quote: '[user]' }),
        claim('absolute', holds('true'), { file: `${crew.project}/math.js:4` }),
      ),
  });
  crew.write('.env', 'PASSWORD=made-up\n');
  crew.write('src/new.js', 'added();\n');

  const { code, stdout } = await crew.cli(['review', '--agents', 'local', '--json']);

  expect(Object.fromEntries(JSON.parse(stdout).findings.map(({ problem, verdict }) => [problem, verdict]))).toEqual({
    hangs: 'reproduced',
    slow: 'unproved',
    greps: 'unproved',
    'greps the new file': 'unproved',
    loads: 'reproduced',
    hindered: 'unproved',
    offline: 'unproved',
    marks: 'refuted',
    'marks too': 'refuted',
    absolute: 'refuted',
    shortened: 'refuted',
    ignored: 'misquoted',
    outside: 'misquoted',
  });
  expect([code, crew.exists('mark')]).toEqual([1, false]);

  crew.configure({});
  crew.model.script = () => report(claim('hangs', 'sleep 600'));
  const { id } = await crew.call('review', { agents, background: true });
  await expect.poll(() => sleepers(crew), { timeout: 30_000 }).toHaveLength(1);
  expect((await crew.call('kill_job', { job_id: id })).status).toBe('killed');
  expect(sleepers(crew)).toEqual([]);
  expect((await crew.call('wait_job', { job_id: id })).isError).toBe(true);

  crew.write(`${crew.bin}/bwrap`, '#!/bin/sh\nexit 1\n', 0o755);
  crew.model.script = () => report(claim('unconfined', `touch ${crew.root}/ran`));
  const unconfined = await crew.cli(['review', '--agents', 'local']);
  expect(unconfined).toMatchObject({ code: 3, stdout: expect.stringContaining('could not run: no sandbox') });
  expect(crew.exists('../ran')).toBe(false);
});

test('neither stale build output nor chance decides a verdict', async () => {
  const lib = 'exports.one = 1;\n';
  const claim = (problem, more) => ({ ...DROPS_FIRST, problem, fix: `/* ${problem} */ xs.reduce`, ...more });
  const ofBuild = (condition) => holds(condition).replace('./math', './dist/math');
  const crew = await startWithBug({
    files: {
      'math.js': SOUND,
      'package.json': { scripts: { build: 'cp math.js dist' } },
      'lib/one.js': lib,
      'lib/package.json': { scripts: { build: 'false' } },
      '.gitignore': 'dist\n',
    },
  });
  crew.write('dist/math.js', SOUND);
  crew.write('dist/one.js', lib);
  // These proofs count their runs, so that they are flaky in the same way each time.
  const counter = `${crew.root}/counter`;
  crew.write(`${counter}/keep`, '');
  crew.configure({ allow: { [crew.project]: { write: [counter] } } });
  crew.model.script = () =>
    report(
      claim('true', { proof: ofBuild('m.sum([1, 2]) === 3') }),
      claim('as built', {
        proof: ofBuild('m.half(2) === 1'),
        quote: 'exports.double = (x) => x * 2',
        fix: 'exports.half = (x) => x / 2',
      }),
      claim('false', { proof: ofBuild('m.double(2) === 4') }),
      claim('of the source', { proof: holds('m.double(2) === 4') }),
      claim('no build', { file: 'lib/one.js', quote: '1', proof: 'node dist/one.js' }),
      claim('needs no build', { file: 'lib/one.js', quote: 'exports', proof: 'test -e math.js' }),
      claim('once', { proof: `! mkdir ${counter}/once` }),
      claim('random', { proof: `: $RANDOM; echo >> ${counter}/runs; [[ $(wc -l < ${counter}/runs) != [13] ]]` }),
    );

  const { stdout } = await crew.cli(['review', '--agents', 'local', '--json']);

  expect(Object.fromEntries(JSON.parse(stdout).findings.map(({ problem, verdict }) => [problem, verdict]))).toEqual({
    true: 'reproduced',
    'as built': 'reproduced',
    false: 'refuted',
    'of the source': 'refuted',
    'no build': 'unproved',
    'needs no build': 'refuted',
    once: 'unproved',
    random: 'unproved',
  });
});

test('a large diff is split by file, and a part that nobody reviewed fails the review', async () => {
  const crew = await startWithBug({
    script: ({ prompt }) =>
      prompt.includes('b/b.txt') ? OUTAGE : report(...(prompt.includes('b/math.js') ? [DROPS_FIRST] : [])),
  });
  for (const name of ['a', 'b', 'c']) crew.write(`${name}.txt`, `${name} is a line of text\n`.repeat(1200));

  const reply = await crew.call('review', { agents });

  expect(crew.model.requests.map(({ prompt }) => prompt.match(/^\+\w is a line/gm).length)).toEqual([1200, 1200, 1200]);
  expect(reply).toMatchObject({ isError: true, text: expect.stringContaining('Not reviewed: b.txt.') });
  expect(listed(reply)).toEqual([['reproduced', 'math.js:4', 'local']]);

  crew.model.script = ({ prompt }) => (prompt.includes('b/b.txt') ? OUTAGE : report());
  const { code, stdout } = await crew.cli(['review', '--agents', 'local', '--json']);
  expect([code, JSON.parse(stdout)]).toMatchObject([1, { outcome: 'incomplete', unreviewed: ['b.txt'] }]);
});

test("`diff` takes a job's id, and `files` need no repo", async () => {
  const plan = { file: 'PLAN.md', quote: 'Drop the table', severity: 'high', problem: 'That loses data' };
  const crew = await startCrew({
    git: false,
    files: { 'math.js': SOUND, 'PLAN.md': '# Plan\n\nDrop the table.\n' },
    script: byPrompt({
      'Review the change': report({ ...DROPS_FIRST, fix: undefined }),
      'Review the files': report(plan),
      WRITE: steps(writes('math.js', BUGGY), runs('echo MADE=up > .env'), 'wrote'),
      EXPLAIN: 'explained',
    }),
  });
  const { id } = await crew.call('ask_local', { prompt: 'WRITE', land: false });

  expect(listed(await crew.call('review', { agents, diff: id }))).toEqual([['reproduced', 'math.js:4', 'local']]);
  expect(lastPrompt(crew)).toMatch(/b\/\.env\n\(left out/);
  const reader = await crew.call('ask_local', { prompt: 'EXPLAIN', diff: id });
  expect(lastPrompt(crew)).toContain('+  xs.slice(1)');
  expect(lastPrompt(crew)).not.toContain('MADE=up');
  expect((await crew.call('review', { agents, diff: reader.id })).text).toContain('wrote nothing');
  expect(listed(await crew.call('review', { agents, files: ['*.md'] }))).toEqual([['unproved', 'PLAN.md:3', 'local']]);
  crew.write('lib/deep/part.js', 'deepInside();\n');
  expect((await crew.call('review', { agents, files: ['lib/'] })).status).toBe('done');
  expect(lastPrompt(crew)).toContain('deepInside');
  expect((await crew.call('review', { agents })).text).toContain('in no git repo');
  expect(crew.read('math.js')).toBe(SOUND);
});

test("by default the caller's own vendor does not review, and the local worker only if no other is ready", async () => {
  const crew = await startWithBug({ script: () => report(), host: { name: 'claude-code' } });
  const reviewed = async (host) => /^reviewers: (.*)/m.exec((await host.call('review')).text)[1].match(/\w+(?= \()/g);
  rmSync(`${crew.bin}/gemini`);
  expect(await reviewed(crew)).toEqual(['codex']);

  rmSync(`${crew.bin}/codex`);
  expect(await reviewed(await crew.connect({ name: 'claude-code' }))).toEqual(['local']);
});
