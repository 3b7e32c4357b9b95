import { statfsSync } from 'node:fs';
import { join } from 'node:path';
import { removeLargeTree } from '../system/files.ts';
import { recordsOf } from '../system/git.ts';
import type { Copy } from './copy/copy.ts';
import { idleIn, poolOf } from './copy/pool.ts';
import { namedByOwns } from './owned-ignored.ts';
import { coveredBy } from './snapshots/scan.ts';
import type { SnapshotStore } from './snapshots/store.ts';
import type { Place } from './work.ts';

const NEARLY_FULL_BYTES = 8 * 2 ** 20;

function isNearlyFull(path: string): boolean {
  const { bavail, bsize } = statfsSync(path);
  return bavail * bsize < NEARLY_FULL_BYTES;
}

/**
 * A job's build may fill the disk, so that its work cannot be stored. This deletes what can be made again until there is
 * room: idle copies, and then what git ignores in the job's own.
 */
export async function makeRoom(store: SnapshotStore, copy: Copy, place: Place, owns?: string[]): Promise<void> {
  const isFull = (): boolean => isNearlyFull(store.path()) || isNearlyFull(copy.folder);
  for (const idle of idleIn(poolOf(store.key))) if (isFull()) await removeLargeTree(idle);
  if (!isFull()) return;
  const listed = await store.git(['status', '--porcelain', '-z', '-uall', '--ignored=matching'], {
    ...copy,
    env: { GIT_OPTIONAL_LOCKS: '0' },
  });
  const ignored = recordsOf(listed).flatMap((record) => /^!! (.*?)\/?$/s.exec(record)?.[1] ?? []);
  const isKept = coveredBy([
    ...(await namedByOwns(store, place, ignored, owns)),
    ...copy.layout.overlays.map(({ path }) => path),
  ]);
  await Promise.all(ignored.filter((path) => !isKept(path)).map((path) => removeLargeTree(join(copy.folder, path))));
  await copy.emptyOverlays();
}
