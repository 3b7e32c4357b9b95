import { readFileSync } from 'node:fs';
import { relative, resolve } from 'node:path';
import { ifPresent, isInside } from '../../system/files.ts';
import { baseVersion, type Pinned, readerOf, type Version } from '../../workspace/index.ts';
import { withSlashes } from '../../workspace/owns.ts';
import type { Claim, Finding, ProofRun } from './findings.ts';
import { type Checked, mergeFindings } from './merge.ts';
import { filesOf } from './patch.ts';
import type { Edit, Prover } from './proofs.ts';
import { findQuote, type Spot } from './quote.ts';
import { mayOnlySearch, spoiled } from './searching.ts';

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

interface Place {
  /** From the working directory. */
  file: string;
  spot: Spot;
  /** Absent for a file that was deleted or lies outside the project. */
  content?: Buffer;
}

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

const editOf = (file: string, spot?: Spot): Edit | undefined => spot?.fixed && { file, content: spot.fixed };

type Judgement = Pick<Finding, 'verdict' | 'reason' | 'runs'>;

/** Code to run a proof on: a version, in which the finding's file has this content. */
interface Code {
  version: Version;
  content?: Buffer;
}

/** Whether a proof tells the two apart even when the finding's file cannot be run in either. */
async function onlySearches(
  proof: string,
  file: string,
  [failing, passing]: [Code, Code],
  prover: Prover,
): Promise<boolean> {
  const passes = async ({ version, content }: Code): Promise<boolean> =>
    (await prover.run(proof, version, content && { file, content: spoiled(content) })).code === 0;
  return (await passes(passing)) && !(await passes(failing));
}

/** `base` gives undefined where there is none, as before a repo's first commit. */
async function tryProof(
  proof: string | undefined,
  { file, spot, content }: Place,
  { prover, version, pinned }: Evidence,
  base: () => Promise<Version | undefined>,
): Promise<Judgement> {
  const runs: ProofRun[] = [];
  const unproved = (reason: string): Judgement => ({ verdict: 'unproved', reason, runs });
  if (!proof) return unproved('it has no proof');
  const passes = async (on: ProofRun['on'], code: Version, edit?: Edit): Promise<boolean> => {
    runs.push({ on, ...(await prover.run(proof, code, edit)) });
    return runs.at(-1)?.code === 0;
  };
  if (await passes('change', version)) return { verdict: 'refuted', reason: 'its proof passes', runs };
  const [first] = runs as [ProofRun];
  if (first.hindrance) return unproved(`its proof could not run: ${first.hindrance}`);

  const isCured = spot.fixed !== undefined && (await passes('fix', version, editOf(file, spot)));
  const sound = isCured ? version : await base();
  if (!sound || !(isCured || (await passes('base', sound))))
    return unproved('its proof fails, and nothing that was tried makes it pass');
  if (first.code === null && prover.cameNearItsLimit(runs.at(-1) as ProofRun))
    return unproved('its proof ran out of time, and is slow also where it passes');
  if (mayOnlySearch(proof, file)) {
    const path = withSlashes(relative(pinned.root, resolve(pinned.folder, file)));
    const passing = { version: sound, content: isCured ? spot.fixed : await (await readerOf(sound))(path) };
    if (await onlySearches(proof, file, [{ version, content }, passing], prover))
      return unproved("its proof searches the file's text, and does not run it");
  }
  const reason = isCured ? 'its proof passes only with the fix' : 'its proof passed before the change';
  return { verdict: 'reproduced', reason, runs };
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
    const judgement = await tryProof(claim.proof, found, evidence, base);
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
