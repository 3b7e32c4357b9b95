import { expect, test } from 'vitest';
import { startCrew, startWorld } from './rig/index.ts';
import { ownTokens, REPLIES, toolListTokens } from './rig/token-counts.ts';

test('the tool list, as Claude Code sends it to its model, is within 2,000 tokens', async () => {
  const { tools, tokens } = await toolListTokens(await startWorld());

  expect(tools).toHaveLength(15);
  expect(tokens).toBeLessThanOrEqual(2000);
});

test('each schema is under 5,000 bytes, past which Codex drops its descriptions', async () => {
  const { host } = await startCrew();

  const { tools } = await host.client.listTools();

  expect(tools).toHaveLength(16);
  for (const { name, inputSchema } of tools) {
    expect(Buffer.byteLength(JSON.stringify(inputSchema)), name).toBeLessThan(5000);
  }
});

test.for([
  ['a short answer', 60],
  ['a background job', 60],
  ['verified work', 60],
  // The saved file's name alone, with its date, time and job id, takes over 25.
  ['a long answer, saved and shortened', 80],
])("for %s, a reply's own words stay under %i tokens", async ([kind, limit]) => {
  expect(await ownTokens(await startWorld(), REPLIES[kind])).toBeLessThan(limit);
});
