// The environments in which hosts really start a server.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, renameSync, rmSync } from 'node:fs';
import { createServer, request as forward } from 'node:http';
import { connect } from 'node:net';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { COLD } from './jobs/helpers.ts';
import {
  AGENTS,
  addOpenCode,
  addPi,
  CREWMESH,
  hang,
  makeGate,
  needsPi,
  reportsResult,
  runs,
  startCrew,
  startWorld,
  steps,
  VENDORS,
  writes,
} from './rig/index.ts';

const MARKERS = 'HOST_INBOX|claude-vscode|TRUST_WORKSPACE=true';

describe.each(VENDORS)('%s', (agent) => {
  test('is found under a bare PATH, although it was installed after we started', async ({ skip }) => {
    const world = await startWorld({ config: COLD });
    const host = await world.connect({ env: { PATH: '/nowhere' } });
    const before = await host.call(`ask_${agent}`, { prompt: 'hi' });
    skip(before.status === 'done', `${agent} is installed for the whole machine`);
    expect(before.text).toContain(world.path('~/.local/bin'));

    mkdirSync(world.path('~/.local/bin'), { recursive: true });
    renameSync(join(world.bin, agent), world.path(`~/.local/bin/${agent}`));
    expect((await host.call(`ask_${agent}`, { prompt: 'hi' })).status).toBe('done');
  });

  test("gets none of the host's markers, and no free text in its arguments", async () => {
    const markers = {
      CLAUDECODE: '1',
      CLAUDE_CODE_ENTRYPOINT: 'claude-vscode',
      CLAUDE_CODE_MESSAGING_TOKEN: 'HOST_INBOX',
      GEMINI_CLI_TRUST_WORKSPACE: 'true',
    };
    const crew = await startCrew({ env: markers, script: steps(runs('env'), hang) });
    await crew.call(`ask_${agent}`, { prompt: 'FREE TEXT\n& more', background: true });
    await expect.poll(() => crew.model.requests).toHaveLength(2);
    const [ofCommand] = crew.model.requests[1].results;
    expect(ofCommand).toContain('HOME=');
    expect(ofCommand).not.toMatch(new RegExp(MARKERS));
    const started = crew.agentProcesses();
    expect(started.map(({ command }) => command).join()).not.toContain('FREE TEXT');
    const environments = started.map(({ pid }) => `/proc/${pid}/environ`);
    const leaked = await crew.run('grep', ['-lsE', MARKERS, ...environments]);
    expect([started.length > 0, leaked.stdout]).toEqual([true, '']);
  });
});

/** Knows one name that nothing else can resolve, and leads it to the scripted model. */
async function startProxy(port) {
  const proxy = createServer((incoming, response) => {
    const { method, headers } = incoming;
    const onward = forward(
      { host: '127.0.0.1', port, path: incoming.url.replace(/^http:\/\/[^/]+/, ''), method, headers },
      (answer) => answer.pipe(response.writeHead(answer.statusCode, answer.headers)),
    );
    incoming.pipe(onward.on('error', () => response.destroy()));
  }).on('connect', (incoming, socket) => {
    socket.on('error', () => {});
    if (!incoming.url.startsWith('model.test')) return socket.destroy();
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    socket.pipe(connect(port, '127.0.0.1').on('error', () => {})).pipe(socket);
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void proxy.close());
  return `http://127.0.0.1:${proxy.address().port}`;
}

test.each(['claude', 'codex', 'local'])("%s reaches its model through the user's proxy", async (agent) => {
  const world = await startWorld({ config: COLD });
  const proxy = await startProxy(new URL(world.model.url).port);
  const url = 'http://model.test';
  world.write('~/.codex/config.toml', world.read('~/.codex/config.toml').replace(world.model.url, url));
  const host = await world.connect({
    env: { HTTP_PROXY: proxy, HTTPS_PROXY: proxy, ANTHROPIC_BASE_URL: url, CREWMESH_BASE_URL: url },
  });
  expect((await host.call(`ask_${agent}`, { prompt: 'hi' })).text).toMatch(/ done .*pong$/s);
});

test.for([...AGENTS, 'pi', 'opencode'])(
  'a prompt reaches %s unchanged, whatever it looks like',
  // OpenCode takes seconds to start, and does so for each prompt.
  { timeout: 300_000 },
  async (agent, context) => {
    if (agent === 'pi') needsPi(context);
    const world = await startWorld({ files: { 'notes.txt': 'file-content' } });
    await { pi: addPi, opencode: addOpenCode }[agent]?.(world);
    const crew = { ...world, ...(await world.connect()) };
    for (const prompt of [
      '/init',
      '--help',
      '/clear',
      '!ls',
      'See @notes.txt, a@b.c, "$(id)" and `id`\r\n한글',
      `${'long '.repeat(80_000)}end`,
    ]) {
      expect((await crew.call(`ask_${agent}`, { prompt })).status).toBe('done');
      const { texts } = crew.model.requests.at(-1);
      expect([texts.at(-1).includes(prompt), texts.join().includes('file-content')], prompt.slice(0, 20)).toEqual([
        true,
        false,
      ]);
    }
  },
);

test.each(AGENTS)('%s works in a folder with ~, spaces and Korean, and outlasts its deletion', async (agent) => {
  const gate = makeGate();
  const crew = await startCrew({ config: COLD });
  crew.write('~/내 프로젝트/읽기.md', '내용\n');
  await crew.cli(['allow', 'projects', '~/내 프로젝트']);
  const task = { prompt: 'hi', working_directory: '~/내 프로젝트', files: '읽기.md' };
  const ask = (more) => crew.call(`ask_${agent}`, { ...task, ...more });

  crew.model.script = steps(writes('새 파일.txt', '안녕\n'), 'wrote');
  expect((await ask({ worktree: true })).text).toContain('changed: 새 파일.txt (+1)');
  expect(crew.read('~/내 프로젝트/새 파일.txt')).toBe('안녕\n');

  crew.model.script = gate.before(`Found it. ${Array.from({ length: 200 }, (_, n) => n)}`);
  const asking = ask();
  await gate.reached;
  rmSync(crew.path('~/내 프로젝트'), { recursive: true });
  gate.open();
  expect(await asking).toMatchObject({ status: 'done', text: expect.stringContaining('Found it.') });
  expect(crew.exists('~/내 프로젝트')).toBe(false);
});

test('a host that closes our stdout counts as gone, and nothing is left', async () => {
  const world = await startWorld();
  const child = spawn(process.execPath, [CREWMESH, 'mcp'], { cwd: world.project, env: world.env });
  child.stdout.destroy();
  child.stdin.write('{"jsonrpc":"2.0","id":1,"method":"ping"}\n');
  expect((await once(child, 'exit'))[0]).toBe(0);
  await expect.poll(world.processes).toEqual([]);
});

test.each(AGENTS)("%s works in a checkout inside Codex's own folder, and sees nothing else there", async (agent) => {
  const script = steps(writes('a.txt', 'a\n'), runs('cat README.md ~/.codex/config.toml'), reportsResult);
  const crew = await startCrew({ script, config: COLD });
  const checkout = crew.path('~/.codex/worktrees/1a2b/project');
  crew.git('worktree', 'add', '--detach', checkout);
  const { text } = await crew.call(`ask_${agent}`, { prompt: 'hi', writable: true, working_directory: checkout });
  expect(text).toMatch(/ done .*changed: a.txt.*# A project/s);
  expect(text).not.toContain('model_provider');
});

test("an agent's folder stays private when a variable has moved it", async () => {
  const world = await startWorld({
    script: steps(runs('cat ../moved/*/login ../moved/gemini/.gemini/login'), reportsResult),
  });
  const folders = {
    CLAUDE_CONFIG_DIR: 'claude',
    CODEX_HOME: 'codex',
    GEMINI_CLI_HOME: 'gemini',
    PI_CODING_AGENT_DIR: 'pi',
  };
  for (const folder of ['claude', 'codex', 'gemini/.gemini', 'pi', 'other'])
    world.write(`../moved/${folder}/login`, `in ${folder}\n`);
  const env = Object.fromEntries(
    Object.entries(folders).map(([name, folder]) => [name, world.path(`../moved/${folder}`)]),
  );
  const { text } = await (await world.connect({ env })).call('ask_local', { prompt: 'hi', directories: ['../moved'] });
  expect(text.match(/\bin \S+$/gm), text).toEqual(['in other']);
});
