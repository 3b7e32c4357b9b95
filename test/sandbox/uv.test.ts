import { expect, onTestFinished, test } from 'vitest';
import { setupNamed } from '../../setups/projects/index.ts';
import { isFetched, missingTools, openSetup } from '../../setups/user.ts';
import { CREWMESH, cannotRun } from '../rig/index.ts';

test('without overlays, `uv run` fails on a pyproject.toml that would fail for the user', async (context) => {
  const setup = setupNamed('uv');
  if (missingTools(setup).length > 0 || !isFetched(setup))
    cannotRun(context, 'The set-up uv needs python3 and `npm run setups -- --fetch uv`, as in .ci/run.');
  const { world, folder } = await openSetup({ ...setup, check: 'true' });
  onTestFinished(() => world.close());
  world.write('pyproject.toml', world.read('pyproject.toml').replace('hatchling.build', 'hatchling.typo'));

  const { stdout } = await world.run(process.execPath, [CREWMESH, 'doctor', '--verify', 'uv run true'], {
    cwd: folder,
    env: { CREWMESH_SANDBOX_WITHOUT: 'overlays' },
  });

  expect(stdout).toContain("No module named 'hatchling.typo'");
});
