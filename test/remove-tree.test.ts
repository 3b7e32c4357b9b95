import { execFileSync } from 'node:child_process';
import { chmodSync, existsSync, mkdirSync, mkdtempSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { removeTree } from '../src/system/files.ts';
import { REPO } from './rig/index.ts';

test.each(['removeTree', 'removeLargeTree'])('%s gets past locked folders, and follows no link out', (name) => {
  const root = mkdtempSync(join(tmpdir(), 'crewmesh-remove-'));
  onTestFinished(() => removeTree(root));
  const at = (path) => join(root, path);
  mkdirSync(at('scratch/read-only/closed'), { recursive: true });
  mkdirSync(at('outside'), { mode: 0o500 });
  writeFileSync(at('scratch/read-only/closed/file'), '');
  symlinkSync(at('outside'), at('scratch/read-only/link'));
  chmodSync(at('scratch/read-only/closed'), 0);
  chmodSync(at('scratch/read-only'), 0o555);

  // Permissions do not stop root.
  const asUser = process.getuid() === 0 ? ['unshare', '--map-user=1234', '--map-group=1234'] : [];
  const script = `import('./src/system/files.ts').then((files) => files.${name}(process.argv[1]))`;
  const [file, ...args] = [...asUser, process.execPath, '--import', 'tsx', '-e', script, at('scratch')];
  execFileSync(file, args, { cwd: REPO });
  expect(existsSync(at('scratch'))).toBe(false);
  expect(statSync(at('outside')).mode & 0o777).toBe(0o500);
});
