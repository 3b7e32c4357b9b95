import { cpSync, mkdtempSync, renameSync, statSync, utimesSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join, posix, relative } from 'node:path';
import {
  digest,
  orNothing,
  readText,
  removeTree,
  repoTop,
  resolveTyped,
  stampOf,
  withSlashes,
} from '../system/files.ts';
import { asRecords, git } from '../system/git.ts';
import { ownFolder } from '../system/owner.ts';
import { globalGitConfigs, userGitConfigs, valuesIn } from './git-folders.ts';
import { trackedIn } from './git-listings.ts';
import type { Staged } from './git-secrets.ts';
import type { DenyRules } from './rights.ts';
import { fileHolding } from './stand-ins.ts';
import type { Withheld } from './survey.ts';
import { withinAny } from './view.ts';

// Git takes a tracked file that is hidden for one that was changed, and prints what it held.

const inRepo = (top: string, path: string): string => withSlashes(relative(top, path));

interface Hidden {
  /** These are unstaged. */
  staged: Staged[];
  /** Git leaves alone what it tracks in these. */
  denied: string[];
}

/** What shows in place of a repo's index, if anything has to. */
export async function indexStandIn(top: string, index: string, { staged, denied }: Hidden): Promise<Withheld[]> {
  const identity = stampOf([index]);
  const stats = statSync(index, { throwIfNoEntry: false });
  if (!stats || staged.length + denied.length === 0) return [];
  const scratch = mkdtempSync(join(ownFolder(), 'index-'));
  try {
    const copy = join(scratch, 'index');
    cpSync(index, copy);
    // With no files to look at, git runs none of the repo's filters.
    const env = { GIT_INDEX_FILE: copy, GIT_DIR: dirname(index), GIT_WORK_TREE: scratch };
    const call = { cwd: scratch, env, config: { 'core.splitIndex': 'false' } };
    const update = async (flags: string[], records: string[]): Promise<unknown> =>
      records.length > 0 && git(['update-index', '-z', ...flags], { ...call, input: asRecords(records) });
    await update(
      ['--index-info'],
      staged.map(({ path, committed }) => `${committed}\t${inRepo(top, path)}`),
    );
    const isDenied = withinAny(denied);
    const skipped = (await trackedIn(call)).filter((path) => isDenied(join(top, path)));
    if (staged.length + skipped.length === 0) return [];
    await update(['--skip-worktree', '--stdin'], skipped);
    // Git reads a file again unless it is older than the index.
    utimesSync(copy, stats.atime, stats.mtime);
    const source = join(ownFolder('stand-ins'), digest(JSON.stringify([index, staged, denied])));
    renameSync(copy, source);
    return [{ path: index, isFolder: false, why: 'denied', source, identity }];
  } finally {
    removeTree(scratch);
  }
}

const literally = (path: string): string => path.replace(/[\\*?[]/g, '\\$&');

/** A line of attributes with which diffs, logs and searches take a path for a binary, in whichever commit. */
export function asBinary({ path, isFolder }: Pick<Withheld, 'path' | 'isFolder'>): string[] {
  const top = repoTop(dirname(path));
  if (!top) return [];
  const pattern = `/${literally(inRepo(top, path))}${isFolder ? '/**' : ''}`;
  return [`${JSON.stringify(pattern)} -diff`];
}

/** The same for the rules' own patterns, since the history also has files that the project no longer does. */
export const deniedAsBinary = ({ lists }: DenyRules): string[] =>
  lists.flatMap(({ folder, patterns }) => {
    const top = repoTop(folder);
    if (!top) return [];
    return patterns.flatMap((line) => {
      const [, isExcepted, pattern] = /^(!?)([^#].*?)\/?$/.exec(line.trim()) ?? [];
      if (!pattern) return [];
      const whole = posix.join('/', literally(inRepo(top, folder)), pattern.includes('/') ? '' : '**', pattern);
      return [whole, `${whole}/**`].map((each) => `${JSON.stringify(each)} ${isExcepted ? '!' : '-'}diff`);
    });
  });

/** Gives git these attributes, after the user's own. */
export function attributeVariables(lines: string[]): Record<string, string> {
  if (lines.length === 0) return {};
  const named = userGitConfigs().flatMap((file) => valuesIn(file, 'attributesFile'));
  const own = named.at(-1) ?? join(dirname(globalGitConfigs()[0] ?? ''), 'attributes');
  const text = [orNothing(() => readText(resolveTyped(homedir(), own))), ...lines, ''].join('\n');
  return { GIT_CONFIG_COUNT: '1', GIT_CONFIG_KEY_0: 'core.attributesFile', GIT_CONFIG_VALUE_0: fileHolding(text) };
}
