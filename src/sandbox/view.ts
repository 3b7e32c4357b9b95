import { existsSync, realpathSync } from 'node:fs';
import { homedir, tmpdir } from 'node:os';
import { basename, dirname, join, relative, resolve } from 'node:path';
import { isInside, readText, realPath, repoTop } from '../system/files.ts';
import { copiesFolder, snapshotsFolder } from '../system/locations.ts';
import { privatePaths, SETTINGS_NAMES } from './private-paths.ts';
import type { Rights } from './rights.ts';

// What a sandboxed command sees of the disk, whichever sandbox enforces it. All is read-only unless a rule says more.

/** Where a writer's private copy is, and how it stands in for the project. */
export interface CopyLayout {
  /** The top of the user's project. */
  project: string;
  /** Where the copy's files really are. */
  tree: string;
  /** True: `tree` is mounted at `project`. False: a moved copy, which works at `tree` while `project` is hidden. */
  mounted: boolean;
  /**
   * The ignored folders that show in a mounted copy. `path` is relative to the top. `lower` are the folders that show
   * there, the bottom one first, and `upper` takes the writes.
   */
  overlays: { path: string; lower: string[]; upper: string; work: string }[];
  /** What it reads from elsewhere, such as git's objects. `source` shows at `target`; in a moved copy they are equal. */
  borrowed?: { source: string; target: string }[];
}

/** What a job sees of the machine. Plain data: equal views are equal as JSON. */
export interface View {
  copy?: CopyLayout;
  /** Where it works, as it sees that path: under `copy.project` in a mounted copy. Writable only if `rights.write`. */
  folder: string;
  rights: Rights;
  /** What the confined program itself needs, whatever the rights. */
  own?: { writable?: string[]; readable?: string[] };
  /** Files whose content it must not see. Real paths. */
  masked?: string[];
}

export interface PathRule {
  path: string;
  /** `scratch`: its content shows, and writes to it are thrown away. `masked`: a notice stands in for the file. */
  access: 'read' | 'write' | 'hidden' | 'scratch' | 'masked';
}

/** A read-only mount does not stop a connection to a socket, so the folders where sockets live are hidden. */
const socketFolders = (): string[] => [
  ...['/run', '/var/run', '/tmp', tmpdir(), process.env.XDG_RUNTIME_DIR ?? '/run'],
  ...['/var/lib/lxd', '/var/lib/incus', '/var/snap/lxd', '/var/lib/mysql'],
  ...['.colima', '.lima', '.orbstack', '.rd', '.1password'].map((name) => join(homedir(), name)),
];

/** Where names are resolved and, on NixOS, programs are found: both may lie in a hidden folder. */
const SYSTEM_PATHS = ['/etc/resolv.conf', '/run/current-system'];

/** A private copy borrows git's objects from its snapshots, which are hidden if home lies under /tmp. */
function borrowedObjects(top: string): string[] {
  if (!isInside(realPath(copiesFolder()), top)) return [];
  const listed = readText(join(top, '.git', 'objects', 'info', 'alternates'))?.split('\n') ?? [];
  return existing(listed).filter((path) => basename(path) === 'objects' && isInside(realPath(snapshotsFolder()), path));
}

function valuesIn(gitConfigFile: string, key: string): string[] {
  const lines = (readText(gitConfigFile) ?? '').matchAll(new RegExp(`^[ \\t]*${key} *= *"?([^"\\r\\n]+)`, 'gim'));
  return [...lines].map(([, value = '']) => value);
}

/** Git's and the agents' settings, with a hooks folder that the repo has moved and its submodules' links. */
function settingsIn(folder: string, top: string): string[] {
  const paths = [
    ...SETTINGS_NAMES.map((name) => join(folder, name)),
    ...valuesIn(join(top, '.git', 'config'), 'hooksPath').map((path) => resolve(top, path)),
    ...valuesIn(join(top, '.gitmodules'), 'path').map((path) => resolve(top, path, '.git')),
  ];
  // A link that came with the repo must not bring a hidden path back into view.
  return existing(paths).filter((path) => path !== folder && isInside(folder, path));
}

/** The real paths of those that exist. */
export const existing = (paths: string[]): string[] => [
  ...new Set(paths.filter((path) => existsSync(path)).map((path) => realpathSync.native(path))),
];

/** In the order in which to apply them: a rule for a deeper path comes later and wins. */
export function pathRules({ folder, rights, own, masked = [] }: View, caches: string[]): PathRule[] {
  const rules = (access: PathRule['access'], paths: string[]): PathRule[] =>
    existing(paths).map((path) => ({ path, access }));
  const top = repoTop(folder) ?? folder;
  const sockets = existing(socketFolders());
  const outside = [top, ...rights.directories, ...rights.files].filter(
    (path) => !isInside(folder, path) && !sockets.includes(path),
  );
  return [
    ...rules('scratch', caches),
    ...rules('read', [...SYSTEM_PATHS, ...outside, ...borrowedObjects(top)]),
    ...rules('hidden', [...sockets, ...privatePaths()]),
    { path: folder, access: rights.write ? ('write' as const) : ('read' as const) },
    ...rules('write', [...(rights.write ? rights.allow.write : []), ...(own?.writable ?? [])]),
    ...rules('read', rights.write ? settingsIn(folder, top) : []),
    // These keep their names, so that a link in a hidden folder still leads to its file.
    ...(own?.readable ?? []).map((path) => ({ path, access: 'read' as const })),
    ...rules('masked', masked),
  ].sort((a, b) => a.path.length - b.path.length);
}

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
