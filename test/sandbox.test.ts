import { once } from 'node:events';
import { cpSync, existsSync, mkdirSync, mkdtempSync, rmSync, symlinkSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { afterEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { loadConfig } from '../src/config/load.ts';
import { blameSandbox } from '../src/sandbox/diagnosis.ts';
import { runShell } from '../src/sandbox/shell.ts';
import { isSecretVariable } from '../src/system/secrets.ts';
import { CREWMESH, REPO, startWorld } from './rig/index.ts';

afterEach(() => vi.unstubAllEnvs());

/** A world whose `sh` runs a command as a job would, and says what the sandbox is blamed for. */
async function startShell(options) {
  const world = await startWorld(options);
  for (const [name, value] of Object.entries(world.env)) vi.stubEnv(name, value);
  async function sh(command, { allow, folder = world.project, timeoutMs = 60_000, signal, ...more } = {}) {
    const allowed = { network: false, shell: false, env: [], write: [], ...allow };
    const rights = { write: true, shell: true, directories: [], files: [], allow: allowed, ...more };
    const result = await runShell(command, {
      folder,
      rights,
      timeoutMs,
      signal: signal ?? new AbortController().signal,
    });
    return { ...result, mend: blameSandbox(result.output, { folder, rights })?.mend };
  }
  return Object.assign(world, { sh });
}

async function listen(...address) {
  const server = createServer((socket) => socket.end()).listen(...address);
  await once(server, 'listening');
  onTestFinished(() => server.close());
  return server;
}

function folderInTmp() {
  const folder = mkdtempSync('/tmp/crewmesh-');
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

const connectTo = (target) => `node -e 'require("net").connect(${JSON.stringify(target)}).resume()'`;

describe('a sandboxed command', () => {
  test('writes in its folder only, and only with the right to', async () => {
    const world = await startShell();
    world.write('../other/kept', 'old');
    const directories = [world.path('../other')];

    await world.sh('touch made ~/stray; echo new > ../other/kept', { directories });
    const readOnly = await world.sh('touch never', { write: false });

    expect(['made', '~/stray', 'never'].map(world.exists)).toEqual([true, false, false]);
    expect(world.read('../other/kept')).toBe('old');
    expect(readOnly).toMatchObject({ code: 1, sandboxed: true, mend: undefined });
  });

  test("cannot change git's or an agent's settings, but can read the repo", async () => {
    const world = await startShell({ files: { '.claude/settings.json': '{}', '.mcp.json': '{}', 'hooks/a': '' } });
    world.git('config', 'core.hooksPath', 'hooks');

    const { output, mend } = await world.sh(
      'touch .git/hooks/pre-commit hooks/pre-push; git config a.b c; echo x > .claude/settings.json; rm .mcp.json; mv .git gone; git log --format=%s',
    );

    expect(['.git/hooks/pre-commit', 'hooks/pre-push', 'gone'].filter(world.exists)).toEqual([]);
    expect(world.read('.git/config')).not.toContain('[a]');
    expect(['.claude/settings.json', '.mcp.json'].map(world.read)).toEqual(['{}', '{}']);
    expect(output).toMatch(/Start\n$/);
    expect(mend).toBeUndefined();
  });

  test('sees no credentials, also through a link, and no keys but those allowed', async () => {
    const config = { providers: { odd: { baseUrl: 'http://127.0.0.1:1', apiKeyEnv: 'MY_LLM' } } };
    const world = await startShell({ config, env: { MY_LLM: 'hush-1', A_TOKEN: 'hush-2', B_TOKEN: 'shown' } });
    loadConfig();
    for (const path of ['~/.ssh/id', '~/.netrc', '~/.local/state/crewmesh/token']) world.write(path, 'hush-3');
    symlinkSync(world.path('~/.ssh'), world.path('.claude'));

    const { output } = await world.sh('grep -r hush ~ .claude/; env; cat /proc/*/environ', {
      allow: { env: ['B_TOKEN'] },
    });

    expect(output).toContain('B_TOKEN=shown');
    expect(output).not.toMatch(/hush-\d|scripted-\w+-key/);
  });

  test('reaches its own test server, also where a proxy is set', async () => {
    const world = await startShell({ env: { http_proxy: 'http://127.0.0.1:1' } });
    const server = `require("http").createServer((_, r) => r.end("up")).listen(8123, () => fetch("http://localhost:8123").then((r) => r.text()).then((t) => { console.log(t); process.exit() }))`;

    expect((await world.sh(`echo "[$http_proxy]"; node -e '${server}'`)).output).toBe('[]\nup\n');
  });

  test('builds with caches whose changes are thrown away', async () => {
    const files = {
      'package.json': '{"name":"a","version":"1.0.0"}',
      'dep/package.json': '{"name":"dep","version":"1.0.0"}',
    };
    const world = await startShell({ files });
    vi.stubEnv('npm_config_cache', undefined);
    world.write('~/.cache/pip/kept', 'old');

    const { code, output } = await world.sh(
      'cat ~/.cache/pip/kept; echo new > ~/.cache/pip/kept; npm pack ./dep && npm install --offline ./dep-1.0.0.tgz',
    );

    expect({ code, output }).toMatchObject({ code: 0, output: expect.stringMatching(/^old/) });
    expect(['node_modules/dep', '~/.npm'].map(world.exists)).toEqual([true, false]);
    expect(world.read('~/.cache/pip/kept')).toBe('old');
  });

  test('works in a subfolder of a repo under /tmp, and sees nothing else there', async () => {
    const world = await startShell();
    const [repo, neighbour] = [folderInTmp(), folderInTmp()];
    cpSync(world.project, repo, { recursive: true });
    const folder = join(repo, '한글 폴더');
    mkdirSync(folder);

    const { output } = await world.sh(`touch made; git log --format=%s; test -e ${neighbour} || echo hidden`, {
      folder,
    });

    expect(output).toBe('Start\nhidden\n');
    expect(existsSync(join(folder, 'made'))).toBe(true);
  });

  test('is confined for a user other than root too', async () => {
    const world = await startWorld();
    const asOther = process.getuid() === 0 ? ['unshare', '--map-user=1234', '--map-group=1234'] : [];
    const [file, ...args] = [
      ...asOther,
      process.execPath,
      CREWMESH,
      'doctor',
      '--verify',
      'test $(id -u) != 0 && touch a && ! touch /b',
    ];

    expect((await world.run(file, args)).stdout).toContain('It passes in a private copy, in the sandbox.');
  });

  test('keeps the start and end of a long output, without colour codes', async () => {
    const world = await startShell();

    const { output, code } = await world.sh(String.raw`printf '\e[31mfirst\e[0m\n'; seq 500000; echo last >&2; exit 7`);

    expect(output).toMatch(/^first\n1\n.*characters left out.*\n500000\nlast\n$/s);
    expect(output.length).toBeLessThan(61_000);
    expect(code).toBe(7);
  });

  test('leaves no process, whether it ends, runs out of time or is aborted', async () => {
    const world = await startShell();
    const aborter = new AbortController();

    const ended = await world.sh('setsid sleep 600 &');
    const late = await world.sh('setsid sleep 600 & sleep 600', { timeoutMs: 200 });
    const aborted = world.sh('setsid sleep 600 & touch started; sleep 600', { signal: aborter.signal });
    await expect.poll(() => world.exists('started')).toBe(true);
    aborter.abort();

    expect([ended, late, await aborted]).toMatchObject([{ code: 0 }, { timedOut: true }, { code: null }]);
    expect(world.processes()).toEqual([]);
  });
});

describe('the sandbox is blamed, with a line that mends it, for', () => {
  test('the network', async () => {
    const world = await startShell();
    const output =
      'npm error request to https://registry.example.org/a failed, reason: getaddrinfo EAI_AGAIN registry.example.org';

    expect((await world.sh(`echo ${output}`)).mend).toBe('crewmesh allow network');
    expect((await world.sh(`echo ${output}`, { allow: { network: true } })).mend).toBeUndefined();
  });

  test('a local database, but only one that is running', async () => {
    const world = await startShell();
    const server = await listen(0, '127.0.0.1');
    const { port } = server.address();
    const command = connectTo({ port, host: '127.0.0.1' });

    expect(await world.sh(command)).toMatchObject({ code: 1, mend: 'crewmesh allow network' });
    expect(await world.sh(command, { allow: { network: true } })).toMatchObject({ code: 0 });
    await once(server.close(), 'close');
    expect(await world.sh(command)).toMatchObject({ code: 1, mend: undefined });
  });

  test('a hidden socket', async () => {
    const world = await startShell();
    const socket = (await listen(join(folderInTmp(), 'db.sock'))).address();

    expect(await world.sh(connectTo(socket))).toMatchObject({ code: 1, mend: `crewmesh allow write ${socket}` });
    expect(await world.sh(connectTo(socket), { allow: { write: [socket] } })).toMatchObject({ code: 0 });
  });

  test('a withheld variable, but not one that the user lacks too', async () => {
    const world = await startShell({ env: { DATABASE_URL: 'postgres://me:hush@localhost/db' } });

    expect((await world.sh('set -u; echo $DATABASE_URL')).mend).toBe('crewmesh allow env DATABASE_URL');
    expect(await world.sh('set -u; echo $OTHER_TOKEN')).toMatchObject({
      output: expect.stringContaining('unbound'),
      mend: undefined,
    });
  });

  test('a write outside', async () => {
    const world = await startShell();
    const folder = world.path('../tool');
    const command = `echo x > ${folder}/log`;
    mkdirSync(folder);

    expect((await world.sh(command, { directories: [folder] })).mend).toBe(`crewmesh allow write ${folder}`);
    expect((await world.sh(command, { allow: { write: [folder] }, write: false })).code).toBe(1);
    expect((await world.sh(command, { allow: { write: [folder] } })).code).toBe(0);
  });
});

test.each([
  'AssertionError: expected 3 to be 4',
  '  ✓ reports getaddrinfo ENOTFOUND api.example.org as offline',
  '  ✗ handles ENOTFOUND and ECONNREFUSED',
  "AssertionError: expected 'ok' to contain 'Network is unreachable'",
  "  12 |   throw new Error('getaddrinfo EAI_AGAIN example.org');",
  'Error: getaddrinfo ENOTFOUND no-such-host.invalid',
  'Error: getaddrinfo EAI_AGAIN undefined',
  "PytestCacheWarning: could not write: [Errno 30] Read-only file system: '/opt/cache'",
  'TypeError: HOME is not defined',
  "Error: EACCES: permission denied, open '/etc/store'",
])('an ordinary failure is not blamed on the sandbox: %s', (output) => {
  const allow = { network: false, shell: false, env: [], write: [] };
  expect(blameSandbox(output, { folder: REPO, rights: { write: true, allow } })).toBeUndefined();
});

test('secrets are told from other variables by name and by value', () => {
  const secret = ['OPENAI_API_KEY', 'GH_TOKEN', 'PGPASSWORD', 'npm_config__authToken', 'SSH_AUTH_SOCK', 'MYSQL_PWD'];
  const harmless = ['PATH', 'PWD', 'GIT_AUTHOR_NAME', 'TOKENIZERS_PARALLELISM', 'KEYBOARD_LAYOUT', 'PYTHONPATH'];

  expect([...secret, ...harmless].filter((name) => isSecretVariable(name))).toEqual(secret);
  expect(['redis://:pw@db', 'redis://db:6379'].map((value) => isSecretVariable('CACHE', value))).toEqual([true, false]);
});
