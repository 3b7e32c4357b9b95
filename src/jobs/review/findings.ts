import type { Status } from '../record.ts';

// What a review finds. It is stored with the job, and `--json` prints it, so fields are only ever added.

export const SEVERITIES = ['high', 'medium', 'low'] as const;

/** The strongest first. */
export const VERDICTS = ['reproduced', 'unproved', 'refuted', 'misquoted'] as const;

export type Verdict = (typeof VERDICTS)[number];

/** A finding as a reviewer reports it. */
export interface Claim {
  file: string;
  line?: number;
  quote: string;
  severity: (typeof SEVERITIES)[number];
  problem: string;
  /** A shell script that fails because of the problem. */
  proof?: string;
  /** Replaces `quote`. */
  fix?: string;
}

/** One run of a proof: on the code under review, on that with the fix, or on the code before the change. */
export interface ProofRun {
  on: 'change' | 'fix' | 'base';
  /** Null if it was stopped, as at its time limit. */
  code: number | null;
  output: string;
  /** How long it took, without making its copy. */
  ms?: number;
  /** What it needed and the sandbox did not give it. Such a run proves nothing. */
  hindrance?: string;
}

/** A claim that has been checked. Its `file` is relative to the working directory, and its `line` is the quote's. */
export interface Finding extends Claim {
  verdict: Verdict;
  /** Why it has that verdict. */
  reason: string;
  foundBy: string[];
  runs: ProofRun[];
  /** Other reports of the same defect, each with its own verdict. */
  duplicates?: Finding[];
}

export interface ReviewerResult {
  name: string;
  job: string;
  status: Status;
  /** Why its last run failed. */
  failure?: string;
  /** Its answer, where that is no report which could be read. */
  text?: string;
}

export interface ReviewResult {
  /** The strongest first. */
  findings: Finding[];
  reviewers: ReviewerResult[];
  /** Changed files that no reviewer got through. */
  unreviewed: string[];
  /** Every reviewer ended with a report that could be read. */
  complete: boolean;
}

export const withVerdict = (findings: Finding[], verdict: Verdict): Finding[] =>
  findings.filter((finding) => finding.verdict === verdict);

export const byStrength = (a: Finding, b: Finding): number =>
  VERDICTS.indexOf(a.verdict) - VERDICTS.indexOf(b.verdict) ||
  SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity) ||
  b.foundBy.length - a.foundBy.length;

export const placeOf = ({ file, line }: Claim): string => (line ? `${file}:${line}` : file);

/** Whether a defect may have been reported that could not be checked: its report was unreadable, or no proof can run. */
export const isInconclusive = ({ findings, reviewers }: ReviewResult): boolean =>
  reviewers.some(({ text }) => text !== undefined) ||
  withVerdict(findings, 'unproved').some(({ runs }) => runs.some(({ code, hindrance }) => hindrance && code === null));

/** A review in one word. It is `clean` only if all of it was done and nothing is left to read. */
export function outcomeOf(result: ReviewResult): 'reproduced' | 'incomplete' | 'unproved' | 'clean' {
  const has = (verdict: Verdict): boolean => withVerdict(result.findings, verdict).length > 0;
  if (has('reproduced')) return 'reproduced';
  if (!result.complete || isInconclusive(result)) return 'incomplete';
  return has('unproved') ? 'unproved' : 'clean';
}

export const MEANING = 'Reproduced: the proof fails and a fix cures it. Its expectation may be wrong.';
