import {
  type Finding,
  isInconclusive,
  type JobRecord,
  MEANING,
  placeOf,
  type ReviewResult,
  soundAlike,
  VERDICTS,
  withVerdict,
} from '../jobs/index.ts';
import { type Advice, advice, tool } from '../system/advice.ts';
import { oneLine, plural, someOf, spelledOut } from '../system/text.ts';
import { headline, spending } from './headline.ts';
import { fitBytes } from './preview.ts';

// Findings as text: of a review, of a task's `reviewer`, and the ranking of `best`.

const PROBLEM_LENGTH = 300;
const SHORTEST_PROBLEM = 60;
const MOST_UNPROVED = 20;
const UNREADABLE_BYTES = 8000;

function findingLine(finding: Finding, length: number): string {
  const { verdict, severity, foundBy, problem, runs, duplicates = [] } = finding;
  const line = `${verdict} ${oneLine(spelledOut(placeOf(finding)), 200)} ${severity} (${foundBy.join(', ')}): ${oneLine(problem, length)}`;
  const hindrance = verdict === 'unproved' && runs.find((run) => run.hindrance)?.hindrance;
  // One that was merged for its place or its fix may yet be about something else.
  const isShown = (other: Finding): boolean =>
    other.verdict === 'reproduced' || (other.verdict === 'unproved' && length === PROBLEM_LENGTH);
  const unlike = duplicates.filter((other) => isShown(other) && !soundAlike(finding, other));
  const more = [
    hindrance && `Its proof could not run: ${oneLine(hindrance, length)}`,
    ...unlike.map(
      (other) => `${other.foundBy[0]} adds: ${oneLine(other.problem, Math.max(length / 2, SHORTEST_PROBLEM))}`,
    ),
  ].filter(Boolean);
  return more.length > 0 ? `${line}\n  ${more.join(' ')}` : line;
}

const meaningFor = (findings: Finding[]): string[] => (withVerdict(findings, 'reproduced').length > 0 ? [MEANING] : []);

const sizeOf = (lines: string[]): number => Buffer.byteLength(lines.join('\n')) + 1;

/** Every reproduced finding, shortened if it must be, and as many unproved ones as fit. */
function findingLines(findings: Finding[], room: number): string[] {
  const reproduced = withVerdict(findings, 'reproduced');
  const unproved = withVerdict(findings, 'unproved');
  let lines = reproduced.map((finding) => findingLine(finding, PROBLEM_LENGTH));
  if (sizeOf(lines) > room) lines = reproduced.map((finding) => findingLine(finding, SHORTEST_PROBLEM));
  for (const finding of unproved.slice(0, MOST_UNPROVED)) {
    const longer = [...lines, findingLine(finding, PROBLEM_LENGTH)];
    if (sizeOf(longer) > room) break;
    lines = longer;
  }
  const rest = reproduced.length + unproved.length - lines.length;
  return [...lines, ...(rest > 0 ? [`${rest} more unproved are in the report.`] : [])];
}

/** `done` alone would pass for a whole review. */
export function reviewHeadline(record: JobRecord, result: ReviewResult): string {
  const isWhole = result.complete && !isInconclusive(result);
  return headline({ ...record, agent: isWhole ? 'review' : 'incomplete review', steps: 0 });
}

/** Only a review that every reviewer finished and that found nothing says "No findings". */
export function reviewSummary({ findings, reviewers, complete }: ReviewResult): string {
  const counts = VERDICTS.flatMap((verdict) => {
    const { length } = withVerdict(findings, verdict);
    return length > 0 ? `${length} ${verdict}` : [];
  });
  const found = counts.length > 0 ? `Findings: ${counts.join(', ')}.` : '';
  if (complete) return found || 'No findings.';
  const readable = reviewers.filter(({ status, text }) => status === 'done' && text === undefined).length;
  const share = `: ${readable} of ${plural(reviewers.length, 'report')} could be checked`;
  return `Incomplete${readable < reviewers.length ? share : ''}. ${found}`.trim();
}

/** Where there is a report, that has the jobs of the reviewers that worked. */
function reviewerLines({ reviewers }: ReviewResult, hasReport: boolean): string[] {
  const named = ({ name, job }: (typeof reviewers)[number]): string => `${name} (${job})`;
  const worked = reviewers.filter(({ status }) => status === 'done');
  const failed = reviewers.filter(({ status }) => status !== 'done');
  return [
    ...failed.slice(0, 10).map((one) => `failed: ${named(one)} ${one.status}: ${oneLine(one.failure ?? '', 300)}`),
    ...(failed.length > 10 ? [`failed too: ${someOf(failed.slice(10).map(named))}`] : []),
    ...(worked.length > 0 && !hasReport ? [`reviewers: ${someOf(worked.map(named))}`] : []),
  ];
}

/** What a review that has ended says, in about `room` bytes. `report` is where the whole of it is. */
export function reviewLines(result: ReviewResult, report: string, room: number): string[] {
  const { findings, reviewers } = result;
  const unreadable = reviewers.filter(({ text }) => text !== undefined);
  const hasReport = findings.length + unreadable.length > 0;
  const around = [
    ...meaningFor(findings),
    ...reviewerLines(result, hasReport),
    ...(hasReport ? [`report: ${spelledOut(report)}`] : []),
  ];
  const left = room - sizeOf(around) - 200;
  const listed = findingLines(findings, unreadable.length > 0 ? left / 2 : left);
  const share = Math.min(UNREADABLE_BYTES, (left - sizeOf(listed)) / unreadable.length - 100);
  const texts = unreadable.map(
    ({ name, text = '' }) =>
      `\nThe report of ${name} could not be read, so this is unchecked:\n${fitBytes(text, Math.max(200, share))}`,
  );
  return [reviewSummary(result), ...listed, ...around, ...texts];
}

/** How a task's work stands with its `reviewer`. */
export function reviewedLines({ reviewed }: JobRecord): Advice[] {
  if (!reviewed?.job) return [];
  const { job, usage = {}, findings, mended, failure } = reviewed;
  const count = (verdict: Finding['verdict'], word: string): string | false => {
    const { length } = withVerdict(findings, verdict);
    return length > 0 && `${length} ${word}`;
  };
  const counts = [
    failure && 'incomplete',
    mended > 0 && `${mended} reproduced and mended`,
    count('reproduced', 'reproduced and not mended'),
    count('unproved', 'unproved'),
  ].filter(Boolean);
  const more = counts.length > 0 ? advice`; ${tool('wait_job')} for ${job} has the whole review` : '';
  const outcome = [counts.join(', ') || 'nothing found that holds', ...spending(usage)].join(' · ');
  return [advice`review: ${outcome}${more}`, ...findingLines(findings, 3000), ...meaningFor(findings)];
}

export function rankingLines({ ranking = [], status }: JobRecord): Advice[] {
  if (ranking.length === 0) return [];
  const hasReviews = ranking.some(({ findings }) => findings !== undefined);
  const rows = ranking.map(({ task, job, passes, failsTestsOf, findings, lines }, index) => {
    const suites = passes + failsTestsOf.length;
    const fails = failsTestsOf.length > 0 ? `, fails those of ${someOf(failsTestsOf, 3)}` : '';
    const tests = suites > 0 ? `${passes} of ${suites}${fails}` : 'none';
    return [index + 1, `${task} (${job})`, tests, ...(hasReviews ? [findings ?? 'unknown'] : []), lines];
  });
  const heading = ['rank', 'task', 'new tests passed', ...(hasReviews ? ['reproduced findings'] : []), 'lines'];
  const table = [heading, ...rows].map((cells) => `| ${cells.join(' | ')} |`);
  const other = advice`To take another, ${tool('undo_job')} the one that landed, then ${tool('apply_job')}.`;
  return [...table, ...(status === 'done' && ranking.length > 1 ? [other] : [])];
}
