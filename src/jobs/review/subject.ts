import type { Rights } from '../../sandbox/rights.ts';
import { advice, field } from '../../system/advice.ts';
import { CrewError } from '../../system/errors.ts';
import { lineOf, tryGit } from '../../system/git.ts';
import { leftOutNote, readDiff } from '../../workspace/git-diff.ts';
import {
  type Base,
  commitVersion,
  diffFrom,
  projectVersion,
  stagedVersion,
  type Version,
  type Work,
  workVersion,
} from '../../workspace/index.ts';
import { changedNothing, withoutSecrets } from '../plan/job-diff.ts';
import { checkPromptSize, LIMITS } from '../plan/limits.ts';

/** What a review is of. */
export interface Subject {
  version: Version;
  /** Absent where only files are reviewed. */
  diff?: string;
  base?: Base;
  /** What the lead should know of its limits. */
  notes: string[];
}

const maxBytes = LIMITS.promptBytes;

function whole(diff: string): string {
  checkPromptSize(Buffer.byteLength(diff), 'The diff');
  return diff;
}

const TRUNKS = ['main', 'master', 'trunk', 'develop'];

/** Where the branch left the nearest trunk. On a trunk itself, that is what was last pushed, or else HEAD. */
async function branchPoint(cwd: string): Promise<string | undefined> {
  const patterns = [
    ...TRUNKS.flatMap((name) => [`refs/heads/${name}`, `refs/remotes/*/${name}`]),
    'refs/remotes/*/HEAD',
  ];
  const listed = await tryGit(['for-each-ref', '--format=%(HEAD)%(refname)', ...patterns], { cwd });
  if (listed.code !== 0) {
    const next = advice`Name what to review in ${field('files')}.`;
    throw new CrewError('bad_input', `${cwd} is in no git repo, so it has no changes to review.`, next);
  }
  const lines = lineOf(listed.stdout).split('\n').filter(Boolean);
  const own = lines.find((line) => line.startsWith('*'))?.replace(/.*\//, '/');
  const trunks = lines
    .filter((line) => line.startsWith(' ') && (!own || line.endsWith(own)))
    .map((line) => line.trim());
  const found = trunks.length > 0 && (await tryGit(['merge-base', 'HEAD', ...trunks], { cwd }));
  if (found && found.code === 0) return lineOf(found.stdout).slice(0, 12);
  return own && 'HEAD';
}

const NO_TRUNK = 'No main branch shares history with this one, so only uncommitted changes were reviewed.';

const notesOn = (leftOut: string[]): string[] => (leftOut.length > 0 ? [`${leftOutNote(leftOut)}.`] : []);

interface Options {
  showing: Rights;
  forbids?: (path: string) => Promise<boolean>;
}

export async function subjectInGit(folder: string, ref: string | undefined, options: Options): Promise<Subject> {
  const named = ref ?? (await branchPoint(folder));
  const { text, base, head, leftOut } = await readDiff(folder, named ?? 'HEAD', {
    maxBytes,
    rights: options.showing,
    forbids: options.forbids,
  });
  const diff = whole(text);
  const versionOf = (): Promise<Version> => {
    if (head === 'worktree') return projectVersion(folder, options);
    return head === 'staged' ? stagedVersion(folder, options) : commitVersion(folder, head, options);
  };
  const notes = [...(named ? [] : [NO_TRUNK]), ...notesOn(leftOut)];
  return { version: await versionOf(), diff, base: { commit: base }, notes };
}

export const subjectInFiles = async (folder: string, options: Options): Promise<Subject> => ({
  version: await projectVersion(folder, options),
  notes: [],
});

export async function subjectSince(tree: string, version: Version): Promise<Subject> {
  const { text, leftOut } = withoutSecrets(whole(await diffFrom(tree, version, maxBytes)));
  return { version, base: { tree }, diff: text, notes: notesOn(leftOut) };
}

export async function subjectInWork(work: Work, options: Options): Promise<Subject> {
  const [before, after] = [await workVersion(work, 'before', options), await workVersion(work, 'after', options)];
  if (before.tree !== after.tree) return subjectSince(before.tree, after);
  throw changedNothing(work.jobId);
}
