import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join, sep } from 'node:path';
import { orNothing } from '../system/files.ts';
import { type GitCall, gitFailed, NO_USER_CONFIG, recordsOf, tryGit } from '../system/git.ts';
import { ownFolder } from '../system/owner.ts';
import { findProgram } from '../system/programs.ts';
import { gitFoldersOf } from './git-folders.ts';
import { topOf } from './view.ts';

// Which of a folder's files git ignores, has never seen, or has committed.

const MOST_COMPARED_BYTES = 1_000_000;

function emptyRepo(): string {
  const empty = ownFolder('empty.git');
  for (const name of ['objects', 'refs']) mkdirSync(join(empty, name), { recursive: true });
  // Writing it again would empty it under another git that is reading it.
  if (!existsSync(join(empty, 'HEAD'))) writeFileSync(join(empty, 'HEAD'), 'ref: refs/heads/main\n');
  return empty;
}

/** A folder that is no repo may still have a .gitignore, which git reads if it is lent an empty repo. */
function gitCallIn(top: string): GitCall {
  const repo = topOf(top);
  if (gitFoldersOf(repo)) return { cwd: top, config: { 'safe.directory': repo } };
  return { cwd: top, env: { GIT_DIR: emptyRepo(), GIT_WORK_TREE: top } };
}

export async function ignoredIn(top: string): Promise<string[]> {
  if (!findProgram('git')) return [];
  const args = ['ls-files', '-z', '--others', '--exclude-standard', '--ignored', '--directory'];
  const listed = await tryGit(args, gitCallIn(top));
  // A task may name a folder that its repo ignores. Git lists that as "./", or further down fails in these words.
  if (listed.code !== 0 && !listed.stderr.includes('not superset of prefix')) throw gitFailed('ls-files', listed);
  return recordsOf(listed.stdout).flatMap((path) => (path === './' ? [] : join(top, path.replace(/\/$/, ''))));
}

/** A file counts as unchanged by its size and time, so that git need not read a project that was copied. */
const BY_SIZE_AND_TIME = { 'core.checkStat': 'minimal', 'core.trustctime': 'false', 'core.fileMode': 'false' };

/**
 * The tracked files that are as the index has them, without those that git was told not to look at. Git compares them
 * in an empty repo, where it has no filters to run. A split index cannot be read there, and then nothing is compared.
 */
export async function unchangedIn(top: string): Promise<{ paths: string[]; wereCompared: boolean }> {
  const repo = topOf(top);
  const own = findProgram('git') && gitFoldersOf(repo)?.own;
  if (!own) return { paths: [], wereCompared: true };
  const env = { ...NO_USER_CONFIG, GIT_DIR: emptyRepo(), GIT_WORK_TREE: repo, GIT_INDEX_FILE: join(own, 'index') };
  const compared = await tryGit(['ls-files', '-zv', '-c', '-m'], { cwd: top, env, config: BY_SIZE_AND_TIME });
  const wereCompared = compared.code === 0;
  const records = recordsOf((wereCompared ? compared : await tryGit(['ls-files', '-zv'], gitCallIn(top))).stdout);
  // An edited file is listed again on the next line.
  const paths = records
    .filter((record, index) => record[0] === 'H' && records[index + 1]?.[0] !== 'C')
    .map((record) => top + sep + record.slice(2).replaceAll('/', sep));
  return { paths, wereCompared };
}

/** The files of an index that can be marked as skipped, which one with a merge conflict cannot. */
export const trackedIn = async (call: GitCall): Promise<string[]> =>
  recordsOf((await tryGit(['ls-files', '-zt'], call)).stdout).flatMap((record) =>
    record.startsWith('H ') ? record.slice(2) : [],
  );

/** The id of each file in a repo's last commit, by its absolute path. */
export async function committedIn(top: string): Promise<[string, { top: string; id: string }][]> {
  const { stdout } = await tryGit(['ls-tree', '-rz', 'HEAD'], { cwd: top });
  return recordsOf(stdout).flatMap((record) => {
    const [, id = '', path = ''] = /^100\d+ blob (\w+)\t(.*)/s.exec(record) ?? [];
    return id ? [[join(top, path), { top, id }]] : [];
  });
}

/** Worked out here, since git would run the repo's filters. A checkout may have changed the line ends. */
export function blobIdsOf(path: string): string[] {
  const saved = orNothing(() => statSync(path).size <= MOST_COMPARED_BYTES && readFileSync(path, 'latin1'));
  if (typeof saved !== 'string') return [];
  return [saved, saved.replaceAll('\r\n', '\n')].flatMap((content) =>
    ['sha1', 'sha256'].map((hash) =>
      createHash(hash).update(`blob ${content.length}\0${content}`, 'latin1').digest('hex'),
    ),
  );
}
