import { readText, writeAtomic } from '../../system/files.ts';
import { writeToAidocs } from '../../workspace/answer-files.ts';
import { pinnedVersion } from '../../workspace/index.ts';
import { attachmentsOf } from '../plan/attachments.ts';
import { configFor } from '../plan/config.ts';
import { callerMayWrite } from '../plan/rights.ts';
import type { BatchRecord, TaskRecord } from '../record.ts';
import type { Run } from '../run/run.ts';
import { type Ending, isDone, reviewEnding } from '../state.ts';
import { jobFile } from '../store/files.ts';
import { hasReport, readReport } from './claims.ts';
import type { Finding, ReviewerResult, ReviewResult } from './findings.ts';
import { judge, type SignedClaim } from './judge.ts';
import { Prover } from './proofs.ts';
import { reviewerRights } from './reviewer.ts';
import { savedReport } from './saved-report.ts';

/** The answers of those of its runs that went well. */
function answersOf({ job }: Run, task: TaskRecord): string[] {
  const reviewer = job.owner.job(task.id);
  return [...task.earlierRuns, task].flatMap((run, index) =>
    isDone(run) ? reviewer.answerOf({ ...task, earlierRuns: task.earlierRuns.slice(0, index) }) : [],
  );
}

/** A follow-up adds to a reviewer's findings. It replaces only one that it quotes again, unless that had the only proof. */
function claimsIn(answers: string[], by: string): SignedClaim[] {
  return answers.reduce((earlier: SignedClaim[], answer) => {
    const { claims } = readReport(answer);
    const stands = (old: SignedClaim): boolean =>
      old.proof !== undefined || !claims.some(({ file, quote }) => file === old.file && quote === old.quote);
    return [...earlier.filter(stands), ...claims.map((claim) => ({ ...claim, by }))];
  }, []);
}

interface Heard {
  task: TaskRecord;
  claims: SignedClaim[];
  result: ReviewerResult;
  hasAnswered: boolean;
}

function hear(run: Run, task: TaskRecord): Heard {
  const answers = answersOf(run, task);
  // After a fallback or a handover this is no longer the one who was asked.
  const name = task.worker ?? task.agent;
  const report = answers.findLast(hasReport) ?? answers[0];
  const text = report !== undefined && readReport(report).fault ? report : undefined;
  const result = { name, job: task.id, status: task.status, failure: task.failure, text };
  return { task, claims: claimsIn(answers, name), result, hasAnswered: answers.length > 0 };
}

/** A file is reviewed once one reviewer has been through every part that holds some of it. */
function unreviewedFiles(heard: Heard[]): string[] {
  const shares = heard.flatMap(({ task, hasAnswered }) =>
    (task.spec.review?.paths ?? []).map((path) => ({ path, name: task.spec.review?.name, hasAnswered })),
  );
  const key = ({ name, path }: (typeof shares)[number]): string => `${name}\0${path}`;
  const missed = new Set(shares.filter(({ hasAnswered }) => !hasAnswered).map(key));
  const reviewed = new Set(shares.filter((share) => !missed.has(key(share))).map(({ path }) => path));
  return [...new Set(shares.map(({ path }) => path))].filter((path) => !reviewed.has(path));
}

async function check(run: Run<BatchRecord>, claims: SignedClaim[], { spec }: TaskRecord): Promise<Finding[]> {
  const { caller, record, signal } = run;
  const pinned = spec.review?.pinned;
  if (!pinned || claims.length === 0) return [];
  run.progress({ activity: 'checking the findings' });
  const rights = reviewerRights(spec, caller, record.folder);
  const version = await pinnedVersion(pinned, { showing: rights, signal });
  const diff = readText(jobFile(record.id, 'reviewed.patch')) ?? '';
  const prover = new Prover(rights, configFor(spec.userFolder, caller), signal);
  const files = (await attachmentsOf(spec, record.folder).catch(() => [])).map(({ path }) => path);
  return judge(claims, { pinned, version, diff, files, prover, signal });
}

function save(run: Run<BatchRecord>, result: ReviewResult): void {
  const { id, folder, summary, parent } = run.record;
  // Not through `store`: a review whose findings are lost must fail.
  writeAtomic(jobFile(id, 'findings.json'), JSON.stringify(result));
  run.answer = savedReport(summary, result);
  writeAtomic(jobFile(id, 'review.md'), run.answer);
  const hasNews = result.findings.length > 0 || result.reviewers.some(({ text }) => text);
  if (!hasNews || parent || !callerMayWrite(run.caller, folder)) return;
  try {
    run.progress({ savedTo: writeToAidocs(folder, `review-${id}.md`, run.answer) });
  } catch {
    // The reply then points to the job's own copy of the report.
  }
}

/** Checks what the reviewers have reported, once all of them have ended. */
export async function concludeReview(run: Run<BatchRecord>, tasks: TaskRecord[]): Promise<Ending> {
  const first = tasks[0] as TaskRecord;
  const heard = tasks.map((task) => hear(run, task));
  const claims = heard.flatMap((each) => each.claims);
  const findings = await check(run, claims, first);
  const unreviewed = unreviewedFiles(heard);
  const reviewers = heard.map(({ result }) => result);
  const complete = reviewers.every((reviewer) => isDone(reviewer) && reviewer.text === undefined);
  save(run, { findings, reviewers, unreviewed, complete });
  const silent = heard.filter(({ hasAnswered }) => !hasAnswered).map(({ task }) => task);
  return reviewEnding(tasks, silent, unreviewed);
}
