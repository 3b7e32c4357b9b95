import { randomUUID } from 'node:crypto';
import { existsSync, renameSync } from 'node:fs';
import { basename, join } from 'node:path';
import { ifPresent, listFolder, realPath, removeLargeTree } from '../../system/files.ts';
import { copiesFolder } from '../../system/locations.ts';
import { ownerId } from '../../system/owner.ts';

// A project's copies lie side by side, each in a folder with our notes on it, which no job can write. Renaming that
// folder claims the copy or gives it back.

export const IDLE = 'idle-';
export const TRASH = 'trash-';
export const PACKAGES = 'packages-';

export const poolOf = (key: string): string => realPath(copiesFolder(key));

/** It starts with this process's id, so that a copy is known to be in use before any job's ledger names it. */
export const newCopyName = (): string => `${ownerId()}.${randomUUID().slice(0, 8)}`;

/** Takes a path out of use at once, and deletes it in the background. What that misses, `tidyCopies` deletes. */
export function throwAway(pool: string, path: string): Promise<void> {
  const trash = join(pool, TRASH + newCopyName());
  if (!existsSync(path)) return Promise.resolve();
  ifPresent(() => renameSync(path, trash));
  return removeLargeTree(trash).catch(() => {});
}

/** The most recently used first. */
export const idleIn = (pool: string): string[] =>
  listFolder(pool)
    .filter((name) => name.startsWith(IDLE))
    .sort()
    .reverse()
    .map((name) => join(pool, name));

export const idleSince = (path: string): number => Number.parseInt(basename(path).slice(IDLE.length), 10);

/** Renames an idle copy to `home`, if there is one. Another process may be quicker. */
export const claimIdle = (pool: string, home: string): boolean =>
  idleIn(pool).some((idle) => {
    ifPresent(() => renameSync(idle, home));
    return existsSync(home);
  });

export function giveBack(pool: string, home: string): void {
  ifPresent(() => renameSync(home, join(pool, `${IDLE}${Date.now()}-${newCopyName()}`)));
}
