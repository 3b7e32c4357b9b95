import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { stampOf } from '../../system/files.ts';
import { lineOf, tryGit } from '../../system/git.ts';
import type { Repo } from '../snapshots/repos.ts';

// Where the user stands in git. Work that was begun in one place should not turn up in another by itself.

const OPERATIONS = {
  'rebase-merge': 'rebase',
  'rebase-apply': 'rebase',
  MERGE_HEAD: 'merge',
  CHERRY_PICK_HEAD: 'cherry-pick',
  REVERT_HEAD: 'revert',
  BISECT_LOG: 'bisect',
};

export interface Position {
  /** Changes whenever HEAD is pointed elsewhere. */
  stamp: string;
  /** Absent where HEAD is detached. */
  branch?: string;
  /** Empty before the first commit. */
  commit: string;
  branches: string[];
  operation?: string;
}

const stampOfHead = ({ gitDir }: Repo): string => stampOf([join(gitDir, 'HEAD'), join(gitDir, 'reftable')]);

const operationIn = ({ gitDir }: Repo): string | undefined =>
  Object.entries(OPERATIONS).find(([name]) => existsSync(join(gitDir, name)))?.[1];

export async function positionIn(cwd: string, repo: Repo): Promise<Position> {
  const [stamp, operation] = [stampOfHead(repo), operationIn(repo)];
  const { stdout } = await tryGit(['branch', '--list', '--no-column', '--format=%(HEAD)%(objectname) %(refname)'], {
    cwd,
  });
  const lines = [...stdout.toString().matchAll(/^(.)(\w+) (?:refs\/heads\/(.+))?/gm)];
  const [, , commit = '', branch] = lines.find(([, mark]) => mark === '*') ?? [];
  return { stamp, branch, commit, branches: lines.flatMap(([, , , name]) => name ?? []), operation };
}

/** Whether `now` grew out of `start`: as a new or renamed branch, or by commits on a detached HEAD. */
async function continues(cwd: string, start: Position, now: Position): Promise<boolean> {
  if (!start.commit) return true;
  if (now.branch ? start.branches.includes(now.branch) : start.branch) return now.branch === start.branch;
  const base = await tryGit(['merge-base', start.commit, now.commit], { cwd });
  if (lineOf(base.stdout) !== start.commit) return false;
  // A new branch that was cut from another one has that one's commits.
  const others = start.branches.filter((name) => name !== start.branch).map((name) => `refs/heads/${name}`);
  const count = async (...excluded: string[]): Promise<string> => {
    const input = [now.commit, ...excluded.map((ref) => `^${ref}`), ''].join('\n');
    return lineOf((await tryGit(['rev-list', '--count', '--ignore-missing', '--stdin'], { cwd, input })).stdout);
  };
  const own = [start.commit, ...(start.branch ? [`refs/heads/${start.branch}`] : [])];
  return (await count(...own)) === (await count(...own, ...others));
}

/** Why work that began at `start` should wait for the user, if it should. */
export async function reasonToHold(cwd: string, repo: Repo, start: Position): Promise<string | undefined> {
  // A job that was started in the middle of a merge is there to help with it.
  const operation = operationIn(repo);
  const isSameHead = stampOfHead(repo) === start.stamp;
  if (operation && (operation !== start.operation || !isSameHead))
    return `The project is in the middle of a ${operation}.`;
  if (isSameHead) return undefined;
  const now = await positionIn(cwd, repo);
  if (await continues(cwd, start, now)) return undefined;
  const name = ({ branch, commit }: Position): string => branch ?? (commit.slice(0, 7) || 'a new history');
  return `The project has gone from ${name(start)} to ${name(now)} since the job began.`;
}
