import { expect, test } from 'vitest';
import { soak } from './soak.ts';

test('jobs end in a true state, with no process left, whatever is killed', { timeout: 240_000 }, async () => {
  const { faults, statuses } = await soak({ jobs: 100, seed: 7 });
  expect(faults).toEqual([]);
  expect(statuses.done).toBeGreaterThan(0);
});
