import { createHash } from 'node:crypto';
import { readFileSync, statSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { dirname, join, relative } from 'node:path';
import { isInside, realPath, repoTop } from '../system/files.ts';
import { asRecords, git, recordsOf, tryGit } from '../system/git.ts';
import { copiesFolder } from '../system/locations.ts';
import { looksSecret } from './private-paths.ts';
import { existing } from './view.ts';

// Which secrets files to keep from a command whose output a model reads.

const SKIPPED_FOLDERS = ['.git', 'node_modules', '__pycache__'];
/** What marks a Python environment and a build cache, whatever their names. */
const SKIP_MARKS = ['pyvenv.cfg', 'CACHEDIR.TAG'];
const MAX_FOLDERS = 10_000;
/** Bubblewrap takes only so many arguments. */
const MAX_MASKED = 1000;
const MAX_COMPARED_BYTES = 1_000_000;

/** Real paths, shallow ones first. A link with such a name stands for the file that it leads to. */
async function findSecretFiles(roots: string[]): Promise<string[]> {
  const found: string[] = [];
  const seen = new Set<string>();
  const visit = async (folder: string): Promise<string[]> => {
    if (seen.has(folder) || seen.size === MAX_FOLDERS) return [];
    seen.add(folder);
    const entries = await readdir(folder, { withFileTypes: true }).catch(() => []);
    if (!roots.includes(folder) && entries.some(({ name }) => SKIP_MARKS.includes(name))) return [];
    for (const { name } of entries) if (looksSecret(name)) found.push(join(folder, name));
    return entries
      .filter((entry) => entry.isDirectory() && !SKIPPED_FOLDERS.includes(entry.name))
      .map(({ name }) => join(folder, name));
  };
  for (let level = roots; level.length > 0; ) level = (await Promise.all(level.map(visit))).flat();
  return existing(found).filter((path) => !statSync(path).isDirectory());
}

/** The blob id of each file in a repo's index, by its absolute path. */
async function indexOf(top: string): Promise<Map<string, string>> {
  const { stdout } = await tryGit(['ls-files', '--stage', '-z'], { cwd: top });
  return new Map(
    recordsOf(stdout).map((record) => [join(top, record.slice(record.indexOf('\t') + 1)), record.split(' ')[1] ?? '']),
  );
}

/** Worked out here, since git would run the repo's filters. A checkout may have changed the line ends. */
function blobIdsOf(path: string): string[] {
  const stats = statSync(path);
  if (!stats.isFile() || stats.size > MAX_COMPARED_BYTES) return [];
  const saved = readFileSync(path, 'latin1');
  return [saved, saved.replaceAll('\r\n', '\n')].map((content) =>
    createHash('sha1').update(`blob ${content.length}\0${content}`, 'latin1').digest('hex'),
  );
}

/**
 * The secrets files in and around these folders, but for the `named` ones and those that are just as the user's git has
 * them: `git show` would print these anyway, tests need them, and hiding one would show as a change.
 */
export async function secretsToMask(folders: string[], named: string[]): Promise<string[]> {
  const roots = folders.flatMap((folder) => [folder, repoTop(folder) ?? folder]);
  const files = (await findSecretFiles(roots)).filter((path) => !named.includes(path));
  const tops = [...new Set(files.flatMap((path) => repoTop(dirname(path)) ?? []))];
  const repos = await Promise.all(
    tops.map(async (top) => ({ top, index: await indexOf(top), isCopy: isInside(realPath(copiesFolder()), top) })),
  );
  const ofUser = repos.filter(({ isCopy }) => !isCopy);
  const committed = new Set(ofUser.flatMap(({ index }) => files.flatMap((path) => index.get(path) ?? [])));
  const isCommitted = (path: string): boolean =>
    repos.some(({ index }) => index.has(path)) && blobIdsOf(path).some((id) => committed.has(id));
  const masked = files.filter((path) => !isCommitted(path)).slice(0, MAX_MASKED);

  // A private copy's git has the user's uncommitted files too. It must not take a mask for a change, and print both.
  const own = repos.find(({ top, isCopy }) => isCopy && top === roots[1]);
  const tracked = own ? masked.filter((path) => own.index.has(path)).map((path) => relative(own.top, path)) : [];
  if (own && tracked.length > 0) {
    await git(['update-index', '--skip-worktree', '-z', '--stdin'], { cwd: own.top, input: asRecords(tracked) });
  }
  return masked;
}
