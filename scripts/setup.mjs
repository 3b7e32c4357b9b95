// Makes a fresh clone ready: installs this package and the named helper packages where they are missing or stale,
// then builds.
import { execSync } from 'node:child_process';
import { statSync } from 'node:fs';
import { join } from 'node:path';

const changedAt = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

for (const folder of ['.', ...process.argv.slice(2)]) {
  if (changedAt(join(folder, 'node_modules/.package-lock.json')) > changedAt(join(folder, 'package-lock.json')))
    continue;
  execSync('npm ci --include=dev --no-audit --no-fund', { cwd: folder, stdio: 'inherit' });
}
await import('./build.mjs');
