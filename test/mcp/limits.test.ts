import { appendFileSync, readFileSync, truncateSync } from 'node:fs';
import { expect, test } from 'vitest';
import { servers } from '../jobs/helpers.ts';
import { CREWMESH, hang, startCrew, startWorld } from '../rig/index.ts';

const MIB = 2 ** 20;
const many = (length, item) => Array.from({ length }, (_, n) => item(n));
const peakMemory = (crew) =>
  1024 * Number(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${servers(crew)[0].pid}/status`, 'utf8'))[1]);

test('input past a limit is refused before anything starts, and is never loaded', async () => {
  const crew = await startCrew();
  for (const [name, size] of Object.entries({ 'huge.txt': 4096 * MIB, 'large.txt': 7 * MIB })) {
    crew.write(`../${name}`, '');
    truncateSync(crew.path(`../${name}`), size);
  }
  const lines = `${'x'.repeat(1023)}\n`.repeat(1024);
  for (let n = 0; n < 200; n++) appendFileSync(crew.path(`new-${n % 20}.txt`), lines);
  const task = { agent: 'local', prompt: 'hi' };
  const afterFirst = (count, more) => ({ tasks: [task, ...many(count, () => ({ ...task, after: '1', ...more }))] });

  const refusals = [
    ['ask_local', { prompt: 'x'.repeat(9 * MIB) }, 'limit of 8 MiB'],
    ['ask_local', { prompt: 'hi', files: '../huge.txt' }, 'limit of 8 MiB'],
    ['ask_local', { prompt: 'hi', diff: 'main' }, 'diff is over the limit of 8 MiB'],
    ['ask_local', { prompt: 'hi', files: many(2001, String) }, 'limit of 2000'],
    ['ask_local', { prompt: 'hi', timeout_ms: 2 ** 31 }, '`timeout_ms`'],
    ['ask_batch', { tasks: many(1001, () => task) }, '1000'],
    ['ask_batch', { tasks: many(500_000, () => ({})) }, 'limit of 1000'],
    ['ask_batch', { tasks: many(40, () => ({ ...task, files: '../large.txt' })) }, 'limit of 256 MiB'],
    ['ask_batch', afterFirst(40, { files: '../large.txt' }), 'limit of 256 MiB'],
    ['ask_batch', afterFirst(1, { prompt: 'x'.repeat(9 * MIB) }), 'limit of 8 MiB'],
  ];
  for (const [tool, input, cause] of refusals) {
    const reply = await crew.call(tool, input);
    expect(reply).toMatchObject({ isError: true, id: undefined, text: expect.stringContaining(cause) });
  }
  expect((await crew.call('list_jobs')).text).toBe('No jobs.');
  expect(peakMemory(crew)).toBeLessThan(350 * MIB);
});

test('endless stdin is refused', async () => {
  const world = await startWorld();
  const { code, stderr } = await world.run('sh', ['-c', 'yes | "$0" "$1" run', process.execPath, CREWMESH]);
  expect([code, stderr]).toEqual([2, expect.stringContaining('limit of 8 MiB')]);
});

test('a full queue refuses a batch whole, and takes what still fits', { timeout: 240_000 }, async () => {
  const crew = await startCrew({ script: () => hang });
  const tasks = many(1000, () => ({ agent: 'local', prompt: 'hi' }));
  const send = () => crew.call('ask_batch', { tasks, background: true });
  for (let n = 0; n < 4; n++) expect((await send()).status).toBe('running');
  expect(await send()).toMatchObject({ id: undefined, text: expect.stringContaining('limit of 5000 jobs') });
  expect((await crew.call('ask_local', { prompt: 'hi', background: true })).status).toBe('queued');
});
