// What takes mounts and namespaces.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, renameSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { openSandbox } from '../../src/sandbox/sandbox.ts';
import { listFolder } from '../../src/system/files.ts';
import { runProcess } from '../../src/system/processes.ts';
import { CREWMESH, needs, startWorld } from '../rig/index.ts';
import { rightsWith, startMachine } from './machine.ts';

const AS_ORDINARY_USER = process.getuid() === 0 ? ['unshare', '--map-user=65534', '--map-group=65534'] : [];

test('a build uses the caches, and what it changes in them or in the home is thrown away', async () => {
  const manifest = (name) => `{"name":"${name}","version":"1.0.0"}`;
  const machine = startMachine({ files: { 'package.json': manifest('a'), 'dep/package.json': manifest('dep') } });
  machine.writeAll({ '~/.cache/pip/kept': 'old', '~/.npmrc': 'save-prefix=~\n' });

  const { code, output } = await machine.sh(
    'cat ~/.cache/pip/kept ~/.npmrc; echo new > ~/.cache/pip/kept; npm pack ./dep && npm install --offline ./dep-1.0.0.tgz',
  );

  expect({ code, output }).toMatchObject({ code: 0, output: expect.stringMatching(/^oldsave-prefix/) });
  expect(['node_modules/dep', '~/.npm'].map(machine.exists)).toEqual([true, false]);
  expect(machine.read('~/.cache/pip/kept')).toBe('old');
});

test('programs under the home run, through links and shims, without what lies beside them', async () => {
  const machine = startMachine();
  const tools = {
    '.nvm/versions/node/v20/bin/a': '.nvm/versions/node/v20/lib/a',
    '.pyenv/shims/b': '.pyenv/versions/3.12/b',
    '.local/share/mise/shims/c': '.local/share/mise/installs/c',
    'sdk/go/bin/d': 'sdk/go/lib/d',
    'apps/e/bin/e': 'apps/e/libexec/e',
  };
  for (const [program, part] of Object.entries(tools)) {
    machine.write(`~/${program}`, `#!/bin/sh\ncat ~/${part}\n`, 0o755);
    machine.write(`~/${part}`, program.at(-1));
  }
  machine.write('~/.local/share/app/login', 'hush');
  mkdirSync(machine.path('~/.local/bin'));
  symlinkSync(machine.path('~/apps/e/bin/e'), machine.path('~/.local/bin/e'));
  for (const program of Object.keys(tools).slice(0, -1)) process.env.PATH += `:${machine.path(`~/${program}/..`)}`;

  expect((await machine.sh('a; b; c; d; e; grep -r hush ~')).output).toBe('abcde');
});

test('it works in a subfolder of a worktree under /tmp, and sees nothing else there', async () => {
  const machine = startMachine();
  const around = mkdtempSync('/tmp/crewmesh-');
  onTestFinished(() => rmSync(around, { recursive: true }));
  const folder = join(around, 'tree', '한글 폴더');
  machine.user(
    `git remote add origin https://hush@example.invalid/a; git worktree add -q ${around}/tree; mkdir '${folder}' ${around}/neighbour`,
  );

  const { output } = await machine.sh(`touch made; git log --format=%s; git remote get-url origin; ls ${around}`, {
    folder,
  });

  expect(output).toBe('Start\nhttps://example.invalid/a\ntree\n');
  expect(machine.exists(join(folder, 'made'))).toBe(true);
});

test('a mounted copy is the project to a command, to a CLI and its commands, and to our own file tools', async () => {
  const machine = startMachine({
    files: { '.gitignore': 'node_modules\n.env\n', 'a.txt': 'user', 'ci.env': 'committed ' },
  });
  const slot = machine.path('~/.local/share/crewmesh/copies/a');
  const [tree, upper, work] = ['tree', 'upper', 'work'].map((name) => join(slot, name));
  machine.user(`git clone -q . ${tree}; mkdir ${upper} ${work}; ln -s ${machine.path('a.txt')} ${tree}/link`);
  machine.writeAll({ '.env': 'hush', 'ci.env': 'hush', [`${tree}/ci.env`]: 'hush', [`${tree}/a.txt`]: 'copy ' });
  machine.writeAll({ 'node_modules/dep': 'dep ', 'node_modules/gone': '', 'node_modules/.env': 'hush' });
  const copy = {
    project: machine.project,
    tree,
    mounted: true,
    overlays: [{ path: 'node_modules', lower: [machine.path('node_modules')], upper, work }],
  };
  const sandbox = await openSandbox({ folder: machine.project, rights: rightsWith(), copy });
  const look = 'cat a.txt ci.env node_modules/dep; grep -r hush .;';

  const alone = await machine.sh(`${look} echo new > node_modules/new; rm node_modules/gone`, { copy });
  const inner = sandbox.shell(`${look} cat node_modules/new; touch made`, { insideCli: true });
  const cli = {
    ...inner,
    cwd: machine.project,
    file: 'sh',
    args: ['-c', `${look} "$@"`, 'sh', inner.file, ...inner.args],
  };
  const nested = await runProcess(sandbox.cli(cli));

  expect(alone.output).toBe('copy committed dep ');
  expect(`${nested.stdout}${nested.stderr}`).toBe('copy committed dep copy committed dep new\n');
  expect(['made', 'node_modules/new', `${tree}/made`, 'node_modules/gone'].map(machine.exists)).toEqual([
    false,
    false,
    true,
    true,
  ]);
  expect(sandbox.list(machine.path('node_modules')).sort()).toEqual(['dep', 'new']);
  expect(
    ['link', 'node_modules/dep', 'node_modules/new', 'ci.env', '../x'].map((path) => sandbox.read(path).real),
  ).toEqual([
    ...[join(tree, 'a.txt'), machine.path('node_modules/dep'), join(upper, 'new')],
    ...[undefined, undefined],
  ]);
  expect(['node_modules/dep', '.git/config'].map((path) => sandbox.write(path).real)).toEqual([
    join(upper, 'dep'),
    undefined,
  ]);
});

test('a sandbox is current until a secret appears, changes or is saved anew, however deep', async () => {
  const machine = startMachine({ files: { '.gitignore': '.env\n', 'a/b/c.txt': '', 'ci.env': 'A=1' } });
  const stamps = new Set();
  async function isNew(change) {
    change();
    // Past the clock's tick, so that the survey is remembered and the next change has to be noticed.
    await sleep(40);
    const { stamp } = await openSandbox({ folder: machine.project, rights: rightsWith({ write: false }) });
    return !stamps.has(stamp) && Boolean(stamps.add(stamp));
  }
  await isNew(() => {});

  expect(await isNew(() => machine.write('a/b/new.txt', ''))).toBe(false);
  expect(await isNew(() => machine.write('a/b/.env', 'A=1'))).toBe(true);
  expect(await isNew(() => machine.write('ci.env', 'A=2'))).toBe(true);
  expect(await isNew(() => machine.user('git remote add origin https://a:b@example.invalid/a'))).toBe(true);
  machine.write('~/saved', 'A=3');
  expect(await isNew(() => renameSync(machine.path('~/saved'), machine.path('a/b/.env')))).toBe(true);
});

test('tests reach PostgreSQL through `allow port`, and in no other way', async (context) => {
  const folders = listFolder('/usr/lib/postgresql').map((version) => `/usr/lib/postgresql/${version}/bin`);
  const [initdb, postgres, psql] = ['initdb', 'postgres', 'psql'].map((name) => needs(context, name, folders));
  const machine = startMachine();
  const data = machine.path('~/database');
  machine.user(`${AS_ORDINARY_USER.join(' ')} ${initdb} -N -U app -A trust ${data}`);
  const [file, ...args] = [...AS_ORDINARY_USER, postgres, '-D', data, '-p', '54329', '-k', data];
  const server = spawn(file, args, { stdio: 'ignore' });
  onTestFinished(() => server.kill('SIGQUIT') && once(server, 'exit'));
  const query = (host) => `${psql} -h ${host} -p 54329 -U app -Atc 'select 6 * 7' postgres`;
  await expect.poll(() => machine.user(query('localhost'))).toBe('42\n');
  const allow = { port: [54329] };

  expect(await machine.sh(query('localhost'))).toMatchObject({ code: 2, mend: 'crewmesh allow port 54329' });
  expect(await machine.sh(query('localhost'), { allow })).toMatchObject({ code: 0, output: '42\n' });
  expect(await machine.sh(query(data), { allow })).toMatchObject({ code: 2 });
  expect(await machine.sh(query('localhost'), { allow: { port: [54330] } })).toMatchObject({ code: 2 });
});

test("an ordinary user's command is confined by Codex's bubblewrap where the system has none", async () => {
  const world = await startWorld();
  const withoutBubblewrap = ['bwrap', '--dev-bind', '/', '/', '--ro-bind', world.path('README.md'), '/usr/bin/bwrap'];
  const verify = 'test $(id -u) != 0 && touch a && ! touch /b && ! cat ~/.claude.json && ! which bwrap';
  const [file, ...args] = [
    ...withoutBubblewrap,
    ...AS_ORDINARY_USER,
    process.execPath,
    CREWMESH,
    'doctor',
    '--verify',
    verify,
  ];

  expect((await world.run(file, args)).stdout).toContain('It passes in a private copy, in the sandbox.');
});

test('the folders of the system show their toolchains, and not the projects or the keys that are kept there', async () => {
  const world = await startWorld();
  const hidden = `opt/shop/.git/HEAD opt/shop/lib/a.rb opt/acme/api/package.json opt/acme/api/bin/www opt/backups/a.sql
    opt/notes.txt opt/jdk/prod.env opt/cli/go.mod opt/ci/bin/deploy src/app/main.c`;
  const shown = `opt/jdk/bin/java opt/acme/browser/libEGL.so opt/cli/bin/cli opt/rh/gcc-toolset-12/enable
    opt/conda/envs/a/python opt/terraform/terraform src/linux-headers-6.1/Makefile`;
  for (const path of hidden.split(/\s+/)) world.write(`../${path}`, 'hush\n');
  for (const path of [...shown.split(/\s+/), 'opt/cli/.git/HEAD']) world.write(`../${path}`, 'shown\n');
  world.write('../opt/conda/.git/HEAD', '');
  world.write('../alternatives/README', '');
  symlinkSync('/opt/terraform/terraform', world.path('../alternatives/terraform'));
  world.write('../profiles/team.sh', 'export STAGE=shown\nif true; then\n  export STRIPE_KEY="hush"\nfi\n');
  const look = '{ grep -rhI . /opt /usr/src; sh -c ". /etc/profile.d/team.sh && env"; }';
  const verify = `test $(${look} | grep -c shown) = 8 && ! ${look} | grep hush`;
  const places = { opt: '/opt', src: '/usr/src', profiles: '/etc/profile.d', alternatives: '/etc/alternatives' };
  const binds = Object.entries(places).flatMap(([name, place]) => ['--bind', world.path(`../${name}`), place]);
  // Node itself may be under /opt.
  const node = join(world.bin, 'node');
  const inSystem = ['--dev-bind', '/', '/', ...binds, '--ro-bind', process.execPath, node, '--'];
  const onPath = ['sh', '-c', 'PATH=$PATH:/opt/cli/bin HOME=/opt/ci exec "$@"', 'sh'];

  const { stdout } = await world.run('bwrap', [...inSystem, ...onPath, node, CREWMESH, 'doctor', '--verify', verify]);

  expect(stdout).toContain('It passes in a private copy, in the sandbox.');
});

test('a long output keeps its start and its end, without colour codes', async () => {
  const { output, code } = await startMachine().sh(
    String.raw`printf '\e[31mfirst\e[0m\n'; seq 500000; echo last >&2; exit 7`,
  );

  expect(output).toMatch(/^first\n1\n.*characters left out.*\n500000\nlast\n$/s);
  expect(output.length).toBeLessThan(61_000);
  expect(code).toBe(7);
});
