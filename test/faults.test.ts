import { statSync } from 'node:fs';
import { expect, test } from 'vitest';
import { hang, killProcess, startWorld } from './rig/index.ts';

const KEY = 'a-key-that-must-not-be-logged';
const LOG = '~/.local/state/crewmesh/faults.log';

/** No known input makes crewmesh fail, so a preloaded script breaks Node under it. */
function withFault(world, script) {
  world.write('../fault.cjs', script);
  return { NODE_OPTIONS: `--require ${world.path('../fault.cjs')}`, SOME_API_KEY: KEY };
}

test("crewmesh's own fault leaves a private, redacted stack that the reply and doctor name, unlike the machine's", async () => {
  const world = await startWorld({ script: () => hang });
  const env = withFault(
    world,
    `const fs = require('node:fs');
    const { readFileSync } = fs;
    fs.readFileSync = function brokenRead(path, ...rest) {
      if (/job_fault234/.test(path)) throw new TypeError('no good', { cause: new Error(process.env.SOME_API_KEY) });
      return readFileSync(/job_system23/.test(path) ? '/' : path, ...rest);
    };`,
  );
  const host = await world.connect({ env });
  expect((await host.call('check_job', { job_id: 'job_system23' })).text).toMatch(/EISDIR.*Mend that/);
  expect(world.exists(LOG)).toBe(false);

  const { text, isError } = await host.call('check_job', { job_id: 'job_fault234' });
  expect(isError).toBe(true);
  expect(text).toBe(
    `crewmesh met a fault of its own: no good. Please report it, with the stack in ${world.path(LOG)}.`,
  );
  expect(world.read(LOG)).toMatch(/TypeError: no good\n\s+at .*brokenRead.*Caused by Error: \[key\]/s);
  expect(world.read(LOG)).not.toContain(KEY);
  expect(statSync(world.path(LOG)).mode & 0o777).toBe(0o600);

  world.write(LOG, 'x'.repeat(300_000));
  await host.call('check_job', { job_id: 'job_fault234' });
  expect(world.read(LOG)).toMatch(/^\S+ crewmesh \d/);
  expect(world.read(`${LOG}.old`)).toHaveLength(300_000);

  const { stdout } = await world.cli(['doctor'], { env: { PATH: '/usr/bin:/bin' } });
  expect(stdout).toContain(`report it with ${world.path(LOG)}`);
});

test('a server logs an unhandled rejection and goes on serving', async () => {
  const world = await startWorld();
  const env = withFault(world, `process.on('SIGUSR2', () => Promise.reject(new Error('forgotten')));`);
  const host = await world.connect({ env });
  killProcess(world.processes().find(({ command }) => command.endsWith(' serve')).pid, 'SIGUSR2');
  await expect.poll(() => world.exists(LOG) && world.read(LOG)).toMatch(/Error: forgotten\n\s+at /);
  expect((await host.call('ask_local', { prompt: 'hi' })).status).toBe('done');
});

test.each([
  ['an uncaught exception', 'throw error'],
  ['an unhandled rejection', 'Promise.reject(error)'],
])('%s in a command is logged, and shown without its key', async (_kind, raise) => {
  const world = await startWorld({ script: () => hang });
  const env = withFault(
    world,
    `const error = new Error('lost ' + process.env.SOME_API_KEY); setImmediate(() => { ${raise}; });`,
  );
  const { code, stderr } = await world.cli(['run', 'hi', '--agent', 'local'], { env });
  expect(code).toBe(1);
  expect(stderr).toContain(`lost [key]. Please report it, with the stack in ${world.path(LOG)}`);
  expect(world.read(LOG)).toMatch(/Error: lost \[key\]\n\s+at /);
});
