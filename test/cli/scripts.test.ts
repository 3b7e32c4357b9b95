import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { REPO, reportsResult, runs, startWorld, steps } from '../rig/index.ts';

// Without the install and build that the npm scripts do first, which would disturb the other tests.
const script = (name) => ['--import', 'tsx', join(REPO, 'scripts', name)];

test('the demo reproduces one bug and refutes one claim, says that it is scripted, and ends with the set-up line', async () => {
  const { stdout } = await promisify(execFile)(process.execPath, script('demo.ts'), { cwd: REPO });

  expect(stdout).toContain('is scripted');
  expect(stdout).toContain('Findings: 1 reproduced, 1 refuted.\nreproduced cart.js:4 high (claude, codex)');
  expect(stdout).toMatch(/crewmesh install\n$/);
});

test('smoke passes an agent that reads the file, fails one that does not, and skips one that is not ready', async () => {
  const reads = steps(runs('cat word.txt'), reportsResult);
  const world = await startWorld({
    script: (request) => (request.agent === 'codex' ? 'A guess.' : reads(request)),
    env: { GEMINI_API_KEY: undefined },
  });

  const { code, stdout } = await world.run(process.execPath, script('smoke.ts'), { cwd: REPO });

  for (const line of [/^ok +claude/m, /^ok +local/m, /^FAILED +codex/m, /^skipped +gemini/m])
    expect(stdout).toMatch(line);
  expect(stdout).toContain('2 of 3 passed');
  expect(code).toBe(1);
});
