// `npm run setups`: downloads what is missing, then does the rest with no network. See docs/setups.md.
import { spawnSync } from 'node:child_process';
import { readOptions } from './options.ts';
import { LARGE_PROJECT } from './projects/large.ts';
import { fetchPackages, isFetched, missingTools } from './user.ts';

const { setups, fetch, costs } = readOptions();

for (const setup of costs ? [LARGE_PROJECT] : setups) {
  if (isFetched(setup) || missingTools(setup).length > 0) continue;
  console.log(`Fetching the packages of ${setup.name}.`);
  fetchPackages(setup);
}
if (!fetch) {
  const script = costs ? 'setups/costs.ts' : 'setups/matrix.ts';
  const args = ['scripts/offline.mjs', 'tsx', script, ...process.argv.slice(2)];
  process.exitCode = spawnSync(process.execPath, args, { stdio: 'inherit' }).status ?? 1;
}
