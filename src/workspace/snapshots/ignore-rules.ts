import { existsSync, lstatSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { ifPresent, readText, resolveTyped, stampOf, writeAtomic } from '../../system/files.ts';
import { asRecords, gitFailed, recordsOf, tryGit } from '../../system/git.ts';
import { parentsOf } from '../owns.ts';
import { findRepos, type Repo, readConfig, settingOf } from './repos.ts';
import type { SnapshotStore } from './store.ts';

/** Installed or generated, so never a change, even in a project that does not ignore them. */
const ALWAYS_IGNORED = [
  'node_modules',
  '.venv',
  '/venv/',
  '.aidocs/',
  '__pycache__/',
  '.pytest_cache/',
  '.mypy_cache/',
  '.ruff_cache/',
  '.hypothesis/',
  '.tox/',
  '.turbo/',
  '.parcel-cache/',
  '.eslintcache',
  '.DS_Store',
  '.crewmesh-landing',
];

const GENERATED_NAMES = new Set(ALWAYS_IGNORED.map((rule) => rule.replaceAll('/', '')));

export const isGenerated = (path: string): boolean => path.split('/').some((name) => GENERATED_NAMES.has(name));

/** What git's own files say of the project, with those files and how they stood when they were read. */
export interface Rules {
  paths: string[];
  stamp: string;
  repos: Repo[];
}

const isRepo = (root: string): boolean => existsSync(join(root, '.git'));

/** Gives the store the user's own excludes, global and local, and ours. */
export async function loadRules(store: SnapshotStore): Promise<Rules> {
  const { root } = store;
  const config = await readConfig(root);
  const repos = await findRepos(root, config);
  const global = resolveTyped(root, settingOf(config, 'core.excludesfile') || '~/.config/git/ignore');
  const excludes = [global, ...repos.slice(0, 1).map(({ commonDir }) => join(commonDir, 'info', 'exclude'))];
  const paths = [
    ...excludes,
    ...[join(homedir(), '.gitconfig'), join(root, '.gitmodules'), join(root, '.git', 'config')],
    ...repos.flatMap(({ gitDir, commonDir }) => [join(gitDir, 'index'), join(commonDir, 'config')]),
  ];
  const stamp = stampOf(paths);
  writeAtomic(store.path('info', 'exclude'), [...excludes.map(readText), ...ALWAYS_IGNORED, ''].join('\n'));
  return { paths, stamp, repos };
}

/** What the user's repo tracks counts even where a rule matches it. */
export async function trackedByUser(root: string): Promise<string[]> {
  if (!isRepo(root)) return [];
  return recordsOf((await tryGit(['ls-files', '-z', '--recurse-submodules'], { cwd: root })).stdout);
}

/** Those of `paths` that the project's own rules ignore, whether or not they exist there. */
export async function ignoredByProject(store: SnapshotStore, paths: string[]): Promise<string[]> {
  const isLink = (path: string): boolean | undefined =>
    ifPresent(() => lstatSync(join(store.root, path)).isSymbolicLink());
  // Git refuses to judge a path beyond a symlink, and reads a leading colon as an option.
  const asked = paths.filter((path) => !parentsOf(path).some(isLink)).map((path) => `./${path}`);
  if (asked.length === 0) return [];
  const call = store.call({ folder: store.root, input: asRecords(asked) });
  const output = await tryGit(['check-ignore', '--no-index', '-z', '--stdin'], call);
  if (output.code !== 0 && output.code !== 1) throw gitFailed('check-ignore', output);
  return recordsOf(output.stdout).map((path) => path.slice(2));
}
