import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { startWorld, VENDORS } from './rig/index.ts';

async function doctor(world, options) {
  const { code, stdout } = await world.cli(['doctor', '--json'], options);
  return { code, ...Object.fromEntries(JSON.parse(stdout).map(({ name, ...row }) => [name, row])) };
}

const failing = (text) => ({ ready: false, detail: expect.stringContaining(text) });

async function worldWithoutVendors(options) {
  const world = await startWorld(options);
  for (const name of VENDORS) rmSync(join(world.bin, name));
  world.env.PATH = `${world.bin}:/usr/bin:/bin`;
  return world;
}

describe('doctor', () => {
  test('finds every agent, profile and the sandbox ready, and asks no model', async () => {
    const world = await startWorld({ config: { workers: { quick: { agent: 'gemini', model: 'flash' } } } });

    const rows = await doctor(world);

    const names = ['config', 'sandbox', ...VENDORS, 'local', 'worker quick'];
    expect(rows).toMatchObject({ code: 0, ...Object.fromEntries(names.map((name) => [name, { ready: true }])) });
    expect(rows.gemini.detail).toContain('0.72.0');
    expect(world.model.requests).toEqual([]);
    expect(world.agentProcesses()).toEqual([]);
  });

  test('gives a fix for a missing login, an untrusted config and a broken sandbox', async () => {
    const world = await startWorld({ files: { 'crewmesh.config.json': '{}' }, env: { GEMINI_API_KEY: undefined } });
    world.write(join(world.bin, 'bwrap'), '#!/bin/sh\necho "bwrap: No permissions" >&2; exit 1\n', 0o755);

    expect(await doctor(world)).toMatchObject({
      code: 1,
      gemini: failing('GEMINI_API_KEY'),
      config: failing('crewmesh trust'),
      sandbox: { ready: false, detail: expect.stringMatching(/No permissions\).*user namespaces/) },
    });
  });

  test('names the line of a broken config, and checks the rest all the same', async () => {
    const world = await worldWithoutVendors({ config: '{\n  "workers": 3\n}' });

    const { code, stdout } = await world.cli(['doctor']);

    expect(stdout).toMatch(/✗ config .*config\.json, line 2: workers/);
    expect(stdout).toMatch(/✓ sandbox/);
    expect(code).toBe(1);
  });
});

describe('doctor --verify', () => {
  test('runs in a private copy with its own git, and leaves the project alone', async () => {
    const world = await startWorld();
    world.write('untracked', 'here');

    const { code, stdout } = await world.cli(['doctor', '--verify', 'cat untracked && git rm -q README.md']);

    expect(stdout).toMatch(/^here\n.*\n\nIt passes in a private copy, in the sandbox.\n$/s);
    expect(code).toBe(0);
    expect(world.exists('README.md')).toBe(true);
  });

  test('lists what was withheld, and finds by trying the lines that mend a silent failure', async () => {
    const world = await startWorld({ env: { SHOP_TOKEN: 'hush' }, files: { '.gitignore': '.env\nfixtures\n' } });
    for (const path of ['.env', 'fixtures/a.csv', '~/.shop/settings', '~/.other/settings']) world.write(path, 'hush');
    const verify = (command) => world.cli(['doctor', '--verify', command]);
    const command = 'test "$SHOP_TOKEN" -a -e fixtures/a.csv -a -e ~/.shop/settings';

    const failed = await verify(command);
    const lines = failed.stdout.match(/(?<=crewmesh )allow .*/g);
    for (const line of lines) await world.cli(line.split(' '));

    expect(failed).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/variables: .*SHOP_TOKEN.*\n.*\.env, fixtures/),
    });
    expect(lines).toEqual([
      'allow env SHOP_TOKEN',
      ...['fixtures', '~/.shop'].map((path) => `allow read ${world.path(path)}`),
    ]);
    expect((await verify(command)).code).toBe(0);
    expect(await verify('exit 3')).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/It fails \(exit 3\).*not the cause/),
    });
  });
});

describe('allow', () => {
  test('grants, lists and revokes for the whole of one project, and keeps comments', async () => {
    const world = await startWorld({ config: '// mine\n{}\n', files: { 'src/a': '' } });
    world.write('~/cache/a', '');
    world.write('../elsewhere/a', '');
    const allow = async (line, cwd) => (await world.cli(['allow', ...line.split(' ').filter(Boolean)], { cwd })).stdout;

    for (const line of [
      'network',
      'shell',
      'env A B',
      'env A',
      'write ~/cache',
      'read ~/cache',
      'port 5432 6379',
      'port 6379 --revoke',
      'host *.NPMjs.org',
    ])
      await allow(line, world.path('src'));

    expect(await allow('env B --revoke')).toBe(
      `Allowed in ${world.project}:\n  network\n  shell\n  port 5432\n  host *.npmjs.org\n  env A\n  read ${world.path('~/cache')}\n  write ${world.path('~/cache')}\n`,
    );
    expect(JSON.parse(await allow('--json', world.path('../elsewhere')))).toMatchObject({ network: false, env: [] });
    expect(await allow('--revoke')).toMatch(/^Nothing more is allowed/);
    expect(world.read('~/.config/crewmesh/config.json')).toContain('// mine');
  });

  test('refuses what would open too much or means nothing, and writes nothing', async () => {
    const world = await startWorld();
    const lines = [
      'write ~',
      'write /',
      'write ~/.codex',
      'write missing',
      'env',
      'env A=hush',
      'network on',
      'disk',
      'read ~/.ssh',
      'port 70000',
      'host https://a:hush@b',
    ];

    const results = await Promise.all([
      ...lines.map((line) => world.cli(['allow', ...line.split(' ')])),
      world.cli(['allow', 'network'], { cwd: world.home }),
    ]);

    for (const result of results)
      expect(result).toMatchObject({ code: 2, stderr: expect.not.stringContaining('hush') });
    expect(world.exists('~/.config/crewmesh/config.json')).toBe(false);
  });
});
