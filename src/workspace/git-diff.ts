import { cpSync, mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { advice, field } from '../system/advice.ts';
import { CrewError } from '../system/errors.ts';
import { ifPresent, writeAtomic } from '../system/files.ts';
import { asRecords, type GitCall, git, lineOf, recordsOf, tryGit } from '../system/git.ts';
import { ownFolder } from '../system/owner.ts';
import { oneLine } from '../system/text.ts';

async function mergeBase(cwd: string, ref: string): Promise<string> {
  const commit = await tryGit(['rev-parse', '--verify', '--end-of-options', `${ref}^{commit}`], { cwd });
  const base = commit.code === 0 ? await tryGit(['merge-base', 'HEAD', lineOf(commit.stdout)], { cwd }) : commit;
  if (base.code === 0) return lineOf(base.stdout);
  throw new CrewError(
    'bad_input',
    advice`${field('diff')}: "${oneLine(ref)}" is no commit that shares history with HEAD in ${cwd} (${oneLine(base.stderr) || 'no merge base'}).`,
    'Give one branch, tag or commit, such as main, or HEAD for uncommitted changes.',
  );
}

/** Git pipes changed files through the filters that a config names. */
async function withoutFilters(cwd: string): Promise<Record<string, string>> {
  const { stdout } = await tryGit(['config', '-z', '--name-only', '--get-regexp', '^filter\\.'], { cwd });
  return Object.fromEntries(recordsOf(stdout).map((key) => [key, '']));
}

/** An index and an object folder that read like the user's, but take the writes. */
async function standIns(cwd: string, scratch: string): Promise<NodeJS.ProcessEnv> {
  const paths = await git(['rev-parse', '--git-path', 'index', '--git-path', 'objects'], { cwd });
  const [index = '', objects = ''] = lineOf(paths).split('\n');
  ifPresent(() => cpSync(resolve(cwd, index), join(scratch, 'index'), { preserveTimestamps: true }));
  mkdirSync(join(scratch, 'info'));
  writeAtomic(join(scratch, 'info', 'alternates'), resolve(cwd, objects));
  return { GIT_INDEX_FILE: join(scratch, 'index'), GIT_OBJECT_DIRECTORY: scratch, GIT_LITERAL_PATHSPECS: '1' };
}

async function includeUntracked(call: GitCall): Promise<void> {
  const listed = await git(['ls-files', '-z', '--others', '--exclude-standard', '-x', '.env', '-x', '.env.*'], call);
  // Nested repos are listed as folders.
  const files = recordsOf(listed).filter((path) => !path.endsWith('/'));
  if (files.length === 0) return;
  await git(['add', '--intent-to-add', '--pathspec-from-file=-', '--pathspec-file-nul'], {
    ...call,
    input: asRecords(files),
  });
}

/** The changes since the merge base with `ref`, uncommitted and untracked ones too. Breaks off past `maxBytes`. */
export async function diffSince(folder: string, ref: string, maxBytes?: number): Promise<string> {
  const [base, filters] = await Promise.all([mergeBase(folder, ref), withoutFilters(folder)]);
  const scratch = mkdtempSync(join(ownFolder(), 'diff-'));
  try {
    const config = { ...filters, 'core.splitIndex': 'false', 'core.quotePath': 'false' };
    const call = { cwd: folder, config, env: await standIns(folder, scratch) };
    await includeUntracked(call);
    // Unlike `git diff`, this starts no external diff or textconv program.
    const diff = await git(['diff-index', '-p', '-M', '--relative', '--ignore-submodules=dirty', base, '--'], {
      ...call,
      maxBytes,
    });
    if (diff.length > 0) return diff.toString();
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
  throw new CrewError(
    'bad_input',
    advice`${field('diff')}: nothing in ${folder} has changed since ${oneLine(ref)}.`,
    advice`Name an earlier ref, such as HEAD~1, or leave ${field('diff')} out.`,
  );
}
