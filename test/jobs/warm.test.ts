import { readdirSync, rmSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { killProcess, makeGate, runs, startCrew, steps, VENDORS } from '../rig/index.ts';
import { COLD, STATE } from './helpers.ts';

const INSTRUCTIONS = { claude: 'CLAUDE.md', codex: 'AGENTS.md', gemini: 'GEMINI.md' };

/** The CLIs that crewmesh has started and not yet ended. */
const cliPids = (crew) => {
  const [owner] = readdirSync(crew.path(`${STATE}/owners`));
  return readdirSync(crew.path(`${STATE}/owners/${owner}/processes`)).map((note) => Number.parseInt(note, 10));
};

describe.each(VENDORS)('%s', (agent) => {
  test('is opened ahead at no cost, used once, and never stale', async () => {
    const crew = await startCrew({ files: { [INSTRUCTIONS[agent]]: 'OLD RULE\n' } });
    const ask = (prompt) => crew.call(`ask_${agent}`, { prompt });
    const lastRequest = () => JSON.stringify(crew.model.requests.at(-1).body);
    // Where conversations share a process, there is only ever that one.
    const shares = agent !== 'claude';
    // A CLI's very first run writes files that a spare has read.
    await ask('ZERO');
    await expect.poll(() => cliPids(crew)).toHaveLength(shares ? 1 : 2);
    await ask('FIRST');
    await expect.poll(() => cliPids(crew)).toHaveLength(shares ? 1 : 3);
    const idle = cliPids(crew);
    expect(crew.model.requests).toHaveLength(2);

    let during;
    crew.model.script = () => {
      during ??= cliPids(crew);
      return 'pong';
    };
    expect((await ask('SECOND')).status).toBe('done');
    expect(during).toEqual(expect.arrayContaining(idle));
    expect(lastRequest()).toContain('OLD RULE');
    expect(lastRequest()).not.toContain('FIRST');

    await expect.poll(() => cliPids(crew).some((pid) => !idle.includes(pid))).toBe(!shares);
    crew.write(INSTRUCTIONS[agent], 'NEW RULE\n');
    await ask('THIRD');
    expect(lastRequest()).toContain('NEW RULE');
    expect(lastRequest()).not.toContain('OLD RULE');

    await crew.host.close();
    await expect.poll(crew.processes).toEqual([]);
  });
});

test('at most three stay idle, a dead one is replaced, and the config turns them off', async () => {
  const crew = await startCrew();
  for (const model of ['a', 'b', 'c', 'd']) await crew.call('ask_claude', { prompt: 'hi', model });
  await expect.poll(() => cliPids(crew).length).toBeLessThanOrEqual(3);
  const killed = cliPids(crew);
  for (const pid of killed) killProcess(pid);
  await expect.poll(() => cliPids(crew).filter((pid) => killed.includes(pid))).toEqual([]);
  expect((await crew.call('ask_claude', { prompt: 'hi', model: 'c' })).status).toBe('done');

  crew.configure(COLD);
  await crew.call('ask_claude', { prompt: 'hi' });
  await expect.poll(crew.agentProcesses).toEqual([]);
});

test.each(VENDORS)("a writer's copy and %s are made ready ahead, and then show the project as it is", async (agent) => {
  const crew = await startCrew({ files: { '.gitignore': 'node_modules\nprod.env\n', 'note.txt': 'old\n' } });
  crew.write('node_modules/dep/index.js', 'dep one\n');
  crew.write('~/.npmrc', 'fund=false\n');
  // Codex's threads share one process, and each has a sandbox of its own.
  const spareSize = agent === 'codex' ? 2 : 1;
  const spareIsReady = () => expect.poll(() => cliPids(crew)).toHaveLength(spareSize);
  const write = (name, command, answer = 'wrote') => {
    crew.model.script = steps(runs(`(${command}) > ${name}`), answer);
    return crew.call(`ask_${agent}`, { prompt: `Write ${name}`, owns: name, verify: `test -s ${name}` });
  };
  // A CLI's very first run writes files that a spare has read.
  await write('zero.txt', 'echo x');

  // A real model takes its time, so the spare is made before the work lands.
  const gate = makeGate();
  const slow = write('first.txt', 'echo x', gate.before('wrote'));
  await gate.reached;
  await expect.poll(() => cliPids(crew)).toHaveLength(spareSize + 1);
  const early = cliPids(crew);
  gate.open();
  await slow;
  // Gemini CLI lists the folder for its model as it starts, so a new file takes a new spare.
  const areKept = Array(spareSize).fill(agent !== 'gemini');
  await expect.poll(() => cliPids(crew).map((pid) => early.includes(pid))).toEqual(areKept);
  const spare = cliPids(crew);

  crew.write('note.txt', 'new\n');
  const writing = write('second.txt', 'cat note.txt first.txt node_modules/dep/index.js');
  const { script } = crew.model;
  let during;
  crew.model.script = (request) => {
    during = cliPids(crew);
    return script(request);
  };
  expect((await writing).status).toBe('done');
  expect(during).toEqual(expect.arrayContaining(spare));
  expect(crew.read('second.txt')).toBe('new\nx\ndep one\n');

  if (agent === 'codex') {
    await spareIsReady();
    crew.write('~/.npmrc', 'fund=false\n//registry.test/:_authToken=added-since\n');
    await write('settings.txt', 'cat ~/.npmrc');
    expect(crew.read('settings.txt').trim()).toBe('fund=false');
  }

  await spareIsReady();
  crew.write('prod.env', 'KEY=created-since\n');
  expect((await write('secret.txt', 'cat prod.env; echo end')).status).toBe('done');
  expect(crew.read('secret.txt')).not.toContain('created-since');

  await spareIsReady();
  rmSync(crew.path('node_modules'), { recursive: true });
  crew.write('node_modules/dep/index.js', 'dep two\n');
  await write('third.txt', 'cat node_modules/dep/index.js');
  expect(crew.read('third.txt')).toBe('dep two\n');

  if (agent === 'gemini') {
    await spareIsReady();
    crew.write('listed-since.txt', 'x\n');
    const asked = crew.model.requests.length;
    await write('fourth.txt', 'echo x');
    expect(JSON.stringify(crew.model.requests[asked].body)).toContain('listed-since.txt');
  }
  await crew.host.close();
  await expect.poll(crew.processes).toEqual([]);
});

test("a reviewer's CLI does not stay in its copy, which goes to the next job", async () => {
  const crew = await startCrew({ script: () => '{"findings": []}' });
  crew.write('README.md', 'changed\n');
  expect((await crew.call('review', { agents: ['claude'] })).status).toBe('done');
  expect(cliPids(crew)).toEqual([]);
});
