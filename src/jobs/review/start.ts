import { existsSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { BUILT_IN_AGENTS } from '../../agents/registry.ts';
import type { Worker } from '../../agents/workers.ts';
import type { LoadedConfig } from '../../config/load.ts';
import { advice, field, tool } from '../../system/advice.ts';
import { CrewError } from '../../system/errors.ts';
import { writeAtomic } from '../../system/files.ts';
import { clipMiddle, oneLine } from '../../system/text.ts';
import { pinVersion, type Version } from '../../workspace/index.ts';
import { beginBatch } from '../batch/batch.ts';
import type { Step } from '../batch/plan.ts';
import type { Caller } from '../caller.ts';
import type { Owner } from '../owners/owner.ts';
import { configFor } from '../plan/config.ts';
import { jobNamedBy } from '../plan/job-diff.ts';
import { requireUserFolder, resolveFor, workingDirectory } from '../plan/paths.ts';
import { type Plan, planTask, reviewerNamed } from '../plan/plan.ts';
import { buildPrompt, section } from '../plan/prompt.ts';
import type { Review, Task } from '../plan/task.ts';
import type { Identity, TaskRecord } from '../record.ts';
import type { Run } from '../run/run.ts';
import { admit, newJobId, type Started } from '../start.ts';
import { requireEnded } from '../state.ts';
import { jobFile, readLog } from '../store/files.ts';
import { workerStatuses } from '../workers.ts';
import { type Assignment, briefFor } from './brief.ts';
import { splitDiff } from './patch.ts';
import { type Subject, subjectInFiles, subjectInGit, subjectInWork, subjectSince } from './subject.ts';

/** About 50,000 tokens. Vendors take more, but a reviewer needs room to read the code around it. */
const PART_LENGTH = 200_000;

/** A character for each token fills about a third of a context. */
const partLengthFor = async ({ agent, profile, config }: Worker): Promise<number> =>
  Math.min(PART_LENGTH, (await agent.contextTokens?.(profile, config)) ?? PART_LENGTH);

/** Every vendor that is ready, but the caller's own. Else the local worker. */
async function defaultReviewers(config: LoadedConfig, caller: Caller): Promise<string[]> {
  const ready = (await workerStatuses(config)).filter((worker) => worker.ready && !worker.agent);
  const names = BUILT_IN_AGENTS.map(({ name }) => name).filter((name) => ready.some((one) => one.name === name));
  const vendors = names.filter((name) => name !== 'local' && name !== caller.agent);
  if (vendors.length > 0 || names.includes('local')) return vendors.length > 0 ? vendors : ['local'];
  const next = advice`${tool('list_workers')} says why. Or name a reviewer in ${field('agents')}.`;
  throw new CrewError('refused', 'No other agent is ready to review.', next);
}

type Reading = Pick<Task, 'files' | 'directories' | 'timeout_ms'>;

async function planReviewer(name: string, folder: string, reading: Reading, caller: Caller): Promise<Plan> {
  const worker = await reviewerNamed(name, configFor(folder, caller));
  const task = { ...reading, prompt: '', worker: worker.name, working_directory: folder };
  return planTask(worker.agent.name, task, caller);
}

interface Start extends Pick<Assignment, 'focus' | 'intent'> {
  subject: Subject;
  /** By the names under which they were asked for. */
  reviewers: Map<string, Plan>;
  identity: Pick<Identity, 'folder' | 'summary'> & Partial<Identity>;
}

/** Each reviewer gets a task for each part of the diff. */
async function beginReview(owner: Owner, start: Start, caller: Caller): Promise<Required<Started>> {
  const { subject, reviewers, identity, focus, intent } = start;
  const { diff, version, base, notes } = subject;
  const steps: (Step & { name: string; paths?: string[] })[] = [];
  for (const [name, plan] of reviewers) {
    const parts = diff === undefined ? [undefined] : splitDiff(diff, await partLengthFor(plan.worker));
    for (const [index, share] of parts.entries()) {
      const part = parts.length > 1 ? { number: index + 1, of: parts.length } : undefined;
      const task = { ...plan.task, prompt: briefFor({ hasDiff: share !== undefined, part, focus, intent }) };
      const prompt = await buildPrompt(task, plan.spec, plan.folder);
      if (share) prompt.attached += section('diff', '', share.text);
      const id = part ? `${name}/${part.number}` : name;
      steps.push({
        ...plan,
        task,
        prompt,
        id,
        summary: identity.summary,
        name,
        paths: share?.paths,
        after: [],
        behind: [],
      });
    }
  }
  admit(owner, steps.length, caller);

  const id = newJobId();
  const pinned = pinVersion(id, version, base);
  const pinnedSteps = steps.map(({ name, paths, ...step }) => ({
    ...step,
    spec: { ...step.spec, isolated: true, autoSave: false, review: { name, paths, pinned } },
  }));
  const prepare = (run: Run): void => {
    run.store(() => writeAtomic(jobFile(id, 'reviewed.patch'), diff ?? ''));
    for (const note of notes) run.note(note);
  };
  const batch = { kind: 'review', pinned } as const;
  return beginBatch(
    owner,
    { identity: { ...identity, id, agent: 'review' }, batch, steps: pinnedSteps, prepare },
    caller,
  );
}

const INTENT_SHOWN = 8000;

/** The prompt with which a job was started, so that what it was asked for is not taken for a defect. */
const taskOf = (id: string): string =>
  clipMiddle(readLog(id).find((entry) => entry.type === 'asked')?.prompt ?? '', INTENT_SHOWN);

/** For a task's `reviewer`. */
export async function reviewWork(writer: Run<TaskRecord>, before: string, work: Version): Promise<Run> {
  const { job, caller, signal } = writer;
  const { id, folder, depth, project, spec } = writer.record;
  const { reviewer = '', rights, timeoutMs } = spec;
  const plan = await planReviewer(reviewer, folder, { directories: rights.directories, timeout_ms: timeoutMs }, caller);
  const subject = await subjectSince(before, work);
  const identity = { folder, project, parent: id, depth: depth + 1, summary: `Review of ${id}` };
  signal.throwIfAborted();
  const start = { subject, reviewers: new Map([[reviewer, plan]]), identity, intent: taskOf(id) };
  return (await beginReview(job.owner, start, caller)).run;
}

export async function startReview(owner: Owner, review: Review, caller: Caller): Promise<Started> {
  const { diff, files, focus, agents } = review;
  const author = jobNamedBy(diff, caller);
  if (author) {
    requireEnded(author);
    if (!caller.member) requireUserFolder(owner.job(author.id), 'Name');
  }
  const folder = workingDirectory(author?.folder ?? review.working_directory, caller);
  // A module is often a folder.
  const isFolder = (path: string): boolean => existsSync(path) && statSync(path).isDirectory();
  const reading = {
    files: files?.map((entry) => (isFolder(resolveFor(caller, folder, entry)) ? join(entry, '**') : entry)),
  };
  const reviewers = new Map<string, Plan>();
  for (const name of agents ?? (await defaultReviewers(configFor(folder, caller), caller))) {
    reviewers.set(name, await planReviewer(name, folder, reading, caller));
  }

  const [{ spec }] = [...reviewers.values()] as [Plan];
  const options = { showing: spec.rights, onlyFolder: Boolean(review.working_directory || caller.member) };
  const readSubject = (): Promise<Subject> => {
    if (author) return subjectInWork(author.work, options);
    return files && !diff ? subjectInFiles(folder, options) : subjectInGit(folder, diff, options);
  };
  const identity = { folder, summary: oneLine(`Review of ${diff ?? files?.join(', ') ?? "the branch's changes"}`) };
  const intent = author && taskOf(author.id);
  return beginReview(owner, { subject: await readSubject(), reviewers, identity, focus, intent }, caller);
}
