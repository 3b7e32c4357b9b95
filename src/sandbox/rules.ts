import { existsSync, lstatSync, readFileSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, dirname, join, resolve, sep } from 'node:path';
import { CrewError } from '../system/errors.ts';
import { ifPresent, isInside, listFolder, readText, realPath } from '../system/files.ts';
import { withoutCredentials } from './credentials.ts';
import { alternatesOf, gitFoldersOf, valuesIn } from './git-folders.ts';
import { sortSystem } from './installations.ts';
import { maskKeys } from './key-files.ts';
import { privatePaths, SETTINGS_NAMES } from './private-paths.ts';
import { DENIED_NOTICE, fileHolding, NOTICE } from './stand-ins.ts';
import type { Withheld } from './survey.ts';
import { cleanedProfiles, secretsAmong, systemSecrets } from './tool-secrets.ts';
import { cachePaths, SYSTEM, settingsFiles, toolchainPaths } from './toolchains.ts';
import { existing, moved, type Overlay, seenTop, type View } from './view.ts';

// A view as rules for paths, whichever sandbox enforces them. What no rule shows is not there.

export type Rule = { path: string } & (
  | { access: 'read' | 'write'; source?: string }
  /** An empty folder that takes writes and forgets them. */
  | { access: 'empty' }
  /** Its content shows, and writes to it are thrown away. */
  | { access: 'cache' }
  /** The same, but where that cannot be done, taking writes matters more than the content. */
  | { access: 'scratch' }
  /** The file `source` shows in its place. */
  | { access: 'replaced'; source: string }
  | { access: 'overlay'; lower: string[]; upper: string; work: string }
);

const replaced = (path: string, content: string | Buffer = NOTICE): Rule => ({
  path,
  access: 'replaced',
  source: fileHolding(content),
});

function settingsRule(path: string): Rule {
  const text = readText(path) ?? '';
  const clean = withoutCredentials(text);
  return clean === text ? { path, access: 'read' } : replaced(path, clean);
}

const hidden = (path: string): Rule => (statSync(path).isDirectory() ? { path, access: 'empty' } : replaced(path));

const isUnder = (folder: string, path: string): boolean => path === folder || path.startsWith(folder + sep);

const outermost = (paths: string[]): string[] =>
  [...new Set(paths)].filter((path, _, all) => !all.some((other) => other !== path && isUnder(other, path)));

/** A rule for a deeper path comes later and wins. For the same path, the later rule does. */
export const inOrder = (rules: Rule[]): Rule[] => rules.toSorted((a, b) => a.path.length - b.path.length);

/** Whether rules that are in order show the path's own content. */
export function isShown(rules: Rule[], path: string): boolean {
  const access = rules.findLast((rule) => isUnder(rule.path, path))?.access;
  return access !== undefined && access !== 'empty' && access !== 'replaced';
}

/** Where a path of the job's lies on the disk, leaving overlays aside. */
const onDisk = ({ copy }: View, path: string): string => (copy?.mounted ? moved(path, copy.project, copy.tree) : path);

/** Each mount takes longer than the one before, and bubblewrap takes only so many arguments. */
const MANY_IN_A_FOLDER = 100;
const MOST_COVERED = 2000;

/** Covers what is withheld. A folder that is mostly that, such as one of logs, is emptied, and the rest put back. */
export function coverRules(view: View, withheld: Withheld[]): Rule[] {
  const byFolder = new Map<string, Withheld[]>();
  for (const entry of withheld) {
    const folder = dirname(entry.path);
    byFolder
      .set(folder, byFolder.get(folder) ?? [])
      .get(folder)
      ?.push(entry);
  }
  // A new file in an emptied folder is lost, so for a writer that is the last resort. macOS can put nothing back.
  const mayEmpty =
    process.platform !== 'darwin' && !view.copy && (!view.rights.write || withheld.length > MOST_COVERED);
  const rules = [...byFolder].flatMap(([folder, entries]): Rule[] => {
    if (!mayEmpty || entries.length < MANY_IN_A_FOLDER) return coverEach(view, entries);
    const ignored = new Set(entries.filter(({ why }) => why === 'ignored' || why === 'denied').map(({ path }) => path));
    const rest = listFolder(folder)
      .map((name) => join(folder, name))
      .filter((path) => !ignored.has(path));
    const isWritable = view.rights.write && isUnder(view.folder, folder);
    const holdsSettings = (path: string): boolean => SETTINGS_NAMES.includes(basename(path));
    if (rest.length > ignored.size || folder === seenTop(view) || rest.some(holdsSettings))
      return coverEach(view, entries);
    return [
      { path: folder, access: 'empty' },
      // A mount would follow a link, to where nothing is to show.
      ...rest
        .filter((path) => realPath(path) === path && existsSync(path))
        .map((path): Rule => ({ path, access: isWritable ? 'write' : 'read' })),
      ...coverEach(
        view,
        entries.filter(({ path }) => !ignored.has(path)),
      ),
    ];
  });
  if (rules.length <= MOST_COVERED) return rules;
  throw new CrewError(
    'too_large',
    `${seenTop(view)} has ${rules.length} scattered files to hide from a job, such as ${rules.at(-1)?.path}; the most is ${MOST_COVERED}.`,
    withheld.filter(({ why }) => why === 'denied').length > MOST_COVERED / 2
      ? 'Your own deny rules name most of them. Have those rules name whole folders, or fewer files.'
      : 'List those that a job may see in `copyIgnored`, or move them into one ignored folder.',
  );
}

/** A mount would make a path that is gone, so those are left out. */
function coverEach(view: View, withheld: Withheld[]): Rule[] {
  const { copy } = view;
  const overlaid = copy?.overlays.map(({ path }) => join(copy.project, path)) ?? [];
  return withheld.flatMap(({ path, isFolder, why, standIn, source }): Rule[] => {
    const lent = copy?.borrowed?.find(({ target }) => isUnder(target, path));
    const inTree = overlaid.some((folder) => isUnder(folder, path)) ? path : onDisk(view, path);
    const stats = ifPresent(() => lstatSync(lent ? moved(path, lent.target, lent.source) : inTree));
    if (!stats || stats.isSymbolicLink() || stats.isDirectory() !== isFolder) return [];
    if (isFolder) return [{ path, access: 'empty' }];
    if (source) return [{ path, access: 'replaced', source }];
    if (why === 'denied') return [replaced(path, DENIED_NOTICE)];
    if (why === 'key') {
      // A copy may hold another version than the project does.
      const text = readFileSync(inTree, 'latin1');
      return maskKeys(text) === text ? [] : [replaced(path, Buffer.from(maskKeys(text), 'latin1'))];
    }
    // The registry that it names is needed to install anything.
    const settings = basename(path) === '.npmrc' ? withoutCredentials(readText(onDisk(view, path)) ?? '') : undefined;
    return [replaced(path, standIn ?? settings)];
  });
}

/** Puts a private copy at the project's path. */
export function copyRules({ copy }: View): Rule[] {
  if (!copy?.mounted) return [];
  return [
    { path: copy.project, access: 'write', source: copy.tree },
    ...copy.overlays.map(
      ({ path, ...layers }): Rule => ({ path: join(copy.project, path), access: 'overlay', ...layers }),
    ),
    ...(copy.borrowed ?? []).map(({ source, target }): Rule => ({ path: target, access: 'read', source })),
  ];
}

/** A CLI runs outside the sandbox, so it must not see what a job downloads. It holds such a cache here for its commands. */
const heldAt = ({ work }: Overlay): string => `${work}.held`;

export const heldCacheRules = ({ copy }: View): Rule[] =>
  (copy?.caches ?? []).map((cache) => ({ ...cache, path: heldAt(cache), access: 'overlay' }));

function cacheRules({ copy }: View, machine: Rule[], isMounted: boolean): Rule[] {
  return (copy?.caches ?? []).flatMap((cache): Rule[] => {
    const above = inOrder(machine).filter((rule) => isUnder(rule.path, dirname(cache.path)));
    // In a folder that can only be read, no place can be made for a cache that is not there yet.
    if (above.at(-1)?.access === 'read' && !existsSync(cache.path)) return [];
    const path = isShown(above, cache.path) ? realPath(cache.path) : cache.path;
    return [isMounted ? { path, access: 'write', source: heldAt(cache) } : { ...cache, path, access: 'overlay' }];
  });
}

/** Through these, git would run a job's code outside the sandbox, or read from where the job points it. */
const GIT_SETTINGS = ['config', 'config.worktree', 'commondir', 'hooks', 'info/attributes', 'objects/info'];

/** The `.git` of the top and of each submodule. */
function reposIn(view: View, top = seenTop(view)): string[] {
  const submodules = valuesIn(onDisk(view, join(top, '.gitmodules')), 'path').map((path) => resolve(top, path));
  const isPlainlyInside = (path: string): boolean =>
    path !== top && isUnder(top, path) && realPath(onDisk(view, path)) === onDisk(view, path);
  return [join(top, '.git'), ...submodules.filter(isPlainlyInside).flatMap((path) => reposIn(view, path))];
}

/** In a copy these are the job's own, to commit in. */
const ownRepos = (view: View): string[] =>
  view.copy && !view.copy.isShared
    ? reposIn(view).filter((repo) => ifPresent(() => lstatSync(onDisk(view, repo)))?.isDirectory())
    : [];

/** Git's and the agents' settings, with a hooks folder that the repo has moved. */
function settingsIn(view: View, own: string[]): string[] {
  const { folder } = view;
  const top = seenTop(view);
  const paths = [
    ...[...SETTINGS_NAMES.map((name) => join(folder, name)), ...reposIn(view)].filter((path) => !own.includes(path)),
    ...own.flatMap((repo) => GIT_SETTINGS.map((name) => join(repo, name))),
    ...valuesIn(onDisk(view, join(top, '.git', 'config')), 'hooksPath').map((path) => resolve(top, path)),
  ];
  // A link that came with the repo must not bring a hidden path back into view.
  return existing(paths.map((path) => onDisk(view, path)))
    .filter((path) => isInside(onDisk(view, top), path))
    .map((path) => moved(path, onDisk(view, top), top))
    .filter((path) => path !== folder && path !== top);
}

/** `isMounted`: the command starts where `copyRules` already hold. */
function projectRules(view: View, isMounted: boolean): Rule[] {
  const { copy, folder, rights } = view;
  const top = seenTop(view);
  const rule = (access: 'read' | 'write', path: string): Rule => ({
    path,
    access,
    source: isMounted ? path : onDisk(view, path),
  });
  const access = rights.write ? 'write' : 'read';
  const own = ownRepos(view);
  const settings = rights.write ? settingsIn(view, own).map((path) => rule('read', path)) : [];
  if (!copy) {
    const repo = gitFoldersOf(top);
    const ofGit = repo ? existing([repo.own, repo.common, ...alternatesOf(repo.common)]) : [];
    const readable = outermost([top, ...ofGit]).filter((path) => path !== folder);
    // Even `git status` makes LFS write to its store.
    const lfs = existing(repo ? [join(repo.common, 'lfs')] : []).map((path): Rule => ({ path, access: 'scratch' }));
    return [...readable.map((path) => rule('read', path)), rule(access, folder), ...settings, ...lfs];
  }
  const borrowed = (copy.borrowed ?? []).map(({ target }) => rule('read', target));
  if (copy.isShared) {
    const mounts = isMounted ? borrowed : copyRules(view);
    const overlaid = isMounted && rights.write ? copy.overlays.map(({ path }) => join(top, path)) : [];
    const writable = overlaid.map((path) => rule('write', path));
    return [...mounts, rule('read', top), rule(access, folder), ...writable, ...settings];
  }
  return [
    // A build in one package of a workspace writes to its siblings. What may land is decided afterwards.
    ...(copy.mounted && !isMounted ? copyRules(view) : [rule('write', top), ...borrowed]),
    // As a mount point a repo cannot be swapped for a repo with other settings.
    ...own.map((repo) => rule('write', repo)),
    ...settings,
  ];
}

/** The system, and of the home only what builds need. */
function machineRules(venvs: string[], isInProject: (path: string) => boolean): Rule[] {
  const present = (paths: string[]): string[] =>
    paths.filter((path) => existsSync(path) && !isInProject(path) && !isInProject(realPath(path)));
  const secrets = existing(privatePaths());
  const { closed, installed } = sortSystem();
  const tools = outermost(present([...installed, ...toolchainPaths(venvs, closed)])).filter(
    (path) => !secrets.includes(realPath(path)),
  );
  const shown = [...present(SYSTEM), ...tools];
  const caches = outermost(present(cachePaths()));
  // Inside a folder that shows, a link is still a link, and a mount has to go where it leads.
  const mountPoint = (path: string): string =>
    [...shown, ...caches].some((folder) => folder !== path && isUnder(folder, path)) ? realPath(path) : path;
  const ofCheckouts = tools.map((tool) => join(tool, '.git', 'config'));
  const settings = present([...new Set([...settingsFiles(), ...ofCheckouts])]).filter((path) =>
    statSync(path).isFile(),
  );
  return [
    ...[...new Set(['/tmp', '/var/tmp', realPath(homedir()), homedir()])]
      .filter((path) => path !== '/')
      .map((path): Rule => ({ path, access: 'empty' })),
    ...[...shown, ...existing(['/etc/resolv.conf']).filter((path) => !isUnder('/etc', path))].map(
      (path): Rule => ({ path, access: 'read' }),
    ),
    ...existing(present(closed))
      .filter((path) => !tools.includes(path))
      .map((path): Rule => ({ path, access: 'empty' })),
    ...cleanedProfiles()
      .filter(({ path }) => isUnder('/etc', path))
      .map(({ path, text }) => replaced(path, text)),
    ...caches.map((path): Rule => ({ path: mountPoint(path), access: 'cache' })),
    ...[...systemSecrets(), ...tools.flatMap((tool) => secretsAmong(tool, isInProject, installed.includes(tool)))]
      .map(mountPoint)
      .map(hidden),
    ...settings.map((path) => settingsRule(mountPoint(path))),
  ];
}

/** Every rule of a command's sandbox. `withheld` is by the paths that the job sees. */
export function commandRules(view: View, withheld: Withheld[], venvs: string[], isMounted: boolean): Rule[] {
  const { copy, rights, own } = view;
  const top = seenTop(view);
  const isInProject = (path: string): boolean =>
    isUnder(top, path) || (copy !== undefined && isUnder(copy.project, path));
  const outside = (paths: string[]): string[] => existing(paths).filter((path) => !isInProject(path));
  // A write to the project's own files would get round the copy.
  const isApart = (path: string): boolean => !isInProject(path) || statSync(path).isSocket();
  const readable = outside([...rights.directories, ...rights.files, ...(rights.allow.read ?? [])]);
  // Only what exists can be mounted, but macOS can allow a file that is yet to be made.
  const ownWritable =
    process.platform === 'darwin' ? (own?.writable ?? []).map(realPath) : existing(own?.writable ?? []);
  const writable = [...(rights.write ? existing(rights.allow.write).filter(isApart) : []), ...ownWritable];
  const machine = machineRules(venvs, isInProject);
  const showing = [
    ...machine,
    ...cacheRules(view, machine, isMounted),
    ...readable.map((path): Rule => ({ path, access: 'read' })),
    ...projectRules(view, isMounted),
  ];
  const ordered = inOrder(showing);
  const cleaned = existing(settingsFiles());
  const original = copy && !copy.mounted ? [copy.project] : [];
  return inOrder([
    ...showing,
    // A command that still reaches for the original of a moved copy must fail, not pass on the user's files.
    ...existing([...privatePaths(), ...original])
      .filter((path) => isShown(ordered, path) && !cleaned.includes(path))
      .map(hidden),
    ...writable.map((path): Rule => ({ path, access: 'write' })),
    // These keep their names, so that a link in a hidden folder still leads to its file.
    ...(own?.readable ?? []).filter((path) => existsSync(path)).map((path): Rule => ({ path, access: 'read' })),
    ...coverRules(
      view,
      withheld.filter(({ path }) => !writable.includes(path)),
    ),
  ]);
}
