import { cpSync, mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { join, relative, resolve } from 'node:path';
import { allowancesSchema } from '../config/allowances.ts';
import { denyTest } from '../sandbox/denied.ts';
import { stagingEnvironment } from '../sandbox/git-folders.ts';
import { isSecretFile, maskKeys } from '../sandbox/key-files.ts';
import type { Rights } from '../sandbox/rights.ts';
import { openSandbox, type Sandbox } from '../sandbox/sandbox.ts';
import { advice, field } from '../system/advice.ts';
import { CrewError } from '../system/errors.ts';
import { ifPresent, realPath, repoTop, withSlashes, writeAtomic } from '../system/files.ts';
import { asRecords, type GitCall, git, gitFailed, lineOf, recordsOf, tryGit } from '../system/git.ts';
import { ownFolder } from '../system/owner.ts';
import { runProcess } from '../system/processes.ts';
import { oneLine, someOf } from '../system/text.ts';

/** The two sides of a diff. */
export interface DiffRange {
  /** A commit's id, or the empty tree's in a repo with no commit. */
  base: string;
  /** A commit's id, `staged` for the index, or `worktree` for the files as they are, untracked ones included. */
  head: string;
}

export interface Diff extends DiffRange {
  text: string;
  /** Changed paths that are not in `text`: uncommitted secrets, forbidden files, and repos nested in this one. */
  leftOut: string[];
}

const FORMS = 'Give a branch, tag or commit such as main, HEAD for uncommitted changes, staged, A..B or A...B.';

const badRef = (ref: string, problem: string): CrewError =>
  new CrewError('bad_input', advice`${field('diff')}: "${oneLine(ref)}" ${problem}.`, FORMS);

async function commitOf(cwd: string, ref: string): Promise<string> {
  const found = await tryGit(['rev-parse', '--verify', '--end-of-options', `${ref || 'HEAD'}^{commit}`], { cwd });
  if (found.code === 0) return lineOf(found.stdout);
  const isUnborn = ref === 'HEAD' && (await tryGit(['symbolic-ref', '-q', 'HEAD'], { cwd })).code === 0;
  if (isUnborn) return lineOf(await git(['hash-object', '-t', 'tree', '--stdin'], { cwd }));
  throw badRef(ref, `is no commit in ${cwd} (${oneLine(found.stderr)})`);
}

async function mergeBase(cwd: string, ref: string, a: string, b: string): Promise<string> {
  const found = await tryGit(['merge-base', a, b], { cwd });
  if (found.code === 0) return lineOf(found.stdout);
  throw badRef(ref, `names commits that share no history in ${cwd}`);
}

/** What `main`, `HEAD`, `staged`, `A..B` or `A...B` stands for. One ref means the changes since the merge base with it. */
export async function resolveDiff(cwd: string, ref: string): Promise<DiffRange> {
  if (ref === 'staged' || ref === 'HEAD')
    return { base: await commitOf(cwd, 'HEAD'), head: ref === 'HEAD' ? 'worktree' : ref };
  const [, from = '', dots, to = ''] = /^(.*?)(\.{2,3})(.*)$/.exec(ref) ?? [];
  if (!dots) return { base: await mergeBase(cwd, ref, await commitOf(cwd, ref), 'HEAD'), head: 'worktree' };
  const [start, head] = await Promise.all([commitOf(cwd, from), commitOf(cwd, to)]);
  return { base: dots === '..' ? start : await mergeBase(cwd, ref, start, head), head };
}

/** Unlike `git diff`, the commands that take these start no external diff or textconv program. */
const PATCH = ['-p', '-M', '--relative'];
const CONFIG = { 'core.splitIndex': 'false', 'core.quotePath': 'false' };

const excluding = (paths: string[]): string[] => ['--', '.', ...paths.map((path) => `:(exclude,literal)${path}`)];

/** An index and an object folder that read like the user's, but take the writes. */
async function standIns(cwd: string, scratch: string): Promise<NodeJS.ProcessEnv> {
  const paths = await git(['rev-parse', '--git-path', 'index', '--git-path', 'objects'], { cwd });
  const [index = '', objects = ''] = lineOf(paths).split('\n');
  ifPresent(() => cpSync(resolve(cwd, index), join(scratch, 'index'), { preserveTimestamps: true }));
  mkdirSync(join(scratch, 'info'));
  writeAtomic(join(scratch, 'info', 'alternates'), resolve(cwd, objects));
  return { GIT_INDEX_FILE: join(scratch, 'index'), GIT_OBJECT_DIRECTORY: scratch };
}

async function filterSettings(cwd: string): Promise<string[]> {
  return recordsOf((await tryGit(['config', '-z', '--name-only', '--get-regexp', '^filter\\.'], { cwd })).stdout);
}

/** A filter may be a script in the repo, which a job could have changed. So git runs it in the sandbox. */
async function gitWithFilters(args: string[], { env, maxBytes }: GitCall, sandbox: Sandbox): Promise<Buffer> {
  const settings = Object.entries({ ...CONFIG, 'core.fsmonitor': 'false' }).flatMap((pair) => ['-c', pair.join('=')]);
  const command = sandbox.command(['git', ...settings, ...args]);
  const output = await runProcess({ ...command, env: { ...command.env, ...env } }, { maxBytes });
  if (output.code !== 0 && output.stdout.length <= (maxBytes ?? Infinity)) throw gitFailed(args[0], output);
  return output.stdout;
}

interface Options {
  /** The text breaks off past this. */
  maxBytes?: number;
  /** The job's, whose `files` show whatever their names. */
  rights?: Rights;
}

const NAMES = ['-z', '--name-only', '--relative'];

/** Those of the changed paths that the caller may not read. `list` is run only for a caller that has rules. */
async function forbiddenAmong(cwd: string, list: () => Promise<Buffer>, { rights }: Options): Promise<string[]> {
  if (!rights?.denied) return [];
  const isDenied = denyTest(rights.denied);
  return recordsOf(await list()).filter((path) => isDenied(join(cwd, path)));
}

type Changes = Pick<Diff, 'text' | 'leftOut'>;

async function ofWorktree(cwd: string, base: string, scratch: string, options: Options): Promise<Changes> {
  const { maxBytes, rights } = options;
  const reader = {
    shell: true,
    directories: [],
    files: [],
    allow: allowancesSchema.parse({}),
    ...rights,
    write: false,
  };
  const [sandbox, filters, env, others] = await Promise.all([
    // Git has to compare the true files. What is denied is left out below, and keys in source are masked.
    openSandbox({ folder: cwd, rights: reader, seesTrueFiles: true, own: { writable: [scratch] } }),
    filterSettings(cwd),
    standIns(cwd, scratch),
    git(['ls-files', '-z', '--others', '--exclude-standard'], { cwd }).then(recordsOf),
  ]);
  // With no sandbox only LFS runs: it is a program of the user's, not of the repo's.
  const unrun = filters.filter((key) => !key.startsWith('filter.lfs.')).map((key) => [key, '']);
  const call = { cwd, env, config: { ...CONFIG, ...Object.fromEntries(unrun) } };
  const secrets = sandbox.withheld
    .filter(({ why }) => why === 'secret')
    .map(({ path }) => withSlashes(relative(cwd, path)))
    .filter((path) => !path.startsWith('../'));
  // Nested repos are listed as folders.
  const isLeftOut = (path: string): boolean => path.endsWith('/') || secrets.includes(path);
  const added = others.filter((path) => !isLeftOut(path));
  if (added.length > 0) {
    const input = asRecords(added.map((path) => `:(literal)${path}`));
    await git(['add', '--intent-to-add', '--sparse', '--pathspec-from-file=-', '--pathspec-file-nul'], {
      ...call,
      input,
    });
  }
  const literal = secrets.map((path) => `:(literal)${path}`);
  const tracked = secrets.length > 0 ? recordsOf(await git(['ls-files', '-z', '--', ...literal], call)) : [];
  const compare = (args: string[], limit?: number): Promise<Buffer> =>
    (unrun.length > 0 && sandbox.confines ? gitWithFilters : git)(
      ['diff-index', '--ignore-submodules=dirty', ...args],
      { ...call, maxBytes: limit },
      sandbox,
    );
  const forbidden = await forbiddenAmong(cwd, () => compare([...NAMES, base]), options);
  const excluded = [...new Set([...tracked, ...forbidden])];
  const patch = await compare([...PATCH, base, ...excluding(excluded)], maxBytes);
  return { text: patch.toString(), leftOut: [...excluded, ...others.filter(isLeftOut)] };
}

/** Between two states that git has stored. `command` names them. */
async function ofStored(repo: GitCall, command: string[], secrets: string[], options: Options): Promise<Changes> {
  const forbidden = await forbiddenAmong(repo.cwd, () => git([...command, ...NAMES], repo), options);
  const leftOut = [...new Set([...secrets, ...forbidden])];
  const call = { ...repo, config: CONFIG, maxBytes: options.maxBytes };
  return { text: (await git([...command, ...PATCH, ...excluding(leftOut)], call)).toString(), leftOut };
}

async function ofIndex(cwd: string, base: string, options: Options): Promise<Changes> {
  const staged = ['diff-index', '--cached', '--ita-invisible-in-index', base];
  const repo = { cwd, env: stagingEnvironment(repoTop(cwd) ?? cwd) };
  const changed = recordsOf(await git([...staged, ...NAMES, '--diff-filter=d'], repo));
  const isHidden = (path: string): boolean => isSecretFile(path) && !options.rights?.files.includes(path);
  return ofStored(
    repo,
    staged,
    changed.filter((path) => isHidden(join(cwd, path))),
    options,
  );
}

async function changesIn(cwd: string, { base, head }: DiffRange, options: Options): Promise<Changes> {
  if (head === 'staged') return ofIndex(cwd, base, options);
  if (head !== 'worktree') return ofStored({ cwd }, ['diff-tree', '-r', base, head], [], options);
  const scratch = realPath(mkdtempSync(join(ownFolder(), 'diff-')));
  try {
    return await ofWorktree(cwd, base, scratch, options);
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}

export const leftOutNote = (leftOut: string[]): string =>
  `Left out of the diff, as they may hold secrets, are denied or are repos of their own: ${oneLine(someOf(leftOut), 400)}`;

/** The diff that a task names, under `folder`. Refuses an empty one. */
export async function readDiff(folder: string, ref: string, options: Options = {}): Promise<Diff> {
  const range = await resolveDiff(folder, ref);
  const { text, leftOut } = await changesIn(folder, range, options);
  const isCommitted = range.head !== 'worktree' && range.head !== 'staged';
  if (text) return { ...range, text: isCommitted ? text : maskKeys(text), leftOut };
  const what = range.head === 'worktree' ? `has changed since ${oneLine(ref)}` : `differs in ${oneLine(ref)}`;
  throw new CrewError(
    'bad_input',
    advice`${field('diff')}: nothing in ${folder} ${what}.${leftOut.length > 0 ? ` ${leftOutNote(leftOut)}.` : ''}`,
    advice`Name an earlier ref in ${field('diff')}, such as HEAD~1.`,
  );
}
