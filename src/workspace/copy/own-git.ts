import { copyFileSync, existsSync, mkdirSync, readdirSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { dirname, join, posix, relative } from 'node:path';
import { trackedIn } from '../../sandbox/git-listings.ts';
import { stagedIn, withoutStash } from '../../sandbox/git-secrets.ts';
import { isSecretFile } from '../../sandbox/key-files.ts';
import { looksSecret } from '../../sandbox/private-paths.ts';
import { type CopyLayout, withinAny } from '../../sandbox/view.ts';
import { ifPresent, isInside, listFolder, readText, removeTree, stampOf, withSlashes } from '../../system/files.ts';
import { asRecords, NO_USER_CONFIG, tryGit } from '../../system/git.ts';
import { isAsIndexed, userIndexOf } from '../snapshots/import.ts';
import { byPath, parseIndex } from '../snapshots/index-file.ts';
import { objectFolders, type Repo, repoOf, submodulesOf } from '../snapshots/repos.ts';
import type { Snapshot } from '../snapshots/snapshot.ts';
import { addHooks, noteUntracked } from './git-traces.ts';
import { makeFolder } from './tree-files.ts';

// A copy has a repo of its own, with the user's refs and index as they stood. It borrows their objects.

const OWN_FILES = ['HEAD', 'MERGE_HEAD', 'MERGE_MSG', 'info/sparse-checkout'];
const COMMON_FILES = ['packed-refs', 'shallow', 'info/exclude', 'info/attributes'];

/** The sandbox makes these read-only, which lasts only as long as they are not replaced. */
const PROTECTED = ['config', 'config.worktree', 'commondir', 'hooks', 'info', 'objects'];

/** The user's files keep their times in a copy, so their index fits it if git looks at nothing else. */
const SETTINGS: Repo['config'] = [
  ['core.checkstat', 'minimal'],
  ['core.trustctime', 'false'],
  ['gc.auto', '0'],
  ['maintenance.auto', 'false'],
  ['commit.gpgsign', 'false'],
  ['tag.gpgsign', 'false'],
];

const NAMELESS: Repo['config'] = [
  ['user.name', 'crewmesh'],
  ['user.email', 'crewmesh@localhost'],
];

const quoted = (text: string): string => `"${text.replace(/["\\]/g, '\\$&').replaceAll('\n', '\\n')}"`;

function configText({ config }: Repo): string {
  const lines = [...NAMELESS, ...config, ...SETTINGS].map(([key, value]) => {
    const [, section, subsection, name] = /^([^.]+)\.(?:(.+)\.)?([^.]+)$/s.exec(key) ?? [];
    return `[${section}${subsection ? ` ${quoted(subsection)}` : ''}]\n\t${name} = ${quoted(value)}\n`;
  });
  return lines.join('');
}

/** The folders that hold a repo's refs, relative to its common folder. */
function refFolders({ commonDir }: Repo): string[] {
  const folders = ['refs', 'reftable'].filter((name) => existsSync(join(commonDir, name)));
  for (const folder of folders) {
    const entries = ifPresent(() => readdirSync(join(commonDir, folder), { withFileTypes: true })) ?? [];
    folders.push(...entries.filter((entry) => entry.isDirectory()).map(({ name }) => join(folder, name)));
  }
  return folders;
}

/** Changes whenever the copy's repos would. */
export const stampOfRepos = (repos: Repo[]): string =>
  JSON.stringify(repos) +
  stampOf(
    repos.flatMap((repo) => [
      ...[...OWN_FILES, 'index'].map((name) => join(repo.gitDir, name)),
      ...[...COMMON_FILES, ...refFolders(repo)].map((name) => join(repo.commonDir, name)),
    ]),
  );

function put(path: string, content: string): void {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content);
}

function copyRepo(repo: Repo, gitDir: string): void {
  const copy = (from: string, name: string): void => {
    if (existsSync(join(from, name))) ifPresent(() => copyFileSync(join(from, name), join(gitDir, name)));
  };
  for (const name of listFolder(gitDir)) if (!PROTECTED.includes(name)) removeTree(join(gitDir, name));
  for (const name of ['hooks', 'info', 'refs']) mkdirSync(join(gitDir, name), { recursive: true });
  const fixed = {
    config: configText(repo),
    commondir: '.\n',
    'config.worktree': '',
    'info/attributes': '',
    'info/exclude': '',
  };
  for (const [name, content] of Object.entries(fixed)) writeFileSync(join(gitDir, name), content);
  addHooks(gitDir);
  for (const folder of refFolders(repo)) {
    mkdirSync(join(gitDir, folder), { recursive: true });
    for (const entry of ifPresent(() => readdirSync(join(repo.commonDir, folder), { withFileTypes: true })) ?? []) {
      // `git stash pop` must not bring back something of the user's.
      if (entry.isFile() && !/^refs.stash$|\.lock$/.test(join(folder, entry.name)))
        copy(repo.commonDir, join(folder, entry.name));
    }
  }
  for (const name of COMMON_FILES) copy(repo.commonDir, name);
  const packed = readText(join(gitDir, 'packed-refs')) ?? '';
  if (withoutStash(packed) !== packed) writeFileSync(join(gitDir, 'packed-refs'), withoutStash(packed));
  const shared = listFolder(repo.gitDir).filter((name) => name.startsWith('sharedindex.'));
  const indexed = ifPresent(() => Math.floor(statSync(join(repo.gitDir, 'index')).mtimeMs / 1000));
  for (const name of [...OWN_FILES, ...shared, 'index']) copy(repo.gitDir, name);
  // Git reads a file again unless it is older than the index.
  if (indexed) utimesSync(join(gitDir, 'index'), indexed, indexed);
}

type Mounting = Pick<CopyLayout, 'project' | 'tree' | 'mounted'>;

/** Lets a repo in the copy read the user's objects, LFS's too. Gives what the sandbox has to show for that. */
function borrowObjects(
  repo: Repo,
  gitDir: string,
  copy: Mounting,
  mountPoint: string,
): Required<CopyLayout>['borrowed'] {
  const lenders = objectFolders(join(repo.commonDir, 'objects')).map((objects, at) => {
    // A mounted copy covers the project. So inside, the real path leads to an empty folder, and outside the other does.
    const isCovered = copy.mounted && isInside(copy.project, objects);
    if (isCovered) makeFolder(join(copy.tree, relative(copy.project, objects)));
    return { real: dirname(objects), seen: isCovered ? join(mountPoint, String(at)) : dirname(objects) };
  });
  const listed = new Set(lenders.flatMap(({ real, seen }) => [seen, real]));
  put(join(gitDir, 'objects', 'info', 'alternates'), [...listed].map((path) => `${join(path, 'objects')}\n`).join(''));
  const borrowed = lenders
    .flatMap(({ real, seen }) =>
      ['objects', 'lfs/objects'].map((name) => ({ source: join(real, name), target: join(seen, name) })),
    )
    .filter(({ source }) => existsSync(source));
  for (const { target } of borrowed) mkdirSync(target, { recursive: true });
  return borrowed;
}

export function setUpRepos(repos: Repo[], copy: Mounting): Required<CopyLayout>['borrowed'] {
  const present = repos.filter(({ path }) => makeFolder(join(copy.tree, path, '.git')));
  for (const repo of present) {
    copyRepo(repo, join(copy.tree, repo.path, '.git'));
    // Git misses a submodule that is not checked out unless it has an empty folder.
    for (const path of submodulesOf(copy.tree, repo.path)) makeFolder(join(copy.tree, path));
  }
  return present.flatMap((repo, at) =>
    borrowObjects(repo, join(copy.tree, repo.path, '.git'), copy, join(`${copy.tree}.objects`, String(at))),
  );
}

/** Runs none of the user's filters: this is outside any sandbox. Only the agent's convenience depends on the result. */
async function gitInCopy(tree: string, repo: Repo, args: string[], paths: string[] = []): Promise<void> {
  const config = Object.fromEntries(repo.config.filter(([key]) => key.startsWith('filter.')).map(([key]) => [key, '']));
  const cwd = join(tree, repo.path);
  await tryGit(args, { cwd, config, env: { ...NO_USER_CONFIG, GIT_DIR: join(cwd, '.git') }, input: asRecords(paths) });
}

export async function detachAt(tree: string, repo: Repo, commit: string): Promise<void> {
  writeFileSync(join(tree, '.git', 'HEAD'), `${commit}\n`);
  await gitInCopy(tree, repo, ['read-tree', '--reset', commit]);
}

const literalRule = (path: string): string => `/${path.replace(/[\\*?[ ]/g, '\\$&')}`;

/** `git stash` would stop halfway at a staged file that is hidden. Gives each path, and whether it is now untracked. */
async function unstageSecrets(
  tree: string,
  repo: Repo,
  isHidden: (path: string) => boolean,
): Promise<Map<string, boolean>> {
  const top = join(tree, repo.path);
  const secrets = (await stagedIn(top)).filter(({ path }) => isHidden(relative(top, path)) || isSecretFile(path));
  const unstaged = new Map(secrets.map(({ path, isNew }) => [withSlashes(relative(top, path)), isNew]));
  const reset = ['--literal-pathspecs', 'reset', '-q', '--pathspec-from-file=-', '--pathspec-file-nul'];
  if (unstaged.size > 0) await gitInCopy(tree, repo, reset, [...unstaged.keys()]);
  return unstaged;
}

/** For a copy whose git is otherwise as the user's. It would show the hidden files as changed or deleted. */
export async function skipHidden(tree: string, repos: Repo[], hidden: string[]): Promise<void> {
  const isInHidden = withinAny(hidden.map((path) => join(tree, path)));
  for (const repo of hidden.length > 0 ? repos : []) {
    const isHidden = (path: string): boolean => isInHidden(join(tree, repo.path, path));
    if (!userIndexOf(repo).some(({ path }) => isHidden(path))) continue;
    await unstageSecrets(tree, repo, isHidden);
    const tracked = await trackedIn({ cwd: join(tree, repo.path) });
    await gitInCopy(tree, repo, ['update-index', '--skip-worktree', '-z', '--stdin'], tracked.filter(isHidden));
  }
}

/**
 * Stages what the user has not. Then `git diff` shows the agent its own changes, `git restore` puts a file back as it
 * found it, and `git clean` spares the user's new files. Secrets stay out of the repo, whose objects the job can read.
 */
export async function stageUncommitted(
  tree: string,
  { repos, files, large }: Snapshot,
  hidden: string[],
): Promise<void> {
  const isInHidden = withinAny(hidden.map((path) => join(tree, path)));
  const everything = repos.length > 0 ? parseIndex(files) : [];
  for (const repo of repos) {
    const indexed = byPath(userIndexOf(repo));
    const isHidden = (path: string): boolean => hidden.length > 0 && isInHidden(join(tree, repo.path, path));
    const tracked = [...indexed.values()]
      .filter(({ path, isPlain }) => isPlain && isHidden(path))
      .map(({ path }) => path);
    const mayBeStaged = tracked.length > 0 || [...indexed.keys()].some(looksSecret);
    const unstaged = mayBeStaged ? await unstageSecrets(tree, repo, isHidden) : undefined;
    const differing: string[] = [];
    const untracked = new Set<string>();
    for (const file of everything) {
      if (repos.length > 1 && repoOf(repos, file.path) !== repo) continue;
      const path = repo.path ? posix.relative(repo.path, file.path) : file.path;
      const known = indexed.get(path);
      if (!known || unstaged?.get(path)) untracked.add(path);
      if (!known || unstaged?.has(path) || (known.isPlain && !(isAsIndexed(file, known) && file.mode === known.mode)))
        differing.push(path);
      indexed.delete(path);
    }
    const deleted = [...indexed.values()].filter(({ isPlain }) => isPlain).map(({ path }) => path);
    const secrets = differing.filter((path) => isHidden(path) || isSecretFile(join(tree, repo.path, path)));
    const staged = [...deleted, ...differing.filter((path) => !secrets.includes(path))];
    const edited = [...secrets, ...tracked].filter((path) => !untracked.has(path) && !indexed.has(path));
    if (staged.length > 0)
      await gitInCopy(tree, repo, ['update-index', '--add', '--remove', '--replace', '-z', '--stdin'], staged);
    if (edited.length > 0) await gitInCopy(tree, repo, ['update-index', '--skip-worktree', '-z', '--stdin'], edited);
    const gitDir = join(tree, repo.path, '.git');
    const neverStaged = large
      .filter((path) => repoOf(repos, path) === repo)
      .map((path) => posix.relative(repo.path, path));
    if (neverStaged.length > 0) noteUntracked(gitDir, neverStaged);
    const exclude = join(gitDir, 'info', 'exclude');
    if (secrets.length > 0) put(exclude, [readText(exclude), ...secrets.map(literalRule), ''].join('\n'));
  }
}
