import type { Rights } from '../../sandbox/rights.ts';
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
import { branchPoint, wholeRepo } from './branch.ts';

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

const NO_TRUNK = 'There is no base branch or pushed commit to compare with, so only uncommitted changes were reviewed.';

const notesOn = (leftOut: string[]): string[] => (leftOut.length > 0 ? [`${leftOutNote(leftOut)}.`] : []);

interface Options {
  showing: Rights;
  /** The folder was named, so changes outside it are not meant. */
  onlyFolder?: boolean;
}

export async function subjectInGit(folder: string, ref: string | undefined, options: Options): Promise<Subject> {
  const named = ref ?? (await branchPoint(folder));
  const scope = options.onlyFolder ? folder : await wholeRepo(folder);
  const { text, base, head, leftOut } = await readDiff(scope, named ?? 'HEAD', {
    maxBytes,
    rights: options.showing,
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
  const { text, leftOut } = withoutSecrets(
    whole(await diffFrom(tree, version, maxBytes)),
    version.store.root,
    version.showing.denied,
  );
  return { version, base: { tree }, diff: text, notes: notesOn(leftOut) };
}

export async function subjectInWork(work: Work, options: Options): Promise<Subject> {
  const [before, after] = [await workVersion(work, 'before', options), await workVersion(work, 'after', options)];
  if (before.tree !== after.tree) return subjectSince(before.tree, after);
  throw changedNothing(work.jobId);
}
