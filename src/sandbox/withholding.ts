import { existsSync } from 'node:fs';
import pLimit from 'p-limit';
import { isInside } from '../system/files.ts';
import { newPlacesOf } from './moved-files.ts';
import { surveyDirectory, surveyProject } from './project.ts';
import type { Withheld } from './survey.ts';
import type { Survey } from './surveys.ts';
import { type CopyLayout, moved, seenTop, topOf, type View, withinAny } from './view.ts';

/** What a view withholds at one moment, from the surveys of its project and of its `directories`. */
export interface Withholding {
  project: Survey;
  /** By the paths that the job sees. */
  withheld: Withheld[];
  attributes: string[];
  stamp: string;
}

/** Each may start git. */
const MOST_SURVEYS_AT_ONCE = 8;

/** A copy never had the user's ignored files or git settings. What it has under those names is the job's own. */
function inCopy(entry: Withheld, copy: CopyLayout, top: string): Withheld[] {
  if (isInCopies(entry)) return [{ ...entry, path: moved(entry.path, copy.project, top) }];
  const lent = entry.why === 'staged' && copy.borrowed?.find(({ source }) => isInside(source, entry.path));
  return lent ? [{ ...entry, path: moved(entry.path, lent.source, lent.target) }] : [];
}

/** Whether a private copy has this path too, so that it has to be hidden there. */
export const isInCopies = ({ why }: Withheld): boolean => why === 'secret' || why === 'key' || why === 'denied';

function inForce(withheld: Withheld[], { seesTrueFiles }: View): Withheld[] {
  if (seesTrueFiles) return withheld.filter(({ why }) => why !== 'denied' && why !== 'key');
  // A secret that is also denied must not show as it was committed.
  const isDenied = withinAny(withheld.flatMap(({ path, why }) => (why === 'denied' ? path : [])));
  return withheld.filter(({ path, why }) => why === 'denied' || !isDenied(path));
}

export async function withholdingOf(view: View): Promise<Withholding> {
  const { copy, folder, rights, seesTrueFiles } = view;
  const seen = seenTop(view);
  const top = copy?.project ?? topOf(folder);
  const outside = rights.directories.filter(
    (path) => !isInside(top, path) && !isInside(seen, path) && existsSync(path),
  );
  const inTurn = pLimit(MOST_SURVEYS_AT_ONCE);
  const [project, ...others] = await Promise.all([
    surveyProject(top, rights, copy ? moved(folder, copy.tree, top) : folder),
    ...outside.map((path) => inTurn(surveyDirectory, path, rights)),
  ]);
  const all = [project, ...others];
  // A copy has an index of its own, and macOS can put no file in the place of another.
  const indexed = seesTrueFiles || process.platform === 'darwin' ? [] : copy ? others : all;
  const indexes = (await Promise.all(indexed.map((survey) => survey.indexes()))).flat();
  const renamed = copy ? newPlacesOf(copy, project.withheld.filter(isInCopies)) : [];
  const inProject = copy
    ? [...project.withheld, ...renamed].flatMap((entry) => inCopy(entry, copy, seen))
    : project.withheld;
  return {
    project,
    withheld: [...inForce([...inProject, ...others.flatMap(({ withheld }) => withheld)], view), ...indexes],
    attributes: seesTrueFiles ? [] : all.flatMap(({ attributes }) => attributes),
    stamp: [
      ...all.map(({ key }) => key),
      ...indexes.map(({ identity }) => identity),
      ...renamed.map(({ path }) => path),
    ].join(),
  };
}
