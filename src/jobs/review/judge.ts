import { readFileSync } from 'node:fs';
import { relative, resolve } from 'node:path';
import { ifPresent, isInside, withSlashes } from '../../system/files.ts';
import { baseVersion, type Pinned, readerOf, type Version } from '../../workspace/index.ts';
import type { Claim, Finding } from './findings.ts';
import { type Checked, mergeFindings } from './merge.ts';
import { filesOf } from './patch.ts';
import type { Prover } from './proofs.ts';
import { findQuote } from './quote.ts';
import { editOf, type Place, tryProof } from './trial.ts';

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

type Locate = (claim: Claim) => Promise<Place | undefined>;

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
    const renamed = patches.filter(({ oldPath }) => meanings(oldPath).some((path) => paths.includes(path)));
    for (const path of new Set([...paths, ...renamed.flatMap((patch) => meanings(patch.path))])) {
      const file = isInside(root, path) ? from(folder, path) : path;
      const content =
        (await read(from(root, path))) ?? (files.includes(path) ? ifPresent(() => readFileSync(path)) : undefined);
      const patch = patches.find((each) => meanings(each.path).includes(path));
      const spot = findQuote(claim, content, patch);
      if (spot) return isInside(root, path) ? { file, spot, content } : { file, spot: { ...spot, fixed: undefined } };
    }
    return undefined;
  };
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
    const judgement = await tryProof(claim.proof, found, { prover, version, base });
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
