import { posix, relative } from 'node:path';
import { isInside, withSlashes } from '../system/files.ts';
import type { Rights } from './rights.ts';
import type { Named } from './survey.ts';
import { type Survey, surveyFolder } from './surveys.ts';
import { topOf } from './view.ts';

type Naming = Pick<Rights, 'files' | 'directories' | 'ignored' | 'allow' | 'denied'>;

/**
 * Which ignored paths of the user's project a job is shown, and what is withheld from it. `folder` is where in the
 * project it works: the globs of `copyIgnored` may start there or at the top.
 */
export function surveyProject(top: string, rights: Naming, folder = top): Promise<Survey> {
  const below = withSlashes(relative(top, folder));
  const globs = (rights.ignored ?? [])
    .map((glob) => glob.replace(/^\.?\/|\/$/g, ''))
    .flatMap((glob) => (below ? [glob, posix.join(below, glob)] : [glob]));
  return surveyFor(top, rights, folder, { globs });
}

/** The same for one of a task's `directories` outside its project. */
export const surveyDirectory = (top: string, rights: Naming): Promise<Survey> =>
  surveyFor(top, rights, top, { globs: [], isExtra: true });

async function surveyFor(top: string, rights: Naming, folder: string, more: Omit<Named, 'paths'>): Promise<Survey> {
  const named = { ...more, denied: rights.denied };
  const inside = (paths: string[]): string[] =>
    paths.filter((path) => path !== top && path.startsWith(top) && isInside(top, path));
  const paths = [[folder], rights.directories, rights.allow.read ?? []].flatMap(inside);
  const survey = await surveyFolder(top, { ...named, paths });
  // Most of the files that a task names show anyway, and then one survey serves every task.
  const files = inside(rights.files).filter((file) => survey.withheld.some(({ path }) => isInside(path, file)));
  return files.length === 0 ? survey : surveyFolder(top, { ...named, paths: [...paths, ...files] });
}

/** Those of a task's `files` that a job would not see unless they were named. */
export async function filesThatWiden(folder: string, rights: Rights): Promise<string[]> {
  if (rights.files.length === 0) return [];
  const top = topOf(folder);
  const { withheld } = await surveyProject(top, { ...rights, files: [] }, folder);
  return rights.files.filter((file) => !isInside(top, file) || withheld.some(({ path }) => isInside(path, file)));
}
