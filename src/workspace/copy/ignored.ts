import { existsSync, lstatSync, opendirSync } from 'node:fs';
import { basename, dirname, join, relative } from 'node:path';
import { isBuildTree, isDependencyName } from '../../sandbox/ignored-paths.ts';
import { surveyProject } from '../../sandbox/project.ts';
import { type CopyLayout, moved } from '../../sandbox/view.ts';
import { isInCopies } from '../../sandbox/withholding.ts';
import { listFolder, orNothing, withSlashes } from '../../system/files.ts';
import { ownsOverlap, parentsOf } from '../owns.ts';
import { coveredBy } from '../snapshots/scan.ts';
import { pathsOf } from '../snapshots/trees.ts';
import { fromFolder } from '../work.ts';
import { isCache } from './caches.ts';
import { type Layer, type Source, statsOfTop } from './mirror.ts';
import { isRemovedByScript, seenRemoved } from './removed.ts';
import type { Version } from './version.ts';

// Which of the project's ignored paths a copy gets, from where, and how.

export interface IgnoredPaths {
  cloned: Source[];
  overlaid: Source[];
  /** Folders that are empty, or whose content is withheld. They are there for the code that expects to write to them. */
  empty: string[];
  /** The paths of the tree that the sandbox hides from an agent. */
  hidden: string[];
}

/** A mount point cannot be removed, and many builds begin by removing their output. So that is cloned, up to here. */
const CLONED_OUTPUT = { files: 3000, bytes: 20 * 2 ** 20 };
/** The same for output that the project's own scripts remove. */
const CLONED_IF_REMOVED = { files: 30_000, bytes: 2 ** 30 };
/** Cloning so few links, as a package of a pnpm workspace has, costs less than mounting them for each command. */
const CLONED_DEPENDENCIES = { files: 40, bytes: 2 ** 18 };

/** The layers of a path, where the project is itself a job's mounted copy. */
function layersWithin(outer: CopyLayout, path: string): Layer[] {
  const overlay = outer.overlays.find((each) => coveredBy([each.path])(path));
  const roots = overlay
    ? [...overlay.lower, overlay.upper].map((folder) => folder.slice(0, -overlay.path.length - 1))
    : [outer.tree];
  return roots.map((root) => ({ root, seenAt: outer.project }));
}

/** Takes a folder out of `budget` if it fits there. Reads no more of it than that. */
function takeFrom(budget: { files: number; bytes: number }, folder: string): boolean {
  let { files, bytes } = budget;
  const pending = [folder];
  for (const parent of pending) {
    const entries = opendirSync(parent);
    for (let entry = entries.readSync(); entry && files >= 0 && bytes >= 0; entry = entries.readSync()) {
      const path = join(parent, entry.name);
      files--;
      if (entry.isDirectory()) pending.push(path);
      else bytes -= lstatSync(path, { throwIfNoEntry: false })?.size ?? 0;
    }
    entries.closeSync();
    if (files < 0 || bytes < 0) return false;
  }
  Object.assign(budget, { files, bytes });
  return true;
}

export async function ignoredPathsOf(version: Version, canOverlay: boolean, outer?: CopyLayout): Promise<IgnoredPaths> {
  const { store, project, owned, packages, showing } = version;
  const top = outer?.project ?? store.root;
  const [survey, inTree] = await Promise.all([
    surveyProject(top, showing, moved(version.folder, store.root, top)),
    // An ignored file that a job has deleted is in the first of these only.
    pathsOf(
      store,
      [project.tree, version.tree].map((after) => ({ before: version.unignored, after })),
    ),
  ]);
  // Snapshots leave dependencies out even where git does not ignore them.
  const dependencies = project.ignored.filter((path) => isDependencyName(basename(path)));
  const installed = Object.keys(packages).filter((path) => !isCache(path));
  const tops = [...new Set([...survey.shown, ...dependencies, ...project.large, ...owned, ...installed])];
  const [isShown, isOwned] = [coveredBy(tops), coveredBy(owned)];
  const [files, folders] = [new Set(inTree), new Set(inTree.flatMap(parentsOf))];
  const place = { root: store.root, folder: version.folder };

  /** A folder that holds files of the tree, or may come to hold some, is shown part by part. */
  const split = (path: string, all: Layer[]): Source[] => {
    const layers = all.filter((layer) => statsOfTop(layer, path));
    const last = layers.at(-1);
    if (!last || files.has(path) || basename(path) === '__pycache__') return [];
    if (survey.links.includes(path)) return [{ path, layers, staysLink: true }];
    const mayLand = isOwned(path) && ownsOverlap([`${fromFolder(place, path)}/**`], showing.owns ?? []);
    if (!(folders.has(path) || mayLand) || !statsOfTop(last, path)?.isDirectory()) return [{ path, layers }];
    const names = new Set(layers.flatMap(({ root }) => listFolder(join(root, path))));
    return [...names].flatMap((name) => split(`${path}/${name}`, layers));
  };
  const sources = tops
    .filter((path) => !parentsOf(path).some(isShown))
    .flatMap((path) =>
      split(path, packages[path] ?? (outer ? layersWithin(outer, path) : [{ root: top, seenAt: top }])),
    );

  const removed = seenRemoved(store);
  const output = { ...CLONED_OUTPUT };
  const isOverlaid = ({ path, layers, staysLink }: Source): boolean => {
    if (!canOverlay || staysLink || !layers.every((layer) => statsOfTop(layer, path)?.isDirectory())) return false;
    const folder = join(layers[0]?.root ?? top, path);
    const isInstalled = isDependencyName(basename(path)) || existsSync(join(folder, 'pyvenv.cfg'));
    if (layers.length > 1) return true;
    if (removed.includes(path)) return false;
    const fits = (budget: typeof output): boolean => orNothing(() => takeFrom(budget, folder)) ?? false;
    if (isInstalled) return !fits({ ...CLONED_DEPENDENCIES });
    if (fits(output)) return false;
    // A script that removes a build system's own folder is for cleaning up, and hardly ever runs before a test.
    const isRemoved = !isBuildTree(folder) && orNothing(() => isRemovedByScript(store.root, path));
    return !(isRemoved && fits({ ...CLONED_IF_REMOVED }));
  };
  const overlaid = new Set(sources.filter(isOverlaid));
  const emptied = survey.withheld
    .filter(({ why }) => why === 'ignored')
    .map(({ path, isFolder }) => withSlashes(relative(top, isFolder ? path : dirname(path))));
  const empty = [...survey.empty, ...emptied];
  const hidden = survey.withheld.filter(isInCopies).map(({ path }) => withSlashes(relative(top, path)));
  return { cloned: sources.filter((source) => !overlaid.has(source)), overlaid: [...overlaid], empty, hidden };
}
