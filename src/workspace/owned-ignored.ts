import { lstatSync } from 'node:fs';
import { join, posix } from 'node:path';
import { ifPresent, listFolder } from '../system/files.ts';
import { ownsMatcher, parentsOf, spelledOutBy } from './owns.ts';
import { ignoredByProject, isGenerated } from './snapshots/ignore-rules.ts';
import type { SnapshotStore } from './snapshots/store.ts';
import { fromFolder, type Place } from './work.ts';

// An ignored path lands if `owns` spells it out. So `dist` brings dist/app.js, but `src` does not bring src/app.log.

/** Those of the ignored paths that `owns` names. */
export async function namedByOwns(
  store: SnapshotStore,
  place: Place,
  ignored: string[],
  owns: string[] = [],
): Promise<string[]> {
  if (owns.length === 0) return [];
  const isSpelledOut = spelledOutBy(owns);
  const isNamed = (path: string): boolean => isSpelledOut(fromFolder(place, path));
  // Git lists an ignored folder part by part once it holds a file that counts.
  const namedParents = (path: string): string[] =>
    isGenerated(posix.basename(path)) ? [] : parentsOf(path).filter(isNamed);
  const asked = new Set(ignored.filter((path) => !isNamed(path)).flatMap(namedParents));
  const probes = await ignoredByProject(
    store,
    [...asked].map((folder) => `${folder}/any-name`),
  );
  const wholly = new Set(probes.map((probe) => posix.dirname(probe)));
  return ignored.filter(
    (path) => isNamed(path) || (wholly.size > 0 && namedParents(path).some((each) => wholly.has(each))),
  );
}

/** The files at or under `named` that `owns` covers, in the project or a copy of it at `top`. */
export function ownedFiles(top: string, place: Place, named: string[], owns: string[] = []): string[] {
  const isOwned = ownsMatcher(owns);
  const filesAt = (path: string): string[] => {
    if (!ifPresent(() => lstatSync(join(top, path)))?.isDirectory())
      return isOwned(fromFolder(place, path)) ? [path] : [];
    const names = listFolder(join(top, path)).filter((name) => name !== '.git' && !isGenerated(name));
    return names.flatMap((name) => filesAt(`${path}/${name}`));
  };
  return named.flatMap(filesAt);
}
