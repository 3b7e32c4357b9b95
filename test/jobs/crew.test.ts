import { expect, test } from 'vitest';
import {
  byPrompt,
  calls,
  hang,
  killProcess,
  registerHosts,
  reportsResult,
  runHost,
  runs,
  startCrew,
  startWorld,
  steps,
  writes,
} from '../rig/index.ts';
import { COLD, sleepers } from './helpers.ts';

const tries = (...attempts) =>
  steps(...attempts.map(([tool, input]) => calls(tool, input)), ({ results }) => results.join('\n--\n'));
const resultsOf = async (crew, { id }) => (await crew.call('wait_job', { job_id: id })).text.split('\n--\n');
const batchOf = (prompt, more) => ['ask_batch', { tasks: [{ agent: 'local', prompt, ...more }] }];

test('Claude → Codex → Claude works and goes no deeper', async () => {
  const world = await startWorld({
    config: COLD,
    script: byPrompt({
      LEVEL_0: steps(calls('ask_codex', { prompt: 'LEVEL_1', crew_tools: true }), reportsResult),
      LEVEL_1: steps(calls('ask_claude', { prompt: 'LEVEL_2', crew_tools: true }), reportsResult),
      LEVEL_2: steps(calls('ask_codex', { prompt: 'LEVEL_3' }), 'the bottom'),
    }),
  });
  await registerHosts(world, ['claude', 'codex']);
  expect((await runHost(world, 'claude', 'LEVEL_0')).stdout).toMatch(/done · codex.*done · claude.*the bottom/s);

  const offered = (level) =>
    world.model.requests
      .find(({ texts }) => texts.join().includes(level))
      ?.tools.flatMap((name) => name.match(/crewmesh\W*_*(\w+)/)?.[1] ?? []);
  expect(offered('LEVEL_1')).toEqual(expect.arrayContaining(['ask_claude', 'ask_batch', 'message_job']));
  expect(offered('LEVEL_1').filter((name) => ['ask_codex', 'setup'].includes(name))).toEqual([]);
  expect(offered('LEVEL_2').sort()).toEqual(['check_job', 'kill_job', 'list_jobs', 'message_job', 'wait_job']);
  expect(offered('LEVEL_3')).toBeUndefined();
});

test('a child never gets more rights or folders than its parent, which controls only its own jobs', async () => {
  const crew = await startCrew({ files: { '.gitignore': 'data\n', 'sub/a.txt': '' } });
  for (const path of ['.env', 'data/users.csv']) crew.write(path, 'KEY=1\n');
  crew.write('../other/notes.txt', 'private\n');
  const foreign = await crew.call('ask_local', { prompt: 'hi' });
  const attempts = [
    [batchOf('x', { writable: true }), 'you are read-only'],
    [['ask_codex', { prompt: 'x', verify: 'touch a' }], 'you are read-only'],
    [['ask_gemini', { prompt: 'x', approval_mode: 'yolo' }], 'you are read-only'],
    [['ask_codex', { prompt: 'x', output_file: 'a.md' }], 'you are read-only'],
    [['ask_codex', { prompt: 'x', working_directory: '../other' }], 'outside your own folders'],
    [['ask_codex', { prompt: 'x', directories: '../other' }], 'outside your own folders'],
    [['ask_codex', { prompt: 'x', files: '../other/notes.txt' }], 'outside your own folders'],
    [['ask_codex', { prompt: 'x', files: '.env' }], 'secrets'],
    [['ask_codex', { prompt: 'x', directories: 'data' }], 'git ignores it'],
    [['wait_job', { job_id: foreign.id }], 'not one of your jobs'],
    [['kill_job', { job_id: foreign.id }], 'not one of your jobs'],
    [['message_job', { job_id: foreign.id, message: 'x' }], 'not one of your jobs'],
    [['list_jobs', {}], 'No jobs'],
  ];
  crew.model.script = tries(...attempts.map(([attempt]) => attempt));
  const results = await resultsOf(crew, await crew.call('ask_local', { prompt: 'hi', crew_tools: true }));
  expect(results).toEqual(attempts.map(([, refusal]) => expect.stringContaining(refusal)));
});

test("a child writes into its parent's copy, under the parent's `owns`", async () => {
  const crew = await startCrew({
    script: byPrompt({
      PARENT: tries(batchOf('CHILD', { writable: true })),
      CHILD: steps(writes('a.txt', 'a\n'), 'wrote'),
    }),
  });
  expect((await crew.call('ask_local', { prompt: 'PARENT', crew_tools: true, owns: 'b.txt' })).status).toBe(
    'verify_failed',
  );
  expect(crew.exists('a.txt')).toBe(false);
  expect((await crew.call('ask_local', { prompt: 'PARENT', crew_tools: true, owns: 'a.txt' })).status).toBe('done');
  expect(crew.read('a.txt')).toBe('a\n');

  const [parent, , child] = JSON.parse((await crew.cli(['jobs', '--json'])).stdout);
  expect(await crew.cli(['undo', child.id])).toMatchObject({ code: 2, stderr: expect.stringContaining(parent.id) });
});

test('a tree has 32 jobs at most, and a waiting parent leaves its only slot to its child', async () => {
  const many = (count) => [
    'ask_batch',
    { tasks: Array.from({ length: count }, () => ({ agent: 'local', prompt: 'CHILD' })) },
  ];
  const crew = await startCrew({
    env: { CREWMESH_MAX_CONCURRENCY: '1' },
    script: byPrompt({ PARENT: tries(many(31), many(1)), CHILD: 'pong' }),
  });
  const [first, second] = await resultsOf(crew, await crew.call('ask_local', { prompt: 'PARENT', crew_tools: true }));
  expect(first).toContain('done · batch of 31');
  expect(second).toContain('32 jobs in all');
});

test('killing a job kills its tree, and so does its end', async () => {
  const child = ['ask_claude', { prompt: 'CHILD', background: true }];
  const gate = { asked: 0 };
  const crew = await startCrew({
    config: COLD,
    script: byPrompt({
      WAITS: steps(calls(...child), hang),
      LEAVES: tries(child),
      CHILD: () => {
        gate.asked++;
        return hang;
      },
    }),
  });
  const { id } = await crew.call('ask_local', { prompt: 'WAITS', crew_tools: true, background: true });
  await expect.poll(() => gate.asked).toBe(1);
  await crew.call('kill_job', { job_id: id });
  expect(crew.agentProcesses()).toEqual([]);
  expect((await crew.call('ask_local', { prompt: 'LEAVES', crew_tools: true })).text).toMatch(/ done .*were stopped/s);
  expect(crew.agentProcesses()).toEqual([]);
  expect((await crew.call('list_jobs', { status: 'active' })).text).toBe('No jobs.');
});

test('a wait ends on time though the child still has the only slot', async () => {
  const crew = await startCrew({
    env: { CREWMESH_MAX_CONCURRENCY: '1' },
    script: byPrompt({
      PARENT: steps(
        calls('ask_batch', { tasks: [{ agent: 'local', prompt: 'CHILD' }], background: true }),
        (request) => calls('wait_job', { job_id: request.results[0].slice(0, 12), timeout_ms: 50 })(request),
        reportsResult,
      ),
      CHILD: hang,
    }),
  });
  expect((await crew.call('ask_local', { prompt: 'PARENT', crew_tools: true })).text).toMatch(/ done .*running/s);
});

test("a child that worked in its parent's copy is taken up only by that parent", async () => {
  const crew = await startCrew({
    script: byPrompt({
      PARENT: tries(['ask_codex', { prompt: 'CHILD', writable: true }]),
      CHILD: steps(runs('echo a > a.txt'), 'pong'),
      MORE: 'more',
    }),
    config: COLD,
  });
  const parent = await crew.call('ask_local', { prompt: 'PARENT', crew_tools: true, worktree: true });
  const child = /job_\w{8}(?= done · codex)/.exec(parent.text)[0];
  expect(await crew.call('message_job', { job_id: child, message: 'MORE' })).toMatchObject({
    isError: true,
    text: expect.stringContaining(`Message ${parent.id}`),
  });

  const resumes = steps('', calls('message_job', { job_id: child, message: 'MORE' }), reportsResult);
  crew.model.script = byPrompt({ AGAIN: resumes, MORE: 'more' });
  expect((await crew.call('message_job', { job_id: parent.id, message: 'AGAIN' })).text).toContain(`${child} done`);
});

test("a follow-up by an agent does not bring in the config of the child's folder", async () => {
  const followsUp = (request) =>
    calls('message_job', { job_id: request.results[0].slice(0, 12), message: 'MORE' })(request);
  const child = { prompt: 'CHILD', working_directory: '../other', crew_tools: true };
  const crew = await startCrew({
    script: byPrompt({ PARENT: steps(calls('ask_codex', child), followsUp, 'over'), CHILD: 'pong', MORE: 'more' }),
    config: COLD,
  });
  crew.write('../other/crewmesh.config.json', { maxDepth: 4 });
  expect((await crew.cli(['trust', '--yes'], { cwd: crew.path('../other') })).code).toBe(0);
  await crew.call('ask_local', { prompt: 'PARENT', crew_tools: true, directories: ['../other'] });
  const { tools } = crew.model.requests.find(({ prompt }) => prompt === 'MORE');
  expect(tools.join()).toContain('wait_job');
  expect(tools.join()).not.toContain('ask_');
});

test('an agent that dies in the middle of an ask leaves no child', async () => {
  const child = { prompt: 'CHILD', diff: 'HEAD', background: true };
  const crew = await startCrew({ config: COLD, script: byPrompt({ PARENT: calls('ask_local', child), CHILD: hang }) });
  crew.write('README.md', 'changed\n');
  const slowGit = '#!/bin/sh\ncase "$*" in *diff-index*) sleep 600;; esac\nexec /usr/bin/git "$@"\n';
  crew.write('../bin/git', slowGit, 0o755);
  const asking = crew.call('ask_claude', { prompt: 'PARENT', crew_tools: true });
  await expect.poll(() => sleepers(crew)).toHaveLength(1);
  killProcess(crew.processes().find(({ command }) => command.includes('--print')).pid);
  expect((await asking).status).toBe('error');
  killProcess(sleepers(crew)[0].pid);
  // This ask takes the same steps, and starts later.
  crew.write('../bin/git', slowGit.replace('sleep 600', 'true'));
  await crew.call('ask_local', { prompt: 'hi', diff: 'HEAD' });
  expect((await crew.call('list_jobs', { status: 'active' })).text).toBe('No jobs.');
});
