import { byStrength, type Finding } from './findings.ts';
import type { Spot } from './quote.ts';

// Which findings are about the same defect. One line can hold two, so a shared place alone does not decide it.

export interface Checked {
  finding: Finding;
  /** Absent for a misquote. */
  spot?: Spot;
}

/** Whether the fix of one finding makes the proof of another pass. */
export type Cures = (fix: Checked, proof: Checked) => Promise<boolean>;

const FILLERS = /^(the|and|for|that|this|with|when|not|are|its|which|from|has|does|instead|but|because|return\w*)$/;

const stemsOf = (text: string): Set<string> =>
  new Set(
    (text.toLowerCase().match(/[\p{L}\p{N}]{3,}/gu) ?? []).flatMap((word) =>
      FILLERS.test(word) ? [] : word.slice(0, 4),
    ),
  );

/** Whether two descriptions share several words, and at least half of the shorter one's. */
export function soundAlike(a: Finding, b: Finding): boolean {
  const [ours, theirs] = [stemsOf(a.problem), stemsOf(b.problem)];
  const shared = [...ours].filter((stem) => theirs.has(stem)).length;
  return a.problem === b.problem || (shared > 1 && shared * 2 >= Math.min(ours.size, theirs.size));
}

async function isSameDefect(stronger: Checked, weaker: Checked, cures: Cures): Promise<boolean> {
  const [{ finding: a, spot: here }, { finding: b, spot: there }] = [stronger, weaker];
  if (a.file !== b.file) return false;
  if (!here || !there) return !here && !there && a.quote === b.quote;
  if (here.line > there.lastLine || there.line > here.lastLine) return false;
  if (a.problem === b.problem) return true;
  const hasSameFix = there.fixed !== undefined && here.fixed?.equals(there.fixed) === true;
  // A reviewer that lists two findings means two, unless it repeats itself. One fix may well mend both.
  if (a.foundBy[0] === b.foundBy[0]) return hasSameFix && (a.proof === b.proof ? Boolean(a.proof) : soundAlike(a, b));
  if (hasSameFix) return true;
  if (b.verdict === 'reproduced' && (here.fixed || there.fixed)) {
    return (!here.fixed || (await cures(stronger, weaker))) && (!there.fixed || cures(weaker, stronger));
  }
  return b.proof ? a.proof === b.proof || soundAlike(a, b) : here.span === there.span || soundAlike(a, b);
}

/** One finding for each defect, the strongest first. It has the strongest verdict, and names all who found it. */
export async function mergeFindings(checked: Checked[], cures: Cures): Promise<Finding[]> {
  const groups: [Checked, ...Checked[]][] = [];
  for (const next of checked.toSorted((a, b) => byStrength(a.finding, b.finding))) {
    let home: Checked[] | undefined;
    for (const group of groups) home ??= (await isSameDefect(group[0], next, cures)) ? group : undefined;
    if (home) home.push(next);
    else groups.push([next]);
  }
  const merged = groups.map(([{ finding }, ...rest]): Finding => {
    const duplicates = rest.map((other) => other.finding);
    const foundBy = [...new Set([finding, ...duplicates].flatMap((each) => each.foundBy))];
    return rest.length > 0 ? { ...finding, foundBy, duplicates } : finding;
  });
  return merged.sort(byStrength);
}
