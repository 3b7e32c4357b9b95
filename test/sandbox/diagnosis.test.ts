import { once } from 'node:events';
import { expect, test } from 'vitest';
import { connectTo, listen, startMachine } from './machine.ts';

test('the sandbox is blamed for what it withheld, with the narrowest line that mends it', async () => {
  const machine = startMachine({
    files: { '.gitignore': 'fixtures\n' },
    env: { DATABASE_URL: 'postgres://me:hush@localhost/db' },
  });
  machine.writeAll({ 'fixtures/a.csv': '', '../shared/lib.js': '', '../logs/a': '' });
  const [fixtures, library, logs] = ['fixtures', '../shared/lib.js', '../logs'].map(machine.path);
  const server = await listen(0, '127.0.0.1');
  const { port } = server.address();
  const toServer = connectTo({ port, host: '127.0.0.1' });
  const cases = [
    [toServer, 'port', port],
    ['set -u; echo $DATABASE_URL', 'env', 'DATABASE_URL'],
    ['cat fixtures/a.csv', 'read', fixtures],
    [`node -e 'fs.readFileSync("fixtures/a.csv")'`, 'read', fixtures],
    ['node ../shared/lib.js', 'read', library],
    [`echo x > ${logs}/a`, 'write', logs, { directories: [logs] }],
  ];

  for (const [command, kind, value, rights] of cases) {
    expect((await machine.sh(command, rights)).mend, command).toBe(`crewmesh allow ${kind} ${value}`);
    expect((await machine.sh(command, { ...rights, allow: { [kind]: [value] } })).code, command).toBe(0);
  }
  expect((await machine.sh(`echo x > ${logs}/a`, { allow: { write: [logs] }, write: false })).code).toBe(1);
  expect((await machine.sh(toServer, { allow: { network: true } })).code).toBe(0);

  await once(server.close(), 'close');
  for (const command of [
    toServer,
    '(set -u; echo $OTHER_TOKEN) || false',
    'cat fixtures/none.csv ../none ~/.gitconfig/x',
  ]) {
    expect(await machine.sh(command), command).toMatchObject({ code: 1, mend: undefined });
  }
});

test('a failed look-up is blamed on the sandbox, and an ordinary failure is not', async () => {
  const machine = startMachine();
  async function mendFor(output, allow) {
    machine.write('output', output);
    return (await machine.sh('cat output; false', { allow })).mend;
  }
  const npm =
    'npm error request to https://registry.example.org/a failed, reason: getaddrinfo EAI_AGAIN registry.example.org';

  expect(await mendFor(npm)).toBe('crewmesh allow host registry.example.org');
  expect(await mendFor(npm, { host: ['registry.example.org'] })).toBe('crewmesh allow network');
  expect(await mendFor(npm, { network: true })).toBeUndefined();
  expect(await mendFor('connect: Network is unreachable')).toBe('crewmesh allow network');
  expect(
    await mendFor(`AssertionError: expected 3 to be 4
  ✓ reports getaddrinfo ENOTFOUND api.example.org as offline
  ✗ handles ENOTFOUND and ECONNREFUSED
AssertionError: expected 'ok' to contain 'Network is unreachable'
  12 |   throw new Error('getaddrinfo EAI_AGAIN example.org');
Error: getaddrinfo ENOTFOUND no-such-host.invalid
Error: getaddrinfo EAI_AGAIN undefined
PytestCacheWarning: could not write: [Errno 30] Read-only file system: '/opt/cache'
TypeError: HOME is not defined
Error: EACCES: permission denied, open '/etc/store'
Error: Cannot find module './gone' from '${machine.path('README.md')}'
/bin/sh: 1: jest: not found`),
  ).toBeUndefined();
});
