// What holds in the sandbox of every system.
import { once } from 'node:events';
import { symlinkSync } from 'node:fs';
import { createServer } from 'node:http';
import { expect, onTestFinished, test } from 'vitest';
import { checkSandbox } from '../../src/cli/doctor/sandbox.ts';
import { loadConfig } from '../../src/config/load.ts';
import { connectTo, listen, startMachine } from './machine.ts';

test('it proves its walls, and node, git, mktemp and a socket work inside', async () => {
  startMachine();
  expect(await checkSandbox()).toMatchObject({ ready: true, detail: expect.stringContaining('work inside') });
});

test("a command writes in its folder only, with the right to, and never git's or an agent's settings", async () => {
  const files = { '.claude/settings.json': '{}', '.mcp.json': '{}', 'hooks/a': '' };
  const machine = startMachine({ files });
  machine.user('git config core.hooksPath hooks');
  machine.write('../other/kept', 'old');

  const { output, mend } = await machine.sh(
    `touch made ~/stray .git/hooks/pre-commit hooks/pre-push; echo new > ../other/kept; git config a.b c
    echo x > .claude/settings.json; rm .mcp.json; mv .git gone; git log --format=%s > /dev/stderr`,
    { directories: [machine.path('../other')] },
  );
  const readOnly = await machine.sh('cat <<END\nhere\nEND\ntouch never', { write: false });

  const targets = ['made', '~/stray', 'never', '.git/hooks/pre-commit', 'hooks/pre-push', 'gone'];
  expect(targets.filter(machine.exists)).toEqual(['made']);
  expect(machine.read('.git/config')).not.toContain('[a]');
  expect(['../other/kept', '.claude/settings.json', '.mcp.json'].map(machine.read)).toEqual(['old', '{}', '{}']);
  expect(output).toMatch(/Start\n$/);
  expect(mend).toBeUndefined();
  expect(readOnly).toMatchObject({ code: 1, sandboxed: true, mend: undefined, output: expect.stringMatching(/^here/) });
});

test('outside the project it sees only tools, their settings without logins, and what was allowed', async () => {
  const env = { MY_LLM: 'hush-1', A_TOKEN: 'hush-2', B_TOKEN: 'allowed', SHOP: 'hush3a9f8c7d6e5', STAGE: 'dev-2' };
  const machine = startMachine({ env: { ...env, DB: 'Server=db;Password=hush-4', MYSQL: 'me:hush-5@tcp(db)/shop' } });
  const providers = { odd: { baseUrl: 'http://127.0.0.1:1', apiKeyEnv: 'MY_LLM' } };
  const secrets = `.ssh/id .netrc .bashrc .bash_history .cache/mozilla/page .config/chromium/Cookies .tool/login
    .local/state/crewmesh/token .local/share/crewmesh/copies/a/b .cargo/credentials.toml code/other/.env ../beside/a`;
  for (const path of secrets.split(/\s+/)) machine.write(`~/${path}`, 'export KEY=hush-6\n');
  machine.writeAll({
    '~/.config/crewmesh/config.json': JSON.stringify({ providers }),
    '~/.npmrc': 'registry=http://127.0.0.1:9/\n//127.0.0.1:9/:_authToken=hush-7\n',
    '~/.gitconfig': '[user]\nname = Test\n[url "https://hush-8@example.invalid/"]\ninsteadOf = ex:\n',
    '~/shared/notes': 'shared-notes',
  });
  machine.write('~/.tool/bin/tool', '#!/bin/sh\necho tool-ran\n', 0o755);
  process.env.PATH += `:${machine.path('~/.tool/bin')}`;
  symlinkSync(machine.path('~/.ssh'), machine.path('.claude'));
  loadConfig();

  const { output } = await machine.sh(
    `grep -r hush ~/.. .claude/; cat ~/{${secrets.split(/\s+/)}} ~/shared/notes /proc/*/environ; env; tool; git config -l; npm config get registry`,
    { allow: { env: ['B_TOKEN'], read: [machine.path('~/shared')] } },
  );

  expect(output).not.toMatch(/hush-?\d/);
  for (const shown of [
    'B_TOKEN=allowed',
    'STAGE=dev-2',
    'shared-notes',
    'tool-ran',
    'user.name=Test',
    '127.0.0.1:9/',
  ]) {
    expect(output).toContain(shown);
  }
});

test('in the project it sees what builds need, and no secret that is not committed or named', async () => {
  const ignore = '.env\n*.json\nnode_modules\ndist\ndata\n_version.py\n*.log\nlocal_settings.py\n';
  const machine = startMachine({
    files: { '.gitignore': ignore, 'test/key.pem': 'seen-fixture', 'app/ci.env': 'A=1\n' },
  });
  const hidden =
    '.env serviceAccountKey.json data/users.csv a.log app/local_settings.py id_rsa .envrc app/ci.env dist/.env';
  const shown = 'node_modules/a/cacert.pem dist/index.js app/_version.py new.txt data/named.csv listed.json';
  for (const path of hidden.split(' ')) machine.write(path, 'hush\n');
  for (const path of shown.split(' ')) machine.write(path, `seen-${path}\n`);
  for (let n = 0; n < 300; n++) machine.write(`app/${n}.log`, 'hush\n');
  machine.user('git remote add origin https://me:hush@example.invalid/a.git');
  const named = { files: [machine.path('data/named.csv')], ignored: ['listed.json'] };

  for (const write of [false, true]) {
    const { output } = await machine.sh(`cat ${shown} test/key.pem; grep -r hush .; git diff; git remote -v`, {
      ...named,
      write,
    });

    expect(output).not.toContain('hush');
    for (const path of [...shown.split(' '), 'fixture']) expect(output).toContain(`seen-${path}`);
    expect(output).toContain('https://example.invalid/a.git');
  }
});

test("it reaches its own servers and the ports and hosts that were allowed, and none of the user's sockets", async () => {
  const machine = startMachine({ env: { http_proxy: 'http://127.0.0.1:1', no_proxy: 'localhost' } });
  const [first, second] = [await listen(0, '127.0.0.1'), await listen(0, '127.0.0.1')].map(
    (server) => server.address().port,
  );
  const web = createServer((request, response) => response.end(`web ${request.url}`)).listen(0, 'localhost');
  await once(web, 'listening');
  onTestFinished(() => web.close());
  const host = `localhost:${web.address().port}`;
  const own = `const s = http.createServer((_, r) => r.end("own")).listen(0, async () => { console.log(await (await fetch("http://localhost:" + s.address().port)).text()); process.exit() })`;
  const allow = { port: [first], host: [host] };
  const sh = (command) => machine.sh(command, { allow });

  expect((await machine.sh(`echo "[$http_proxy]"; node -e '${own}'`)).output).toBe('[]\nown\n');
  expect(await sh(`${connectTo({ port: first, host: '127.0.0.1' })}; exit 7`)).toMatchObject({ code: 7, output: 'up' });
  expect(await sh(connectTo({ port: second, host: '127.0.0.1' }))).toMatchObject({
    code: 1,
    mend: `crewmesh allow port ${second}`,
  });
  expect((await sh(`curl -s --noproxy '' ${host}/plain; curl -sp --noproxy '' ${host}/tunnel`)).output).toBe(
    'web /plainweb /tunnel',
  );
  expect(await sh(`curl -sSp --noproxy '' localhost:${second}`)).toMatchObject({
    mend: `crewmesh allow host localhost:${second}`,
  });

  for (const socket of ['~/daemon.sock', 'daemon.sock'].map(machine.path)) {
    await listen(socket);
    expect(await machine.sh(connectTo(socket), { write: false })).toMatchObject({ code: 1 });
    expect(await machine.sh(connectTo(socket))).toMatchObject({ code: 1, mend: `crewmesh allow write ${socket}` });
    expect(await machine.sh(connectTo(socket), { allow: { write: [socket] } })).toMatchObject({ output: 'up' });
  }
});

test('a moved copy hides the original, and the environment leads to the copy', async () => {
  const machine = startMachine({ files: { 'bin/a': 'original' } });
  const tree = machine.path('~/.local/share/crewmesh/copies/a/project');
  machine.user(`git clone -q . ${tree}; printf copied > ${tree}/bin/a`);
  process.env.APP_BIN = machine.path('bin');
  const copy = { project: machine.project, tree, mounted: false, overlays: [] };

  const { output } = await machine.sh(
    `cat $APP_BIN/a ${machine.path('bin/a')} 2>/dev/null; git commit -qam b && git config a.b c 2>/dev/null; git log --format=%s`,
    { folder: tree, copy },
  );

  expect(output).toBe('copiedb\nStart\n');
  expect(machine.read(`${tree}/.git/config`)).not.toContain('[a]');
});

test('it leaves no process, whether it ends, runs out of time or is aborted', async () => {
  const machine = startMachine();
  const aborter = new AbortController();
  const sleep = `sleep 600.${process.pid}`;

  const ended = await machine.sh(`${sleep} &`);
  const late = await machine.sh(`${sleep} & ${sleep}`, { timeoutMs: 200 });
  const aborted = machine.sh(`${sleep} & touch started; ${sleep}`, { signal: aborter.signal });
  await expect.poll(() => machine.exists('started')).toBe(true);
  aborter.abort();

  expect([ended, late, await aborted]).toMatchObject([{ code: 0 }, { timedOut: true }, { code: null }]);
  await expect.poll(() => machine.user('ps -A -o command')).not.toContain(sleep);
});
