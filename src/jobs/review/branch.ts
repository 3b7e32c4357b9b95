import { topOf } from '../../sandbox/view.ts';
import { advice, field } from '../../system/advice.ts';
import { CrewError } from '../../system/errors.ts';
import { lineOf, tryGit } from '../../system/git.ts';

// What "this branch's changes" are.

const TRUNKS = ['main', 'master', 'trunk', 'develop'];

/**
 * Where the branch left the nearest trunk. On a trunk itself that is what was last pushed, since another trunk may just
 * have been merged into it. Undefined if there is nothing to compare with.
 */
export async function branchPoint(cwd: string): Promise<string | undefined> {
  const patterns = [
    ...TRUNKS.flatMap((name) => [`refs/heads/${name}`, `refs/remotes/*/${name}`]),
    'refs/remotes/*/HEAD',
  ];
  const listed = await tryGit(['for-each-ref', '--format=%(HEAD)%(refname)', ...patterns], { cwd });
  if (listed.code !== 0) {
    const next = advice`Name what to review in ${field('files')}.`;
    throw new CrewError('bad_input', `${cwd} is in no git repo, so it has no changes to review.`, next);
  }
  const lines = lineOf(listed.stdout).split('\n');
  const own = TRUNKS.find((name) => lines.includes(`*refs/heads/${name}`));
  // A pattern also matches the branches under it, such as develop/login.
  const trunks = lines.flatMap((line) => /^ (refs\/(?:heads|remotes\/[^/]+)\/[^/]+)$/.exec(line)?.[1] ?? []);
  const pushed = [trunks.filter((ref) => ref.endsWith(`/${own}`)), ['@{upstream}']];
  for (const refs of [...(own ? pushed : []), ...(!own || own === 'develop' ? [trunks] : [])]) {
    const found = refs.length > 0 && (await tryGit(['merge-base', 'HEAD', ...refs], { cwd }));
    if (found && found.code === 0) return lineOf(found.stdout).slice(0, 12);
  }
  return undefined;
}

/** The top of the repo, since a branch is more than the folder that one stands in. An ignored folder is no part of it. */
export async function wholeRepo(cwd: string): Promise<string> {
  const top = topOf(cwd);
  return top === cwd || (await tryGit(['check-ignore', '-q', '.'], { cwd })).code === 0 ? cwd : top;
}
