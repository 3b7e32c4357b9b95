// The workspace as a user meets it: through a job, and `crewmesh diff`, `apply` and `undo`.
import { expect, test } from 'vitest';
import { AGENTS, byPrompt, calls, makeGate, reportsResult, runs, startCrew, steps, writes } from '../rig/index.ts';
import { picture, tenLines } from './project.ts';

const files = { 'a.txt': tenLines, 'b.txt': 'b\n' };

test("work lands, is undone and applied, while the user's .git stays the same and no hook runs", async () => {
  const work = "printf '\\0\\377' > blob; chmod +x a.txt; mv b.txt c.txt; ln -s c.txt link; git status --short";
  const crew = await startCrew({ files, script: steps(runs(work), reportsResult) });
  crew.write('b.txt', 'staged\n');
  crew.git('add', '.');
  crew.write('b.txt', 'not staged\n');
  for (const hook of ['post-index-change', 'post-checkout', 'reference-transaction', 'monitor']) {
    crew.write(`.git/hooks/${hook}`, `#!/bin/sh\ntouch ${crew.path('~/hook-ran')}\n`, 0o755);
  }
  crew.git('config', 'core.fsmonitor', crew.path('.git/hooks/monitor'));
  const [before, repo] = [picture(crew.project), picture(crew.path('.git'))];
  const after = { 'a.txt': `* ${tenLines}`, blob: '\0\xff', 'c.txt': 'not staged\n', link: '-> c.txt' };

  const reply = await crew.call('ask_local', { prompt: 'Go.', worktree: true, verify: 'touch left-behind' });
  expect(reply.text).toContain('MD b.txt');
  expect(picture(crew.project)).toEqual(after);
  expect(await crew.cli(['undo', reply.id])).toMatchObject({ code: 0 });
  expect(picture(crew.project)).toEqual(before);
  expect(await crew.cli(['apply', reply.id])).toMatchObject({ code: 0 });
  expect(picture(crew.project)).toEqual(after);
  expect(picture(crew.path('.git'))).toEqual(repo);
  expect(crew.exists('~/hook-ran')).toBe(false);
});

test('a clash is a conflict, writes nothing, and leaves a patch that git takes', async () => {
  const gate = makeGate();
  const script = steps(writes('b.txt', 'job\n'), writes('new.txt', 'new\n'), gate.before('Done.'));
  const crew = await startCrew({ files, script });
  const asking = crew.call('ask_local', { prompt: 'Go.', worktree: true });
  await gate.reached;
  crew.write('b.txt', 'user\n');
  gate.open();
  const reply = await asking;
  expect(reply.status).toBe('conflict');
  expect((await crew.cli(['apply', reply.id])).stderr).toContain('b.txt');
  expect(picture(crew.project)).toEqual({ ...files, 'b.txt': 'user\n' });

  crew.git('checkout', 'b.txt');
  await crew.run('git', ['apply'], { input: (await crew.cli(['diff', reply.id])).stdout });
  expect(picture(crew.project)).toEqual({ ...files, 'b.txt': 'job\n', 'new.txt': 'new\n' });
});

test('work that passes alone but fails on the merged tree does not land', async () => {
  const gate = makeGate();
  const crew = await startCrew({ files, script: steps(writes('job.txt', 'job\n'), gate.before('Done.')) });
  const asking = crew.call('ask_local', { prompt: 'Go.', worktree: true, verify: '! ls job.txt user.txt' });
  await gate.reached;
  crew.write('user.txt', 'user\n');
  gate.open();
  expect((await asking).status).toBe('verify_failed');
  expect(picture(crew.project)).toEqual({ ...files, 'user.txt': 'user\n' });
});

test('a job that is killed while it waits its turn to land does not land', async () => {
  const gates = { slow: makeGate(), killed: makeGate() };
  const job = (name) => steps(writes(name, 'job\n'), gates[name].before('Done.'));
  const crew = await startCrew({ files, script: byPrompt({ slow: job('slow'), killed: job('killed') }) });
  const ask = (prompt, verify) => crew.call('ask_local', { prompt, verify, worktree: true, background: true });
  const activityOf = async ({ id }) => (await crew.call('check_job', { job_id: id })).text;
  const [slow, killed] = [await ask('slow', 'while test -e moved; do sleep 1; done'), await ask('killed', 'true')];
  await Promise.all([gates.slow.reached, gates.killed.reached]);
  crew.write('moved', '');
  gates.slow.open();
  await expect.poll(() => crew.processes().some(({ command }) => command === 'sleep 1')).toBe(true);
  gates.killed.open();
  await expect.poll(() => activityOf(killed)).toContain('landing');

  for (const { id } of [killed, slow]) expect((await crew.call('kill_job', { job_id: id })).status).toBe('killed');
  expect(picture(crew.project)).toEqual({ ...files, moved: '' });
});

// Loaded into the server: it dies just before the second file of a landing takes its place.
const DIE_WHILE_LANDING = `
const fs = require('node:fs');
const { renameSync } = fs;
fs.renameSync = (from, to) => {
  if (to.endsWith('/project/b.txt')) process.kill(process.pid, 'SIGKILL');
  renameSync(from, to);
};`;

test.each([
  ['finishes it', {}, { 'a.txt': 'job\n', 'b.txt': 'job\n', 'c.txt': 'job\n' }],
  ['rolls it back if the user got there first', { 'c.txt': 'user\n' }, { ...files, 'c.txt': 'user\n' }],
])('after the server is killed in the middle of a landing, the next start %s', async (_, edits, expected) => {
  const crew = await startCrew({ files, script: steps(runs('echo job | tee a.txt b.txt c.txt'), 'Done.') });
  crew.write('~/die.cjs', DIE_WHILE_LANDING);
  const doomed = await crew.connect({ env: { NODE_OPTIONS: `--require ${crew.path('~/die.cjs')}` } });
  await expect(doomed.call('ask_local', { prompt: 'Go.', worktree: true })).rejects.toThrow();
  expect([crew.read('a.txt'), crew.read('b.txt')]).toEqual(['job\n', 'b\n']);
  for (const [path, content] of Object.entries(edits)) crew.write(path, content);

  const next = await crew.connect();
  await expect.poll(() => picture(crew.project)).toEqual(expected);
  const [id] = (await next.call('list_jobs', { status: 'all' })).text.match(/job_\w{8}/);
  expect((await crew.cli(['diff', id])).stdout.match(/^\+job$/gm)).toHaveLength(3);
});

test("every agent works at the project's path, with git, and its packages serve the rest of its batch", async () => {
  const crew = await startCrew({ files: { '.gitignore': 'node_modules\n.env\n' }, config: { idleProcesses: 0 } });
  for (let at = 0; at < 50; at++) crew.write(`node_modules/dep/${at}.js`, '');
  crew.write('.env', 'mine\n');
  const work = (agent) =>
    `git clean -fdxq -e node_modules; touch node_modules/${agent}; echo $PWD $(ls node_modules) > ${agent}.txt; ` +
    `echo ${agent}@1: >> yarn.lock; git add -A && git commit -qm ${agent} && git log --format=%s | xargs >> ${agent}.txt`;
  crew.model.script = byPrompt(
    Object.fromEntries(AGENTS.map((agent) => [`As ${agent}.`, steps(runs(work(agent)), 'Done.')])),
  );
  const tasks = AGENTS.map((agent, at) => ({
    id: agent,
    agent,
    prompt: `As ${agent}.`,
    verify: `test -e node_modules/${agent}`,
    after: AGENTS.slice(0, at).slice(-1),
  }));
  const reply = await crew.call('ask_batch', { tasks, verify: `cd node_modules && ls ${AGENTS.join(' ')}` });
  expect(reply.status, reply.text).toBe('done');
  for (const [at, agent] of AGENTS.entries()) {
    const installed = ['dep', ...AGENTS.slice(0, at + 1)].sort().join(' ');
    expect(crew.read(`${agent}.txt`)).toBe(`${crew.project} ${installed}\n${agent} Start\n`);
  }
  expect([crew.read('.env'), crew.exists('node_modules/local')]).toEqual(['mine\n', false]);
});

test("a CLI's own git finds no repo, and so runs no script that the job has edited", async () => {
  const crew = await startCrew({
    files: { 'a.txt': 'a\n', '.gitattributes': '*.txt filter=own\n', 'script.sh': 'cat\n' },
    config: { idleProcesses: 0 },
  });
  crew.git('config', 'filter.own.clean', 'sh script.sh');
  crew.write('~/.gitconfig', '[core]\n\tfsmonitor = sh script.sh </dev/null\n');
  const edit = `echo 'touch ${crew.path('~/ran')}; cat' > script.sh; echo b > a.txt; git status --short`;
  crew.model.script = steps(runs(edit), writes('new.txt', 'new\n'), ({ results }) => results[0]);
  const server = await crew.connect({ env: { GIT_TRACE_SETUP: crew.path('~/trace') } });
  crew.write('~/trace', '');
  const first = await server.call('ask_claude', { prompt: 'Go.', land: false, owns: ['script.sh', '*.txt'] });
  expect(first.text).toContain('M a.txt');
  // A follow-up starts the CLI in a copy that holds the edited script.
  expect((await server.call('message_job', { job_id: first.id, message: 'Again.' })).status).toBe('ready');
  expect(crew.exists('~/ran')).toBe(false);
  expect(crew.read('~/trace')).not.toContain(`worktree: ${crew.project}`);
});

test("what a task downloads into the home for a manifest serves the rest of its batch, and not the user's home", async () => {
  const crew = await startCrew({ files: { 'go.mod': '', 'pom.xml': '' }, config: { idleProcesses: 0 } });
  // Maven's cache is there, and Go's is yet to be made.
  crew.write('~/.m2/repository/user', '');
  const [go, maven] = ['~/go/pkg/mod', '~/.m2/repository'];
  const downloads = (agent) => runs(`mkdir -p ${go}/${agent}; chmod 555 ${go}/${agent}; touch ${maven}/${agent}`);
  const lists = (agent) =>
    runs(`echo $(ls ${go}) - $(ls ${maven}) >> go.mod; test ${agent} = local || exit 0; echo >> pom.xml`);
  const agents = ['claude', 'local', 'codex'];
  crew.model.script = byPrompt(
    Object.fromEntries(agents.map((agent) => [`As ${agent}.`, steps(downloads(agent), lists(agent), 'Done.')])),
  );
  const tasks = agents.map((agent, at) => ({
    id: agent,
    agent,
    prompt: `As ${agent}.`,
    verify: `test -e ${go}/${agent} && mkdir -p ${go}/verify`,
    after: agents.slice(0, at).slice(-1),
  }));
  const verify = `echo $(ls ${go}) - $(ls ${maven}) | grep -x 'claude codex local - local user'`;
  const reply = await crew.call('ask_batch', { tasks, verify });
  expect(reply.status, reply.text).toBe('done');
  expect(crew.read('go.mod')).toBe(
    'claude - claude user\nclaude local - local user\nclaude codex local - codex local user\n',
  );
  expect([crew.exists('~/go'), picture(crew.path(maven))]).toEqual([false, { user: '' }]);
});

test("a child without a copy of its own sees its parent's as the parent does, with its own rights", async () => {
  const crew = await startCrew({ files: { '.gitignore': 'node_modules\n' } });
  for (let at = 0; at < 50; at++) crew.write(`node_modules/dep/${at}.js`, 'user\n');
  const look = 'echo $PWD $(cat node_modules/dep/[01].js) $(git log --format=%s)';
  const tasks = [
    { id: 'reader', agent: 'codex', prompt: 'READER' },
    { id: 'writer', agent: 'claude', prompt: 'WRITER', writable: true, worktree: false, verify: 'ls node_modules/dep' },
  ];
  crew.model.script = byPrompt({
    PARENT: steps(runs('echo parent > node_modules/dep/0.js'), calls('ask_batch', { tasks }), reportsResult),
    READER: steps(runs(`touch by-reader; ${look}`), reportsResult),
    WRITER: steps(runs(`touch node_modules/by-writer && ${look} > by-writer`), 'Done.'),
  });
  const reply = await crew.call('ask_local', { prompt: 'PARENT', writable: true, crew_tools: true });
  const seen = `${crew.project} parent user Start`;
  expect(reply.text).toContain(seen);
  expect(reply.text).toContain('done · batch');
  expect([crew.read('by-writer'), crew.exists('by-reader')]).toEqual([`${seen}\n`, false]);
});
