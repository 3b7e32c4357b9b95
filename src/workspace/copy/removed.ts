import { existsSync, readdirSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import type { CopyLayout } from '../../sandbox/view.ts';
import { ifPresent, readText } from '../../system/files.ts';
import { parentsOf } from '../owns.ts';
import type { SnapshotStore } from '../snapshots/store.ts';

// Many builds begin by removing their output. An overlay is a mount point and cannot be removed, so these are cloned.

const SEEN_REMOVED = 'removed-folders.json';

const BUILD_SCRIPT =
  /^(package\.json|(GNU)?makefile|justfile|taskfile\.ya?ml|.+\.sh|(.+[-_.])?(build|clean)([-_.].+)?)$/i;
const REMOVES = /\b(rm|rmSync|rmtree|rimraf|rimrafSync|premove|del|remove|removeSync)\b/;
const FAILS_TO_REMOVE = /resource busy|EBUSY|(failed|unable) to (delete|remove|clean)/i;

const hasLineOn = (path: string, pattern: RegExp, text: string): boolean =>
  text.split('\n').some((line) => pattern.test(line) && line.split(/[\s/\\'"‘’`:;&,(){}]/).includes(basename(path)));

/** `clean` is a usual first step with these tools, and removes the folder beside their build file. */
const CLEANED: Record<string, string[]> = { target: ['pom.xml'], build: ['build.gradle', 'build.gradle.kts'] };

/** Whether a build script beside a folder of the project, or above it, removes a folder of that name. */
export const isRemovedByScript = (root: string, path: string): boolean =>
  Object.entries(CLEANED).some(
    ([name, files]) => name === basename(path) && files.some((file) => existsSync(join(root, dirname(path), file))),
  ) ||
  ['', ...parentsOf(path)]
    .flatMap((parent) => [join(root, parent), join(root, parent, 'scripts')])
    .some((folder) =>
      ifPresent(() => readdirSync(folder, { withFileTypes: true }))?.some(
        (entry) =>
          entry.isFile() &&
          BUILD_SCRIPT.test(entry.name) &&
          hasLineOn(path, REMOVES, readText(join(folder, entry.name)) ?? ''),
      ),
    );

/** The folders that a command in an earlier copy failed to remove. */
export const seenRemoved = (store: SnapshotStore): string[] => store.read<string[]>(SEEN_REMOVED) ?? [];

/** If a command failed to remove an overlaid folder, has that cloned in all later copies. Says whether it did. */
export function stopOverlaying(store: SnapshotStore, { overlays }: CopyLayout, output: string): boolean {
  const removed = seenRemoved(store);
  const more = overlays
    .map(({ path }) => path)
    .filter((path) => !removed.includes(path) && hasLineOn(path, FAILS_TO_REMOVE, output));
  if (more.length > 0) store.write(SEEN_REMOVED, [...removed, ...more]);
  return more.length > 0;
}
