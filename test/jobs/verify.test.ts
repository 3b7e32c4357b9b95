import { expect, test } from 'vitest';
import { AGENTS, runs, startCrew, steps, writes } from '../rig/index.ts';
import { sleepers } from './helpers.ts';

const isRetry = ({ prompt }) => /verify command failed|outside `owns`/.test(prompt);
const onRetry = (first, retry) => (request) => (isRetry(request) ? retry : first)(request);

test.each(AGENTS)('%s gets a failed verify back in the same conversation, and mends it', async (agent) => {
  const script = onRetry(steps(writes('a.txt', 'wrong\n'), 'first'), steps('', runs('echo right > a.txt'), 'mended'));
  const crew = await startCrew({ script });
  const verify = `grep -q right a.txt || { printf '\\033[31mBAD\\033[0m %s' "$(cat a.txt)"; touch leftover; exit 3; }`;
  const reply = await crew.call(`ask_${agent}`, { prompt: 'The task', verify, worktree: true });
  expect(reply.text).toMatch(/ done .*\nchanged: a.txt \(\+1\)\nverify: passed on try 2\n\nfirst\n\nmended$/);
  expect(crew.git('status', '--short')).toBe('?? a.txt\n');
  const { texts, prompt } = crew.model.requests.at(-1);
  expect(texts.join()).toContain('The task');
  expect(prompt).toContain('BAD wrong\n(exit 3)');
});

test('after three more tries the job is verify_failed, and its work is kept but not landed', async () => {
  const crew = await startCrew({ script: steps(writes('a.txt', 'a\n'), 'surely right') });
  const reply = await crew.call('ask_local', {
    prompt: 'hi',
    owns: 'a.txt',
    verify: 'echo FIRST; seq 100000; echo LAST; false',
  });
  expect(reply).toMatchObject({ status: 'verify_failed', isError: true });
  expect(reply.text).toMatch(/not landed: a.txt.*apply_job.*failed on try 4.*FIRST.*left out.*LAST/s);
  expect(reply.text.length).toBeLessThan(8000);
  expect(crew.model.requests).toHaveLength(5);
  expect(crew.exists('a.txt')).toBe(false);
});

test('verify has a time limit and leaves no process', async () => {
  const crew = await startCrew({ config: { verifyTimeoutMs: 200 } });
  const reply = await crew.call('ask_local', { prompt: 'hi', verify: 'setsid sleep 600 & sleep 601' });
  expect(reply).toMatchObject({ status: 'verify_failed', text: expect.stringContaining('time limit') });
  expect(sleepers(crew)).toEqual([]);
});

test('when the sandbox fails verify nobody retries, and the printed line mends it', async () => {
  const crew = await startCrew({ script: steps(writes('a.txt', 'a\n'), 'wrote') });
  const { port } = new URL(crew.model.url);
  crew.write('check.mjs', `await fetch('${crew.model.url}/v1/models');`);
  const reply = await crew.call('ask_local', { prompt: 'hi', owns: 'a.txt', verify: 'node check.mjs' });
  expect(reply).toMatchObject({
    status: 'verify_failed',
    text: expect.stringContaining(`\`crewmesh allow port ${port}\``),
  });
  expect(crew.model.requests).toHaveLength(2);

  await crew.cli(['allow', 'port', port]);
  expect((await crew.call('message_job', { job_id: reply.id, message: 'Try again.' })).status).toBe('done');
  expect(crew.read('a.txt')).toBe('a\n');
});

test('a change outside `owns` never lands; the agent is told and may put it right', async () => {
  const stray = steps(runs('echo a > a.txt; echo x >> README.md; mkdir __pycache__; touch __pycache__/a.pyc'), 'wrote');
  const crew = await startCrew({ script: stray });
  const stubborn = await crew.call('ask_local', { prompt: 'hi', owns: 'a.txt' });
  expect(stubborn).toMatchObject({
    status: 'verify_failed',
    text: expect.stringContaining('outside `owns`: README.md.'),
  });
  expect(crew.git('status', '--short')).toBe('');

  crew.model.script = onRetry(stray, steps('', runs("echo '# A project' > README.md"), 'mended'));
  expect((await crew.call('ask_local', { prompt: 'hi', owns: 'a.txt' })).status).toBe('done');
  expect(crew.git('status', '--short')).toBe('?? a.txt\n');
});

test('a writer whose every write was refused is not done', async () => {
  const crew = await startCrew({ script: steps(writes('../outside.txt', 'a\n'), 'All done!') });
  expect(await crew.call('ask_local', { prompt: 'hi', writable: true })).toMatchObject({
    status: 'unchanged',
    text: expect.stringMatching(/changed nothing.*refused: .*outside\.txt/s),
  });
});

test('a landed manifest brings a reminder to install', async () => {
  const crew = await startCrew({ script: steps(writes('package.json', '{}\n'), 'wrote') });
  expect((await crew.call('ask_local', { prompt: 'hi', worktree: true })).text).toContain(
    'package.json changed: install',
  );
});

test('settings that a shell creates land only where `owns` names them, and are pointed out in place', async () => {
  const crew = await startCrew({ script: steps(runs('mkdir -p app; echo {} > app/.mcp.json'), 'wrote') });
  expect(await crew.call('ask_local', { prompt: 'hi', owns: 'app' })).toMatchObject({
    status: 'verify_failed',
    text: expect.stringContaining('settings'),
  });
  expect(crew.exists('app')).toBe(false);
  const named = await crew.call('ask_local', { prompt: 'hi', owns: 'app/.mcp.json' });
  expect(crew.read('app/.mcp.json')).toBe('{}\n');
  await crew.cli(['undo', named.id]);
  expect((await crew.call('ask_local', { prompt: 'hi', writable: true, worktree: false })).text).toContain(
    'Read them first: app/.mcp.json',
  );
});

test('where the output names no address, the agent and the lead are told that the sandbox may be the cause', async () => {
  const crew = await startCrew();
  crew.write('check.mjs', `await fetch('${crew.model.url}/v1/models').catch(({ message }) => { throw message; });`);
  const reply = await crew.call('ask_local', { prompt: 'hi', verify: 'node check.mjs' });
  expect(reply.text).toMatch(/failed on try 4.*`crewmesh allow port N`/s);
  expect(crew.model.requests.at(-1).prompt).toContain('leave the code as it is');
});

test('a tool may make its folder in the home, and the real home stays as it was', async () => {
  const crew = await startCrew();
  const verify = `node -e 'fs.promises.mkdir(os.homedir() + "/.tool/store", { recursive: true })'`;
  const reply = await crew.call('ask_local', { prompt: 'hi', verify });
  expect(reply.text).toContain('verify: passed');
  expect(crew.exists('~/.tool')).toBe(false);
});
