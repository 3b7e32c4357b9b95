import { readFileSync } from 'node:fs';
import { relative, resolve } from 'node:path';
import { ifPresent, isInside } from '../../system/files.ts';
import { baseVersion, type Pinned, readerOf, type Version } from '../../workspace/index.ts';
import { withSlashes } from '../../workspace/owns.ts';
import type { Claim, Finding, ProofRun } from './findings.ts';
import { type Checked, mergeFindings } from './merge.ts';
import { filesOf } from './patch.ts';
import type { Edit, Prover } from './proofs.ts';
import { findInFile, findRemoved, type Spot } from './quote.ts';

// From claims to verdicts.

export interface Evidence {
  pinned: Pinned;
  version: Version;
  diff: string;
  /** The review's `files`, which may be ignored by git or lie outside the project. */
  files: string[];
  prover: Prover;
  signal: AbortSignal;
}

export type SignedClaim = Claim & { by: string };

type Locate = (claim: Claim) => Promise<{ file: string; spot: Spot } | undefined>;

/** Only what reviewers were shown is read, so a path that leads elsewhere is a misquote. */
async function locatorFor({ pinned: { root, folder }, version, diff, files }: Evidence): Promise<Locate> {
  const read = await readerOf(version);
  const patches = filesOf(diff);
  const from = (start: string, path: string): string => withSlashes(relative(start, path));
  const meanings = (name: string): string[] => [resolve(folder, name), resolve(root, name)];
  return async (claim) => {
    const named = claim.file.trim();
    const bare = named.replaceAll('\\', '/').replace(/^[ab]\/|:\d+([-:]\d+)?$/g, '');
    const paths = [named, bare].flatMap(meanings);
    // A changed file may be named without its folders, if no file has that name as it stands.
    const endsSo = patches.filter(({ path }) => path.endsWith(`/${bare}`)).flatMap(({ path }) => meanings(path));
    if (!paths.some((path) => read(from(root, path)))) paths.push(...endsSo);
    for (const path of new Set(paths)) {
      const file = isInside(root, path) ? from(folder, path) : path;
      const content =
        (await read(from(root, path))) ?? (files.includes(path) ? ifPresent(() => readFileSync(path)) : undefined);
      const patch = patches.find((each) => [each.path, each.oldPath].flatMap(meanings).includes(path));
      const spot = (content && findInFile(content, claim)) ?? (patch && findRemoved(patch, claim));
      if (spot) return { file, spot: isInside(root, path) ? spot : { ...spot, fixed: undefined } };
    }
    return undefined;
  };
}

const editOf = (file: string, spot?: Spot): Edit | undefined => spot?.fixed && { file, content: spot.fixed };

type Judgement = Pick<Finding, 'verdict' | 'reason' | 'runs'>;

/** `base` gives undefined where there is none, as before a repo's first commit. */
async function tryProof(
  proof: string | undefined,
  edit: Edit | undefined,
  { prover, version }: Evidence,
  base: () => Promise<Version | undefined>,
): Promise<Judgement> {
  if (!proof) return { verdict: 'unproved', reason: 'it has no proof', runs: [] };
  const first = await prover.run(proof, version);
  const runs: ProofRun[] = [{ on: 'change', ...first }];
  if (first.code === 0) return { verdict: 'refuted', reason: 'its proof passes', runs };
  if (first.hindrance) return { verdict: 'unproved', reason: `its proof could not run: ${first.hindrance}`, runs };

  if (edit) runs.push({ on: 'fix', ...(await prover.run(proof, version, edit)) });
  if (runs.at(-1)?.code === 0) return { verdict: 'reproduced', reason: 'its proof passes only with the fix', runs };
  const before = await base();
  if (before) runs.push({ on: 'base', ...(await prover.run(proof, before)) });
  if (runs.at(-1)?.code === 0) return { verdict: 'reproduced', reason: 'its proof passed before the change', runs };
  return { verdict: 'unproved', reason: 'its proof fails, and nothing that was tried makes it pass', runs };
}

export async function judge(claims: SignedClaim[], evidence: Evidence): Promise<Finding[]> {
  const { pinned, version, prover, signal } = evidence;
  const locate = await locatorFor(evidence);
  let before: Promise<Version | undefined> | undefined;
  const base = async (): Promise<Version | undefined> => {
    before ??= pinned.base && baseVersion(pinned.base, version, signal);
    return before;
  };

  async function check({ by, ...claim }: SignedClaim): Promise<Checked> {
    const found = await locate(claim);
    if (!found) {
      const reason = 'its quote is neither in the file nor among the removed lines';
      return { finding: { verdict: 'misquoted', ...claim, reason, foundBy: [by], runs: [] } };
    }
    const { file, spot } = found;
    const judgement = await tryProof(claim.proof, editOf(file, spot), evidence, base);
    return { finding: { ...claim, file, line: spot.line, foundBy: [by], ...judgement }, spot };
  }

  try {
    return await mergeFindings(await Promise.all(claims.map(check)), async ({ spot }, { finding }) => {
      return (await prover.run(finding.proof ?? '', version, editOf(finding.file, spot))).code === 0;
    });
  } finally {
    await prover.settled();
  }
}
