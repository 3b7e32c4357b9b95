import { existsSync, lstatSync } from 'node:fs';
import { basename, join } from 'node:path';
import { entriesOf, orNothing } from '../system/files.ts';
import { isDependencyName } from './ignored-paths.ts';
import type { Withheld } from './survey.ts';
import { type CopyLayout, moved, withinAny } from './view.ts';

// A writer cannot rename a hidden file, but it can rename the folder around it. The file has to stay hidden there.

/** Whether `other` could be this entry of the project. Reading both would cost more than a wrong guess does. */
function isLike({ path, isFolder }: Withheld, other: string): boolean {
  const [own, stats] = [path, other].map((each) => orNothing(() => lstatSync(each, { throwIfNoEntry: false })));
  return stats?.isDirectory() === isFolder && (isFolder || stats.size === own?.size);
}

/** Those of the project's entries that the copy does not have at the same path. */
export function missingFrom({ project, tree, overlays }: CopyLayout, entries: Withheld[]): Withheld[] {
  const isOverlaid = withinAny(overlays.map(({ path }) => join(project, path)));
  return entries.filter((entry) => !isOverlaid(entry.path) && !isLike(entry, moved(entry.path, project, tree)));
}

/** Where these entries of the project have gone in the copy, by the paths that they would have in the project. */
export function newPlacesOf(copy: CopyLayout, entries: Withheld[]): Withheld[] {
  const missing = missingFrom(copy, entries);
  const names = new Set(missing.map(({ path }) => basename(path)));
  const [folders, found] = [missing.length > 0 ? [copy.tree] : [], [] as Withheld[]];
  for (const folder of folders) {
    for (const entry of entriesOf(folder)) {
      const { name } = entry;
      if (entry.isDirectory() && name !== '.git' && !isDependencyName(name)) folders.push(join(folder, name));
      if (!names.has(name)) continue;
      const path = moved(join(folder, name), copy.tree, copy.project);
      const old = missing.find((each) => basename(each.path) === name && isLike(each, join(folder, name)));
      if (old && !existsSync(path)) found.push({ ...old, path });
    }
  }
  return found;
}
