// crewmesh as a user gets it: packed or from git, installed outside the checkout, under the real hosts.
import { execFile } from 'node:child_process';
import { cpSync, mkdtempSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { basename, join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { version } from '../../package.json';
import {
  addPi,
  byPrompt,
  calls,
  needsPi,
  REPO,
  reportsResult,
  runHost,
  startWorld,
  steps,
  VENDORS,
  writes,
} from '../rig/index.ts';
import { contentsOf } from './home.ts';

const scratch = mkdtempSync('/var/tmp/crewmesh-package-');
const source = join(scratch, 'source');
let tarball;

/** With the developer's own npm cache, which installing this checkout has filled, since there is no network here. */
function npm(args, cwd = scratch) {
  const isOfThisRun = (name) => /^npm_config_(.*prefix|loglevel)$/.test(name);
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !isOfThisRun(name)));
  return promisify(execFile)('npm', [...args, '--offline', '--no-audit', '--no-fund'], { cwd, env });
}

beforeAll(async () => {
  // Packing builds, which must not happen under the feet of other tests.
  const filter = (path) => !['node_modules', '.git', 'dist', 'test'].includes(basename(path));
  cpSync(REPO, source, { recursive: true, filter });
  symlinkSync(join(REPO, 'node_modules'), join(source, 'node_modules'));
  tarball = join(source, (await npm(['pack', '--silent'], source)).stdout.trim().split('\n').at(-1));
  rmSync(join(source, 'node_modules'));
});
afterAll(() => rmSync(scratch, { recursive: true, force: true }));

async function installInto(world, ...args) {
  await npm(['install', '--global', '--prefix', world.path('~/my tools'), ...args]);
  return world.path('~/my tools/bin/crewmesh');
}

const delegates = (tool) =>
  byPrompt({ LEAD: steps(calls(tool, { prompt: 'WORK' }), reportsResult), WORK: ({ agent }) => `${agent} did it` });

test('from the tarball, `install --yes` alone lets all four hosts delegate, and uninstall takes it back', async (context) => {
  needsPi(context);
  const world = addPi(await startWorld({ homeName: 'my home', script: delegates('ask_local') }));
  const crewmesh = await installInto(world, tarball);
  const before = contentsOf(world.home);
  expect((await world.run(crewmesh, ['install', '--yes'])).stdout).toContain(
    'Installed for Claude Code, Codex, Gemini CLI, Pi.',
  );
  await world.run(crewmesh, ['uninstall', '--yes']);
  expect(contentsOf(world.home)).toEqual(before);

  await world.run(crewmesh, ['install', '--yes']);
  for (const host of [...VENDORS, 'pi']) {
    expect((await runHost(world, host, 'LEAD')).stdout, host).toMatch(/job_\w{8} done.*local did it/s);
    const { body } = world.model.requests.find(({ agent }) => agent === host);
    expect(JSON.stringify(body), `${host} has the skill`).toMatch(/crewmesh\/SKILL\.md|- crewmesh: Delegate/);
  }

  // The hosts have written to some of these files by now.
  await world.run(crewmesh, ['uninstall', '--yes']);
  for (const file of ['.codex/config.toml', '.gemini/settings.json'].map((path) => join(world.home, path)))
    expect(contentsOf(world.home)[file]).toBe(before[file]);
  expect(JSON.parse(world.read('~/.claude.json')).mcpServers).toBeUndefined();
  expect(JSON.parse(world.read('~/.pi/agent/settings.json')).packages).toBeUndefined();
});

test('the entry of an IDE reaches the agents with a PATH that has neither node nor them', async () => {
  const world = await startWorld({ homeName: 'my home', script: ({ agent }) => `${agent} did it` });
  await world.run(await installInto(world, tarball), ['install', '--yes', 'zed']);
  const { command, args, env } = JSON.parse(world.read('~/.config/zed/settings.json')).context_servers.crewmesh;
  const ide = await world.connect({ name: 'Zed', server: [command, ...args], env: { ...env, PATH: '/nowhere' } });
  for (const agent of VENDORS)
    expect((await ide.call(`ask_${agent}`, { prompt: 'Hello' })).text).toContain(`${agent} did it`);
});

/** With an address for each package, npm takes it from the cache by its hash, whichever command had put it there. */
async function addAddresses(world, lockfile) {
  const registry = (await npm(['config', 'get', 'registry'])).stdout.trim().replace(/\/$/, '');
  const lock = JSON.parse(world.read(lockfile));
  for (const [path, entry] of Object.entries(lock.packages).filter(([path]) => path)) {
    const name = entry.name ?? path.split('node_modules/').at(-1);
    entry.resolved = `${registry}/${name}/-/${basename(name)}-${entry.version}.tgz`;
  }
  world.write(lockfile, lock);
}

test('installed from a git URL, it serves an ask', async () => {
  const world = await startWorld();
  await addAddresses(world, join(source, 'package-lock.json'));
  for (const args of [['init'], ['add', '.'], ['commit', '-qm', 'All']]) world.git('-C', source, ...args);
  await expect(installInto(world, `git+file://${source}`)).rejects.toThrow('--install-links');
  const host = await world.connect({
    server: [await installInto(world, '--install-links', `git+file://${source}`), 'mcp'],
  });
  expect(await host.call('ask_local', { prompt: 'ping' })).toMatchObject({
    status: 'done',
    text: expect.stringContaining('pong'),
  });
});

test('the plugin installs from the package and brings the server, the skill and the hooks', async () => {
  const ask = { calls: [{ name: 'mcp__plugin_crewmesh_crewmesh__ask_local', input: { prompt: 'WORK' } }] };
  const world = await startWorld({
    homeName: 'my home',
    script: byPrompt({ LEAD: steps(ask, reportsResult), WORK: 'local did it' }),
  });
  const crewmesh = await installInto(world, tarball);
  const installPlugin = async () => {
    await world.run('claude', ['plugin', 'marketplace', 'add', world.path('~/my tools/lib/node_modules/crewmesh')]);
    expect((await world.run('claude', ['plugin', 'install', 'crewmesh@crewmesh'])).code).toBe(0);
  };
  const servers = async () => {
    const { stdout } = await runHost(world, 'claude', 'WORK', { args: ['--output-format', 'json', '--verbose'] });
    return JSON.parse(stdout)
      .find(({ subtype }) => subtype === 'init')
      .mcp_servers.map(({ name }) => name);
  };

  await installPlugin();
  const options = { args: ['--allowedTools', 'mcp__plugin_crewmesh_crewmesh'], env: { CREWMESH_BOSS: '1' } };
  expect((await runHost(world, 'claude', 'LEAD', options)).stdout).toContain('local did it');
  const seen = JSON.stringify(world.model.requests[0].body);
  expect(seen).toContain('crewmesh:crewmesh: Delegate');
  expect(world.model.requests[0].tools).toContain(ask.calls[0].name);
  expect(seen).toContain('Boss mode is on');

  // In whichever order the two ways are taken, there is one server.
  await world.run(crewmesh, ['install', '--yes', 'claude']);
  expect(await servers()).toEqual(['crewmesh']);
  await world.run('claude', ['plugin', 'enable', 'crewmesh@crewmesh']);
  expect(JSON.parse(world.read('~/.claude/settings.json')).enabledPlugins).toEqual({ 'crewmesh@crewmesh': true });
  expect(await servers()).toEqual(['crewmesh']);
  await world.run(crewmesh, ['uninstall', '--yes']);
  expect(await servers()).toEqual(['plugin:crewmesh:crewmesh']);
});

test("Codex installs the plugin and starts its server, whose jobs work in the user's project", async () => {
  const ask = calls('ask_local', { prompt: 'WORK', writable: true });
  const world = await startWorld({
    homeName: 'my home',
    script: byPrompt({ LEAD: steps(ask, reportsResult), WORK: steps(writes('a.txt', 'a\n'), 'local did it') }),
  });
  const crewmesh = await installInto(world, tarball);
  await world.run('codex', ['plugin', 'marketplace', 'add', world.path('~/my tools/lib/node_modules/crewmesh')]);
  expect(await world.run('codex', ['plugin', 'add', 'crewmesh@crewmesh'])).toMatchObject({ code: 0 });
  const [approval] = /^\[plugins\..*?\n(?=```)/ms.exec(world.read(join(REPO, 'docs/hosts.md')));
  world.write('~/.codex/config.toml', `${world.read('~/.codex/config.toml')}\n${approval}`);

  const { stdout } = await runHost(world, 'codex', 'LEAD', { args: ['-s', 'workspace-write'] });
  expect(stdout).toMatch(/job_\w{8} done.*local did it/s);
  expect(world.read('a.txt')).toBe('a\n');
  expect(JSON.stringify(world.model.requests[0].body)).toContain('crewmesh/SKILL.md');

  // A call that names no project must not take the plugin's own folder for one.
  const cwd = world.path(`~/.codex/plugins/cache/crewmesh/crewmesh/${version}`);
  expect((await (await world.connect({ cwd })).call('ask_local', { prompt: 'WORK' })).text).toContain(
    'working_directory',
  );

  await world.run(crewmesh, ['install', '--yes', 'codex']);
  const servers = JSON.parse((await world.run('codex', ['mcp', 'list', '--json'])).stdout);
  expect(servers.map(({ transport }) => transport.command)).toEqual([process.execPath]);
});

test("both plugins carry the package's version, by which hosts tell that there is a new one", () => {
  const versionIn = (folder) => JSON.parse(readFileSync(join(source, folder, 'plugin.json'), 'utf8')).version;
  expect(['.claude-plugin', '.codex-plugin'].map(versionIn)).toEqual([version, version]);
});
