import { expect, test } from 'vitest';
import { byPrompt, runs, startWorld, steps, writes } from '../rig/index.ts';

const json = async (world, ...args) => JSON.parse((await world.cli([...args, '--json'])).stdout);

test('run asks each agent that is named, and lands the work of only one', async () => {
  const writesOwn = ({ model }) => steps(writes('a.txt', `${model}\n`), 'Wrote.');
  const world = await startWorld({
    script: byPrompt({ Greet: ({ agent }) => `I am ${agent}.`, Write: (request) => writesOwn(request)(request) }),
  });

  expect(await json(world, 'run', '--agent', 'codex', '--agent', 'local', 'Greet')).toMatchObject({
    results: [
      { taskId: 'codex', answer: 'I am codex.' },
      { taskId: 'local', answer: 'I am local.' },
    ],
  });

  const write = ['run', 'Write', '--agent', 'local', '--agent', 'local', '--verify', 'test -f a.txt'];
  expect(await world.cli(write)).toMatchObject({ code: 2, stderr: expect.stringContaining('--race or --best') });
  for (const choice of ['--race', '--best']) {
    const { results } = await json(world, ...write, choice);
    const winners = results.filter(({ status }) => status === 'done');
    expect(winners, choice).toHaveLength(1);
    expect(await json(world, 'message', 'last', 'Greet')).toMatchObject({ id: winners[0].id });
    expect(await json(world, 'undo', 'last')).toMatchObject({ id: winners[0].id });
    expect(world.exists('a.txt')).toBe(false);
  }
  await world.cli(['run', 'Greet', '--diff', 'last']);
  expect(world.model.requests.at(-1).prompt).toContain('\n+scripted\n');
});

test('batch runs a file as people save it, and starts nothing from a wrong one', async () => {
  const world = await startWorld({ script: byPrompt({ café: 'First.', Second: 'Second.' }) });
  const task = '{"id": "a", "agent": "local", "prompt": "café"}';
  const refusal = async (content) => {
    world.write('tasks.json', content);
    const { code, stderr } = await world.cli(['batch', 'tasks.json']);
    return code === 2 && stderr;
  };

  expect(await refusal(Buffer.from(`[${task}]`, 'latin1'))).toContain('tasks.json is not UTF-8');
  expect(await refusal(`{"tasks": [],\n"tasks": [${task}]}`)).toContain('line 2: "tasks" is set twice');
  expect(await refusal(`[${task.replace('"id"', '"depends_on"')}]`)).toContain('Did you mean `after`?');
  expect(await refusal('')).toContain('has no tasks');
  expect(world.model.requests).toEqual([]);

  const saved = `\uFEFF// Mine\r\n[${task},\r\n{"agent": "local", "prompt": "Second", "after": ["a"]},]\r\n`;
  expect((await world.cli(['batch', '-', '--background'], { input: saved })).code).toBe(0);
  expect(await json(world, 'wait', 'last')).toMatchObject({
    status: 'done',
    results: [{ answer: 'First.' }, { answer: 'Second.' }],
  });
});

test('usage rates each worker, also where a job changed hands', async () => {
  const world = await startWorld({
    script: byPrompt({
      Mend: steps(writes('wrong.txt', 'ok\n'), 'Mended.'),
      Right: steps(writes('right.txt', 'ok\n'), 'Done.'),
      Wrong: steps(runs('echo no > wrong.txt'), 'Done.'),
    }),
  });
  await world.cli(['run', 'Right', '--verify', 'grep ok right.txt']);
  await world.cli(['undo', 'last']);
  const failed = await json(world, 'run', 'Wrong', '--verify', 'grep ok wrong.txt');
  const mended = await json(world, 'message', 'last', 'Mend', '--agent', 'codex');
  expect([failed.status, mended.status]).toEqual(['verify_failed', 'done']);

  const ofLocal = 200 + failed.usage.inputTokens;
  expect(await json(world, 'usage')).toMatchObject([
    { agent: 'codex', runs: 1, inputTokens: mended.usage.inputTokens },
    { agent: 'local', runs: 2, inputTokens: ofLocal },
  ]);
  expect(await json(world, 'usage', '--workers')).toMatchObject([
    { agent: 'local', jobs: 2, verified: 2, passedFirstTime: 1, landed: 1, undone: 1, tokensPerLanded: ofLocal * 1.2 },
    { agent: 'codex', jobs: 1, verified: 0, landed: 1, undone: 0 },
  ]);
  expect((await world.cli(['usage'])).stdout).toMatch(/^total +3 .*\n\nworker.*\nlocal scripted +2 +1\/2 +1\/1 /m);
});
