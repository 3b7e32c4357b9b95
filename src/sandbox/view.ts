import { existsSync, realpathSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join, relative } from 'node:path';
import { isInside, realPath, repoTop } from '../system/files.ts';
import type { Rights } from './rights.ts';

/** `lower` are the folders that show at `path`, the bottom one first, and `upper` takes the writes. */
export interface Overlay {
  path: string;
  lower: string[];
  upper: string;
  work: string;
}

/** Where a writer's private copy is, and how it stands in for the project. */
export interface CopyLayout {
  /** The top of the user's project. */
  project: string;
  /** Where the copy's files really are. */
  tree: string;
  /** True: `tree` is mounted at `project`. False: a moved copy, which works at `tree` while `project` is hidden. */
  mounted: boolean;
  /** It is the copy of the job that started this one, which may write there only as it could in the project. */
  isShared?: boolean;
  /** The ignored folders that show in a mounted copy, by their paths relative to the top. */
  overlays: Overlay[];
  /** The caches in the home whose new downloads last as long as the copy does, by their absolute paths. */
  caches?: Overlay[];
  /** What it reads from elsewhere, such as git's objects. `source` shows at `target`; in a moved copy they are equal. */
  borrowed?: { source: string; target: string }[];
}

/** What a job sees of the machine. Plain data: equal views are equal as JSON. */
export interface View {
  copy?: CopyLayout;
  /** Where it works, as it sees that path: under `copy.project` in a mounted copy. Writable only if `rights.write`. */
  folder: string;
  rights: Rights;
  /** Denied files show, and source with its keys. `verify` has to judge the project as the user has it. */
  seesTrueFiles?: boolean;
  /** What the confined program itself needs, whatever the rights. */
  own?: { writable?: string[]; readable?: string[] };
}

/** The real paths of those that exist. */
export const existing = (paths: string[]): string[] => [
  ...new Set(paths.filter((path) => existsSync(path)).map((path) => realpathSync.native(path))),
];

/** Whether a folder is the home or holds it. */
export const isTooWide = (folder: string): boolean =>
  dirname(folder) === folder || isInside(folder, realPath(homedir()));

/** The top of the project that a folder lies in. A repo of dotfiles does not make the whole home a project. */
export function topOf(folder: string): string {
  const top = repoTop(folder);
  return top && !isTooWide(top) ? top : folder;
}

/** The top of the project, as the job sees that path. */
export const seenTop = ({ copy, folder }: View): string =>
  copy ? (copy.mounted ? copy.project : copy.tree) : topOf(folder);

/** `path`, carried over from one folder to another if it lies in the first. */
export const moved = (path: string, from: string, to: string): string =>
  isInside(from, path) ? join(to, relative(from, path)) : path;

/** Tells whether a path is one of these or lies under one, however many they are. */
export function withinAny(paths: string[]): (path: string) => boolean {
  const all = new Set(paths);
  const test = (path: string): boolean => all.has(path) || (dirname(path) !== path && test(dirname(path)));
  return all.size > 0 ? test : () => false;
}
