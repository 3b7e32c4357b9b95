import { type Dirent, statSync } from 'node:fs';
import { dirname, join, relative, sep } from 'node:path';
import picomatch from 'picomatch';
import { looksSecret, privatePathTest } from '../../sandbox/private-paths.ts';
import { surveyProject } from '../../sandbox/project.ts';
import type { Rights } from '../../sandbox/rights.ts';
import { isTooWide, topOf } from '../../sandbox/view.ts';
import { advice, field } from '../../system/advice.ts';
import { CrewError } from '../../system/errors.ts';
import { entriesOf, ifPresent, isInside, realPath, withSlashes } from '../../system/files.ts';
import { LIMITS } from './limits.ts';

// Naming a file lets a job see it, whatever it holds. A glob names nothing, so it finds only what the job sees anyway.

/** The folders that exist are no part of the pattern, whatever marks their names hold. */
function baseOf(path: string): string {
  const folder = dirname(path);
  const isThere = ifPresent(() => statSync(folder, { throwIfNoEntry: false }))?.isDirectory();
  return isThere && realPath(folder) === folder ? folder : baseOf(folder);
}

const below = (base: string, path: string): string => withSlashes(relative(base, path));

export const isGlob = (path: string): boolean => picomatch.scan(below(baseOf(path), path)).isGlob;

/** Tells what a search from `base` leaves out. It goes from the top down, so each path is asked about alone. */
async function exclusions(base: string, folder: string, rights: Rights): Promise<(path: string) => boolean> {
  const isOwn = isInside(topOf(folder), base);
  const top = topOf(isOwn ? folder : base);
  const { shown, withheld } = await surveyProject(top, { ...rights, files: [] }, isOwn ? folder : top);
  const isPrivate = privatePathTest();
  if (isPrivate(base) || withheld.some(({ path }) => isInside(path, base))) return () => true;
  // Dependencies and build output show to a job, but only a glob that starts inside them means them.
  const ignored = new Set([...withheld.map(({ path }) => path), ...shown.map((path) => join(top, path))]);
  return (path) => ignored.has(path) || isPrivate(path);
}

/** Whether a job would see this file, a real path, without its being named. */
export async function showsUnnamed(path: string, folder: string, rights: Rights): Promise<boolean> {
  const isReachable = [topOf(folder), ...rights.directories].some((root) => isInside(root, path));
  return isReachable && !looksSecret(path) && !(await exclusions(dirname(path), folder, rights))(path);
}

/** What cannot be listed here does not show to a job either. */
const sortedEntries = (folder: string): Dirent[] => entriesOf(folder).sort((a, b) => (a.name < b.name ? -1 : 1));

/** The files that an absolute glob matches, in the order of their names. It follows no link. */
export async function filesMatching(glob: string, folder: string, rights: Rights): Promise<string[]> {
  const base = baseOf(glob);
  if (isTooWide(base))
    throw new CrewError('refused', advice`${field('files')}: ${glob} is too wide.`, 'Start it in a folder under that.');
  const pattern = below(base, glob);
  const matches = picomatch(pattern);
  const depth = pattern.includes('**') ? Infinity : pattern.split('/').length;
  const isLeftOut = await exclusions(base, folder, rights);
  const found: string[] = [];

  function search(path: string, prefix: string, level: number): void {
    for (const entry of sortedEntries(path)) {
      const { name } = entry;
      const inner = join(path, name);
      if (name === '.git' || name === 'node_modules') continue;
      if (entry.isDirectory()) {
        if (level < depth && !isLeftOut(inner)) search(inner, `${prefix}${name}/`, level + 1);
      } else if (entry.isFile() && matches(prefix + name) && !looksSecret(name) && !isLeftOut(inner)) {
        checkFileCount(found.push(inner));
      }
    }
  }
  if (!base.split(sep).includes('.git')) search(base, '', 1);
  return found;
}

export function checkFileCount(count: number): void {
  if (count <= LIMITS.paths) return;
  const happened = advice`${field('files')}: more than ${LIMITS.paths} files match, which is past the limit.`;
  throw new CrewError('too_large', happened, 'Narrow the glob, or let the agent look for what it needs.');
}
