// Protocol 2026-07-28, through the SDK's 2.x client. Every other test speaks the older one, through its 1.x client.
import { pathToFileURL } from 'node:url';
import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { expect, onTestFinished, test } from 'vitest';
import { connect } from '../../src/mcp/client.ts';
import { byPrompt, CREWMESH, hang, startWorld } from '../rig/index.ts';

async function connectWithoutHandshake(world, { name = 'test-host', cwd = world.project, capabilities } = {}) {
  const client = new Client(
    { name, version: '1' },
    { capabilities, versionNegotiation: { mode: { pin: '2026-07-28' } } },
  );
  onTestFinished(() => client.close());
  await client.connect(
    new StdioClientTransport({ command: process.execPath, args: [CREWMESH, 'mcp'], cwd, env: world.env }),
  );
  const call = async (tool, input, { meta, ...options } = {}) =>
    (await client.callTool({ name: tool, arguments: input, _meta: meta }, options)).content[0].text;
  return { client, call };
}

test('without a handshake, a host is known by its name, keeps its limits, sees progress and can cancel', async () => {
  const world = await startWorld({ script: byPrompt({ PING: 'pong', HANG: hang }) });
  const { client, call } = await connectWithoutHandshake(world, { name: 'codex-mcp-client' });
  expect(client.getInstructions()).toContain('Delegate');
  const names = (await client.listTools()).tools.map(({ name }) => name);
  expect(names).toContain('ask_claude');
  expect(names).not.toContain('ask_codex');
  expect(await call('ask_local', { prompt: 'PING' })).toMatch(/^job_\w{8} done.*pong/s);

  const meta = { 'x-codex-turn-metadata': { sandbox_mode: 'read-only' } };
  expect(await call('ask_local', { prompt: 'PING', writable: true }, { meta })).toContain('read-only');
  expect(world.model.requests).toHaveLength(1);

  const stop = new AbortController();
  const progress = [];
  const onprogress = ({ message }) => progress.push(message);
  const cancelled = call('ask_local', { prompt: 'HANG' }, { signal: stop.signal, onprogress });
  await expect.poll(() => progress.join()).toContain('running');
  stop.abort();
  await expect(cancelled).rejects.toThrow();
  await expect.poll(() => call('list_jobs', {})).toContain('killed');

  await client.close();
  await expect.poll(world.processes).toEqual([]);
});

test("without a handshake, the project comes from the host's roots, which are asked for in the call", async () => {
  const world = await startWorld();
  const { client, call } = await connectWithoutHandshake(world, { cwd: '/', capabilities: { roots: {} } });
  client.setRequestHandler('roots/list', () => ({ roots: [{ uri: pathToFileURL(world.project).href }] }));
  expect(await call('ask_local', { prompt: 'Read it', files: ['README.md'] })).toMatch(/^job_\w{8} done/);
  expect(world.model.requests.map(({ prompt }) => prompt)).toEqual([expect.stringContaining('# A project')]);
});

test("a reply's data reaches our own client beside its text", async () => {
  const world = await startWorld();
  const command = { file: process.execPath, args: [CREWMESH, 'mcp'], cwd: world.project, env: world.env };
  const { call, close } = await connect('test-host', command);
  onTestFinished(close);
  const { text, meta } = await call('ask_local', { prompt: 'hi' });
  expect(JSON.stringify(meta)).toContain(/^job_\w{8}/.exec(text)[0]);
});

test('both protocols have the prompts, which pass on what the user typed', async () => {
  const world = await startWorld();
  for (const { client } of [await world.connect(), await connectWithoutHandshake(world)]) {
    const { prompts } = await client.listPrompts();
    expect(prompts.map(({ name }) => name)).toEqual(['review', 'second-opinion', 'delegate']);
    const textOf = async (name, values) =>
      (await client.getPrompt({ name, arguments: values })).messages[0].content.text;
    expect(await textOf('review')).toMatch(/`review` tool.*uncommitted/);
    expect(await textOf('delegate', { task: 'Fix `$&` in a.js' })).toMatch(/`verify`.*Fix `\$&` in a\.js$/s);
    await expect(textOf('revue')).rejects.toThrow('Use one of: review, second-opinion, delegate');
  }
});
