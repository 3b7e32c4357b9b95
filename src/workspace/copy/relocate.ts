import { join, relative, resolve } from 'node:path';
import { isInside, withSlashes } from '../../system/files.ts';
import { replaceFolder } from './site.ts';

// The ignored files that know where the project lies, and how they read in a copy that lies elsewhere.

/** Yarn's map of packages. It leads from the project to the cache in the home by relative paths. */
const PACKAGE_MAP = /(^|\/)\.pnp\.(c?js|data\.json)$/;

/** Launchers, editable installs and the files that build systems generate name the project by its absolute path. */
const NAMES_THE_PROJECT = new RegExp(
  [
    '/(\\.bin|bin|Scripts)/[^/]+$',
    '/(__editable__|_editable_)[^/]*\\.py$',
    '\\.(pth|egg-link|cmake|make|ninja|d|la|pc)$',
    '(^|/)(Makefile2?|CMakeCache\\.txt|compile_commands\\.json|direct_url\\.json|config\\.status)$',
    '/CMakeFiles/.*\\.(txt|json|internal|ts)$',
    '/\\.(modules\\.yaml|pnpm-workspace-state[^/]*)$',
  ].join('|'),
);

export const mayNeedRelocating = (path: string): boolean => NAMES_THE_PROJECT.test(path) || PACKAGE_MAP.test(path);

/** For a package with peer dependencies, Yarn writes the number of steps up from `base` in place of each `../`. */
const VIRTUAL = /^(?<base>.*)(?<name>\/__virtual__\/[^/]+\/)(?<steps>\d+)\/(?<rest>.*)$/;

function relocatePackage(location: string, folder: string, from: string, to: string): string {
  const { base = '.', name, steps = '0', rest = location } = VIRTUAL.exec(location)?.groups ?? {};
  const meant = resolve(from, folder, base, '../'.repeat(Number(steps)), rest);
  if (isInside(from, meant)) return location;
  const path = `${withSlashes(relative(join(to, folder, base), meant))}/`;
  if (!name) return path;
  const parts = path.split('/');
  const up = parts.findIndex((part) => part !== '..');
  return `${base}${name}${up}/${parts.slice(up).join('/')}`;
}

/** The text of the project's file `path` for a project at `to`, or undefined if it is the same wherever that lies. */
export function relocate(path: string, bytes: Buffer, from: string, to: string): string | undefined {
  if (PACKAGE_MAP.test(path)) {
    return bytes
      .toString()
      .replace(/(?<="packageLocation": ")[^"]+/g, (location) => relocatePackage(location, join(path, '..'), from, to));
  }
  return bytes.includes(from) && !bytes.includes(0) ? replaceFolder(bytes.toString(), from, to) : undefined;
}
