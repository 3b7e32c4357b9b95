import { cpSync, lstatSync, mkdirSync, rmSync, statSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'jsonc-parser';
import { expect, test } from 'vitest';
import { CREWMESH, REPO, startWorld } from '../rig/index.ts';
import { contentsOf } from './home.ts';

const HOSTS = 'claude codex gemini pi cursor windsurf cline vscode zed claude-desktop opencode antigravity'.split(' ');
const CURSOR = '~/.cursor/mcp.json';
const SKILL = '~/.claude/skills/crewmesh/SKILL.md';
const install = (world, ...args) => world.cli(['install', '--yes', ...args]);
const uninstall = (world, ...args) => world.cli(['uninstall', '--yes', ...args]);
const settingsIn = (world, file) => parse(world.read(file).replace('\uFEFF', ''));

test('every host is set up once, with no key written, and uninstall leaves the home as it was', async () => {
  const providers = { cloud: { baseUrl: 'http://127.0.0.1:1', apiKeyEnv: 'CLOUD_KEY', headers: { team: '$TEAM' } } };
  const world = await startWorld({ config: { providers }, env: { CLOUD_KEY: 'cloud-key' } });
  world.write(CURSOR, { mcpServers: { theirs: { env: { TOKEN: 'their-key' } } } });
  const before = contentsOf(world.home);

  expect((await install(world, ...HOSTS)).code).toBe(0);
  const installed = contentsOf(world.home);
  expect(settingsIn(world, CURSOR).mcpServers.crewmesh).toMatchObject({
    command: process.execPath,
    args: [CREWMESH, 'mcp'],
    env: { CLOUD_KEY: `\${env:CLOUD_KEY}` },
  });
  expect(settingsIn(world, '~/.config/opencode/opencode.json').mcp.crewmesh).toMatchObject({
    command: [process.execPath, CREWMESH, 'mcp'],
    timeout: 3_600_000,
    environment: { CREWMESH_HOST_TIMEOUT: '3600000' },
  });
  expect(world.read('~/.codex/config.toml')).toMatch(/env_vars = .*"HTTPS_PROXY".*"CLOUD_KEY", "TEAM"/);
  const keys = await world.run('grep', ['-rlE', '(cloud|their|anthropic|gemini)-key', world.home]);
  expect(keys.stdout.trim()).toBe(world.path(CURSOR));
  expect(world.read(CURSOR)).not.toMatch(/(cloud|anthropic|gemini)-key/);

  expect((await install(world, ...HOSTS)).stdout.match(/nothing to change/g)).toHaveLength(HOSTS.length);
  expect(contentsOf(world.home)).toEqual(installed);
  expect((await uninstall(world)).code).toBe(0);
  expect(contentsOf(world.home)).toEqual(before);
});

test('without names it takes the hosts present; a dry run, or a pipe without --yes, changes nothing', async () => {
  const world = await startWorld();
  mkdirSync(world.path('~/.cursor'));
  const before = contentsOf(world.home);

  const dry = await world.cli(['install', '--dry-run']);
  expect(dry.stdout.match(/^\w[\w ]+$/gm)).toEqual(['Claude Code', 'Codex', 'Gemini CLI', 'Cursor']);
  expect(dry.stdout).toContain('create ~/.cursor/mcp.json: the server');
  expect(await world.cli(['install'], { input: null })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('Add --yes'),
  });
  expect(await install(world, 'emacs')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('Choose from claude'),
  });
  expect(contentsOf(world.home)).toEqual(before);
});

test('on a terminal it asks, and pre-approves nothing when told so', async () => {
  const world = await startWorld();
  const command = `"${process.execPath}" "${CREWMESH}" install claude gemini`;
  const { child, done } = world.start('script', ['-qefc', command, 'screen'], { input: null });
  for (const [question, answer] of [
    ['Pre-approve', 'n'],
    ['Make these changes?', 'y'],
  ]) {
    await expect.poll(() => world.read('screen')).toContain(question);
    child.stdin.write(`${answer}\r`);
  }
  expect((await done).code).toBe(0);
  expect(Object.keys(settingsIn(world, '~/.gemini/settings.json').mcpServers.crewmesh)).toEqual([
    'command',
    'args',
    'env',
    'timeout',
  ]);
  expect(settingsIn(world, '~/.claude/settings.json').permissions).toBeUndefined();
});

test('files as people save them keep their style, their mode and their links', async () => {
  const world = await startWorld();
  const saved = '\uFEFF{\r\n\t// mine\r\n\t"mcpServers": {\r\n\t\t"a": {}, // first\r\n\t},\r\n}';
  world.write('~/dotfiles/mcp.json', saved, 0o640);
  mkdirSync(world.path('~/.cursor'));
  symlinkSync('../dotfiles/mcp.json', world.path(CURSOR));
  rmSync(world.path('~/.claude.json'));
  symlinkSync('dotfiles/not-yet.json', world.path('~/.claude.json'));
  world.write('~/.gemini/settings.json', '');
  world.write('~/.codex/config.toml', '\uFEFFmodel = "x" # mine\r\n[a]\r\nb = 1');
  const before = contentsOf(world.home);

  expect((await install(world)).code).toBe(0);
  expect(lstatSync(world.path(CURSOR)).isSymbolicLink()).toBe(true);
  expect(statSync(world.path(CURSOR)).mode & 0o777).toBe(0o640);
  expect(world.read(CURSOR)).toMatch(/^\uFEFF.*"a": \{\}, \/\/ first\r\n\t\t"crewmesh": \{\r\n\t\t\t"command"/s);
  expect(world.read(CURSOR) + world.read('~/.codex/config.toml')).not.toMatch(/[^\r]\n/);
  for (const file of ['~/dotfiles/not-yet.json', '~/.gemini/settings.json'])
    expect(settingsIn(world, file).mcpServers.crewmesh.command).toBe(process.execPath);

  await uninstall(world);
  expect(contentsOf(world.home)).toEqual(before);
});

test.each([
  ['cursor', CURSOR, '{\n"a": 1\n"b": 2}', 'line 3: CommaExpected'],
  ['cursor', CURSOR, '{"mcpServers": []}', 'mcpServers should be an object'],
  ['cursor', CURSOR, '{"mcpServers": {}, "mcpServers": {}}', 'defined twice'],
  ['cursor', CURSOR, Buffer.from('\uFEFF{}', 'utf16le'), 'is not UTF-8 text'],
  ['codex', '~/.codex/config.toml', 'a = 1\nb = nope\n', 'line 2'],
  ['codex', '~/.codex/config.toml', 'mcp_servers = { a = { command = "x" } }\n', 'written inline'],
])(
  'a file that cannot be edited is refused, and other hosts go on: %s, case %#',
  async (host, file, content, cause) => {
    const world = await startWorld({ git: false });
    world.write(file, content);
    const before = contentsOf(world.path(`~/.${host}`));
    const { code, stdout } = await install(world, host, 'gemini');
    expect(code).toBe(2);
    expect(stdout).toContain(world.path(file));
    expect(stdout).toContain(cause);
    expect(contentsOf(world.path(`~/.${host}`))).toEqual(before);
    expect(stdout).toContain('Installed for Gemini CLI.');
  },
);

test("uninstall keeps the user's later edits, and gives back an entry that they wrote by hand", async () => {
  const world = await startWorld();
  const byHand = '{"mcpServers": {"crewmesh": {"command": "crewmesh", /* mine */ "env": {"CREWMESH_MODEL": "big"}}}}';
  world.write(CURSOR, byHand);
  const toml = world.read('~/.codex/config.toml');
  await install(world);
  expect(settingsIn(world, CURSOR).mcpServers.crewmesh).toMatchObject({
    command: process.execPath,
    env: { CREWMESH_MODEL: 'big' },
  });

  const settings = settingsIn(world, '~/.claude/settings.json');
  settings.permissions.allow.push('Read');
  settings.hooks.PreToolUse.unshift({ matcher: 'Bash' });
  world.write('~/.claude/settings.json', settings);
  const later = '\n# later\n[mcp_servers.later]\ncommand = "x"\n';
  world.write(
    '~/.codex/config.toml',
    `${world.read('~/.codex/config.toml')}${later}\n[mcp_servers.crewmesh.tools.a]\nb = 1\n`,
  );
  world.write(SKILL, 'My own words.');
  expect((await install(world, 'claude')).stdout).toContain('has been edited');
  await uninstall(world);
  await uninstall(world);

  expect(settingsIn(world, '~/.claude/settings.json')).toEqual({
    hooks: { PreToolUse: [{ matcher: 'Bash' }] },
    permissions: { allow: ['Read'] },
  });
  expect(world.read('~/.codex/config.toml')).toBe(toml + later);
  expect(world.read(SKILL)).toBe('My own words.');
  expect(world.read(CURSOR)).toBe(byHand);
});

test('installing from a new place replaces the old paths and the old skill', async () => {
  const world = await startWorld();
  const before = contentsOf(world.home);
  cpSync(join(REPO, 'dist'), world.path('../old/dist'), { recursive: true });
  world.write('../old/skills/crewmesh/SKILL.md', 'An older skill.');
  await world.run(process.execPath, [
    world.path('../old/dist/crewmesh.cjs'),
    'install',
    '--yes',
    'claude',
    'codex',
    'pi',
  ]);
  expect(world.read(SKILL)).toBe('An older skill.');

  await install(world, 'claude', 'codex', 'pi');
  expect(JSON.stringify(contentsOf(world.home))).not.toMatch(/\/old\b|An older skill/);
  expect(settingsIn(world, '~/.claude/settings.json').hooks.PostToolUse).toHaveLength(1);
  await uninstall(world);
  expect(contentsOf(world.home)).toEqual(before);
});

test('--project writes only in the project, and follows no link out of it', async () => {
  const world = await startWorld({ git: false });
  const [home, project] = [contentsOf(world.home), contentsOf(world.project)];
  const { stdout } = await install(world, '--project', ...HOSTS);
  expect(stdout).toMatch(/Cline: nothing to change\n.*no settings for one project/);
  expect(settingsIn(world, '.vscode/mcp.json').servers.crewmesh.type).toBe('stdio');
  await uninstall(world, '--project');
  expect(contentsOf(world.project)).toEqual(project);

  symlinkSync(world.path('~/.claude.json'), world.path('.mcp.json'));
  expect((await install(world, '--project', 'claude')).stdout).toContain('leads out of the project');
  expect(contentsOf(world.home)).toEqual(home);
});

test('install-skills gives three hosts the skill and nothing else', async () => {
  const world = await startWorld();
  const before = contentsOf(world.home);
  await world.cli(['install-skills']);
  for (const host of ['claude', 'codex', 'gemini'])
    expect(world.read(`~/.${host}/skills/crewmesh/SKILL.md`)).toBe(world.read(join(REPO, 'skills/crewmesh/SKILL.md')));
  expect(contentsOf(world.home)).toMatchObject(before);
});
