import { lstatSync, readlinkSync, type Stats } from 'node:fs';
import { dirname, join, parse, relative, resolve, sep } from 'node:path';
import { CrewError } from '../system/errors.ts';
import { ifPresent, isInside, listFolder, realPath } from '../system/files.ts';
import { moved, type View } from './view.ts';

// Our own process is outside the sandbox. To it a mounted copy is a tree, with overlays that have two layers each.

const statsOf = (path: string): Stats | undefined => ifPresent(() => lstatSync(path, { throwIfNoEntry: false }));

/** An overlay marks a deleted path with a device of that name. */
const isDeleted = (path: string): boolean => statsOf(path)?.isCharacterDevice() ?? false;

/** The places on the disk that make up a path of the job's, the one that takes writes first. */
export function layersOf({ copy }: View, path: string): [string, ...string[]] {
  if (!copy?.mounted) return [path];
  const overlay = copy.overlays.find((entry) => isInside(join(copy.project, entry.path), path));
  if (!overlay) return [moved(path, copy.project, copy.tree)];
  const upper = moved(path, join(copy.project, overlay.path), overlay.upper);
  for (let at = upper; at !== overlay.upper; at = dirname(at)) if (statsOf(at)?.isDirectory() === false) return [upper];
  return [upper, ...overlay.lower.map((lower) => moved(upper, overlay.upper, lower)).reverse()];
}

/** Where the content of a path of the job's is, or would be written. */
export function placeOf(view: View, path: string): string {
  const layers = layersOf(view, path);
  return layers.find(statsOf) ?? layers[0];
}

/** The names in a folder of the job's. */
export function namesIn(view: View, folder: string): string[] {
  const layers = layersOf(view, folder);
  const names = [...new Set(layers.flatMap(listFolder))];
  return layers.length === 1 ? names : names.filter((name) => !isDeleted(join(layers[0], name)));
}

const MOST_LINKS = 40;

/** Resolves the links of an absolute path as the job's own programs would. */
export function resolveLinks(view: View, path: string, followed = 0): string {
  if (!view.copy?.mounted) return realPath(path);
  let at = parse(path).root;
  const parts = relative(at, path).split(sep);
  for (const [index, part] of parts.entries()) {
    const place = placeOf(view, join(at, part));
    if (statsOf(place)?.isSymbolicLink()) {
      if (followed === MOST_LINKS)
        throw new CrewError('bad_input', `${path} leads through too many links.`, 'Name the file itself.');
      return resolveLinks(view, resolve(at, readlinkSync(place), ...parts.slice(index + 1)), followed + 1);
    }
    at = join(at, part);
  }
  return at;
}
