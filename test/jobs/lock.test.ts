import { spawn } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { tryLock, withLock } from '../../src/system/lock.ts';
import { findProcess } from '../../src/system/process-table.ts';

const watch = vi.hoisted(() =>
  vi.fn(() => {
    throw Object.assign(new Error('System limit for number of file watchers reached'), { code: 'ENOSPC' });
  }),
);
vi.mock('node:fs', async (original) => ({ ...(await original()), watch }));

function newLock() {
  const folder = mkdtempSync(join(tmpdir(), 'crewmesh-lock-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return join(folder, 'lock');
}

/** Another process, which looks like `crewmesh run` and holds the lock. */
function holdElsewhere(lock) {
  const script = join(lock, '..', 'crewmesh.cjs');
  writeFileSync(script, 'setInterval(() => {}, 1000)');
  const holder = spawn(process.execPath, [script, 'run', 'a private prompt']);
  onTestFinished(() => holder.kill('SIGKILL'));
  mkdirSync(lock);
  writeFileSync(join(lock, `${holder.pid}-${findProcess(holder.pid).started}.1`), '');
  return holder;
}

test('a lock is waited for even where an editor has used up all file watchers', async () => {
  const lock = newLock();
  const release = tryLock(lock);
  const waiting = withLock(lock, async () => 'had it');
  await expect.poll(() => watch).toHaveBeenCalled();
  release();
  expect(await waiting).toBe('had it');
});

test('a caller that leaves the queue, by its signal or its deadline, keeps the others in order', async () => {
  const lock = newLock();
  const had = [];
  const take = (name, options) => withLock(lock, async () => had.push(name), options);
  let finish;
  const first = withLock(lock, () => new Promise((resolve) => (finish = resolve)));
  const stop = new AbortController();
  const [second, aborted, late, last] = [
    take('second'),
    take('aborted', { signal: stop.signal }),
    take('late', { timeoutMs: 1 }),
    take('last'),
  ];
  stop.abort(new Error('killed'));
  await expect(aborted).rejects.toThrow('killed');
  await expect(late).rejects.toMatchObject({ code: 'busy', message: expect.stringContaining('this process') });
  expect(had).toEqual([]);
  finish();
  await Promise.all([first, second, last]);
  expect(had).toEqual(['second', 'last']);
});

test('a slow holder is waited for, a suspended one is named and given up on, and a dead one is replaced', async () => {
  const lock = newLock();
  const holder = holdElsewhere(lock);
  const name = `process ${holder.pid} (crewmesh run)`;
  const shown = [];
  const waiters = [
    withLock(lock, async () => {}, { onWait: (other) => shown.push(other?.description) }),
    withLock(lock, async () => {}),
  ].map((waiter) => waiter.catch((error) => error.message));
  await expect.poll(() => shown).toEqual([name]);

  holder.kill('SIGSTOP');
  for (const message of await Promise.all(waiters)) {
    expect(message).toContain(`Gave up waiting for ${name}, which is suspended.`);
    expect(message).toContain(`kill -CONT ${holder.pid}`);
  }
  expect(shown).toEqual([name, `${name}, which is suspended`, undefined]);

  const next = withLock(lock, async () => 'had it');
  holder.kill('SIGKILL');
  expect(await next).toBe('had it');
});
