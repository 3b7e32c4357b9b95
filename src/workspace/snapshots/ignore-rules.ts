import { existsSync, lstatSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { ifPresent, readText, stampOf, writeAtomic } from '../../system/files.ts';
import { asRecords, gitFailed, lineOf, recordsOf, tryGit } from '../../system/git.ts';
import { parentsOf } from '../owns.ts';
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

/** The files, besides any .gitignore, that say what is ignored, and how they stood when they were read. */
export interface RuleSources {
  paths: string[];
  stamp: string;
}

const isRepo = (root: string): boolean => existsSync(join(root, '.git'));

/** Gives the store the user's own excludes, global and local, and ours. */
export async function loadRules(store: SnapshotStore): Promise<RuleSources> {
  const cwd = store.root;
  const [global, local] = await Promise.all([
    tryGit(['config', '--path', 'core.excludesFile'], { cwd }),
    isRepo(cwd) ? tryGit(['rev-parse', '--git-path', 'info/exclude', '--git-path', 'index'], { cwd }) : undefined,
  ]);
  const [localFile, index = '.git'] = local?.code === 0 ? lineOf(local.stdout).split('\n') : [];
  const globalFile = lineOf(global.stdout) || join(homedir(), '.config', 'git', 'ignore');
  const files = [globalFile, localFile].flatMap((file) => (file ? resolve(cwd, file) : []));
  const paths = [...files, resolve(cwd, index), join(homedir(), '.gitconfig')];
  const stamp = stampOf(paths);
  writeAtomic(store.path('info', 'exclude'), [...files.map(readText), ...ALWAYS_IGNORED, ''].join('\n'));
  return { paths, stamp };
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
