import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { tryLock, withLock } from '../../src/system/lock.ts';

const watch = vi.hoisted(() =>
  vi.fn(() => {
    throw Object.assign(new Error('System limit for number of file watchers reached'), { code: 'ENOSPC' });
  }),
);
vi.mock('node:fs', async (original) => ({ ...(await original()), watch }));

test('a lock is waited for even where an editor has used up all file watchers', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'crewmesh-lock-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const release = tryLock(join(folder, 'lock'));
  const waiting = withLock(join(folder, 'lock'), async () => 'had it');
  await expect.poll(() => watch).toHaveBeenCalled();
  release();
  expect(await waiting).toBe('had it');
});
