import { expect, test } from 'vitest';
import { addPi, needsPi, runHost, startWorld } from './rig/index.ts';

test.each([
  ['claude', ['-p']],
  ['codex', ['exec', '-']],
  ['gemini', ['--skip-trust']],
])('the real %s answers from the scripted model', async (cli, args) => {
  const world = await startWorld({ script: ({ agent }) => `pong from ${agent}` });
  expect((await world.run(cli, args, { input: 'ping' })).stdout).toContain(`pong from ${cli}`);
});

test('the real pi answers from the scripted model', async (context) => {
  needsPi(context);
  const world = addPi(await startWorld({ script: ({ agent }) => `pong from ${agent}` }));
  expect((await runHost(world, 'pi', 'ping')).stdout).toContain('pong from pi');
});
