import { existsSync, lstatSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { ifPresent } from '../../system/files.ts';
import { ownsMatcher, ownsOverlap } from '../owns.ts';
import { fromFolder, type Work } from '../work.ts';

const INSTALLED = /(^|\/)(node_modules|\.venv|vendor|\.yarn)(\/|$)|(^|\/)\.pnp\.[^/]+$/;

/** A virtual environment may have any name. One that ignores itself is listed part by part. */
const isPythonEnvironment = (root: string, path: string): boolean =>
  existsSync(join(root, path, 'pyvenv.cfg')) || existsSync(join(root, path, '..', 'pyvenv.cfg'));

/** Those of the project's ignored paths that a copy gets: installed dependencies, and what the config lists. */
export function ignoredToCopy(work: Work, ignored: string[], globs: string[]): string[] {
  const matches = ownsMatcher(globs.map((glob) => glob.replace(/^\.?\/|\/$/g, '')));
  const listed = (path: string): string[] => {
    const spellings = [path, fromFolder(work, path)];
    if (spellings.some(matches)) return [path];
    const below = spellings.map((folder) => `${folder}/**`);
    const folder = join(work.root, path);
    if (!ownsOverlap(below, globs) || !ifPresent(() => lstatSync(folder))?.isDirectory()) return [];
    return readdirSync(folder).flatMap((name) => listed(`${path}/${name}`));
  };
  return ignored.flatMap((path) =>
    INSTALLED.test(path) || isPythonEnvironment(work.root, path) ? path : listed(path),
  );
}
