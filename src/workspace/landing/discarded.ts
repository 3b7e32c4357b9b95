import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { recordsOf, tryGit } from '../../system/git.ts';
import type { SnapshotStore } from '../snapshots/store.ts';
import { entriesOf, type Patch } from '../snapshots/trees.ts';

/**
 * `git reset --hard` and `git stash` in a copy take the user's uncommitted work along with the agent's, and landing would
 * then take it from the project too. Gives the files that the agent seems to have sent back to `commit` in this way.
 */
export async function discardedByGit(
  store: SnapshotStore,
  tree: string,
  patch: Patch,
  commit: string,
): Promise<string[]> {
  // Both commands leave this file.
  if (!commit || !existsSync(join(tree, '.git', 'ORIG_HEAD'))) return [];
  const { stdout } = await tryGit(['ls-tree', '-r', '-z', commit], { cwd: store.root });
  const committed = new Map(
    recordsOf(stdout).map((record) => [record.slice(record.indexOf('\t') + 1), record.split(/\s/)[2]]),
  );
  const entries = await entriesOf(store, patch);
  return entries
    .filter(({ path, before, after }) => before?.id !== after?.id && after?.id === committed.get(path))
    .map(({ path }) => path);
}
