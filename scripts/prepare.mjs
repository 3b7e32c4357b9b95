// Builds on install. For a global install, npm runs this without first installing the development dependencies.
import { execSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { basename } from 'node:path';

if (!existsSync('node_modules/esbuild')) {
  // Otherwise npm reports success, but leaves a link to a temporary clone that it then deletes.
  if (basename(process.cwd()).startsWith('git-clone') && process.env.npm_config_install_links !== 'true') {
    console.error('To install crewmesh globally from git, run: npm install --global --install-links <git URL>');
    process.exit(1);
  }
  execSync('npm ci --global=false --prefix=. --include=dev --ignore-scripts --no-audit --no-fund', {
    stdio: ['ignore', 2, 2],
  });
}
await import('./build.mjs');
