import { expect, test } from 'vitest';
import { startWorld } from './rig/index.ts';

test.each([
  ['claude', ['-p']],
  ['codex', ['exec', '-']],
  ['gemini', ['--skip-trust']],
])('the real %s answers from the scripted model', async (cli, args) => {
  const world = await startWorld({ script: ({ agent }) => `pong from ${agent}` });
  expect((await world.run(cli, args, { input: 'ping' })).stdout).toContain(`pong from ${cli}`);
});
