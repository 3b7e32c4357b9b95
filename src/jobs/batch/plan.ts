import { posix, relative } from 'node:path';
import { advice, field } from '../../system/advice.ts';
import { CrewError, toCrewError } from '../../system/errors.ts';
import { resolveTyped, withSlashes } from '../../system/files.ts';
import { pacer } from '../../system/pacer.ts';
import { earlierOverlaps } from '../../workspace/owns.ts';
import type { Caller } from '../caller.ts';
import { checkPromptSize, LIMITS } from '../plan/limits.ts';
import { type Plan, planTask } from '../plan/plan.ts';
import { buildPrompt, type Prompt, weighPrompt } from '../plan/prompt.ts';
import { writingFieldsOf } from '../plan/rights.ts';
import type { Batch, BatchTask } from '../plan/task.ts';

export interface Step extends Plan {
  id: string;
  /** For lists of jobs. Default: the start of its prompt. */
  summary?: string;
  /** Tasks that must succeed first. */
  after: string[];
  /** Tasks that own some of the same files, and must only be over. */
  behind: string[];
  /** Absent for a task with `after`, whose files may not exist yet. */
  prompt?: Prompt;
}

type NamedTask = BatchTask & { id: string };

const refuse = (happened: string, next: string): CrewError =>
  new CrewError('bad_input', happened, `${next} Nothing was started.`);

/** The given order, except that each task comes after those it names. */
function sorted(tasks: NamedTask[]): NamedTask[] {
  const byId = new Map<string, NamedTask>();
  for (const task of tasks) {
    if (byId.has(task.id)) throw refuse(`Two tasks have the id "${task.id}".`, 'Give each its own.');
    if (task.id === 'lead') throw refuse('The id "lead" stands for whoever asked.', 'Choose another.');
    byId.set(task.id, task);
  }
  const ordered = new Set<NamedTask>();
  const path = new Set<string>();
  const place = (task: NamedTask): void => {
    if (ordered.has(task)) return;
    if (path.has(task.id)) throw refuse(`\`after\` forms a cycle: ${[...path, task.id].join(' → ')}.`, 'Break it.');
    path.add(task.id);
    for (const id of task.after ?? []) {
      const earlier = byId.get(id);
      if (!earlier) throw refuse(`Task ${task.id} is \`after\` "${id}", and no task has that id.`, 'Correct it.');
      place(earlier);
    }
    path.delete(task.id);
    ordered.add(task);
  };
  tasks.forEach(place);
  return [...ordered];
}

const withoutBlanks = <Fields extends object>(fields: Fields): Fields =>
  Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined)) as Fields;

const needsOne = ({ race, best }: Batch): boolean => Boolean(race || best);

/** The batch's `reviewer` is for its writers, and makes no writer of a reader. */
const writersReviewer = (task: NamedTask, { reviewer }: Batch): string | undefined =>
  writingFieldsOf(task).length > 0 ? reviewer : undefined;

async function planStep(task: NamedTask, batch: Batch, folder: string, caller: Caller): Promise<Step> {
  const whole = {
    land: task.writable === false ? undefined : batch.land,
    // These are named from the batch's folder, which need not be the task's.
    files: batch.files?.map((path) => resolveTyped(folder, path)),
    diff: batch.diff,
    // Findings can rank candidates only if all are reviewed.
    reviewer: batch.best
      ? (batch.reviewer ?? batch.tasks.find(({ reviewer }) => reviewer)?.reviewer)
      : writersReviewer(task, batch),
    ...withoutBlanks(task),
    ...(batch.best && { land: false }),
    working_directory: resolveTyped(folder, task.working_directory ?? '.'),
    contract: [batch.contract, task.contract].filter(Boolean).join('\n\n'),
    // Where only one result counts, so the batch's verify is what each has to pass.
    verify: needsOne(batch) && batch.verify ? bothCommands(task.verify, batch.verify) : task.verify,
  };
  const plan = await planTask(task.agent, whole, caller);
  // A task that writes only by the batch's default may well be a reader.
  if (!needsOne(batch) && whole.land === false && writingFieldsOf({ ...whole, land: task.land }).length === 0)
    plan.spec.mayChangeNothing = true;
  const after = task.after ?? [];
  if (needsOne(batch) && (after.length > 0 || (plan.spec.rights.write && !plan.spec.isolated))) {
    const who = batch.race ? 'Tasks in a race' : 'Candidates';
    throw refuse(
      `${who} start together, each in a private copy.`,
      after.length > 0 ? 'Drop `after`.' : 'Let none write in place.',
    );
  }
  if (batch.best && !plan.spec.verify && !plan.spec.reviewer) {
    const next = advice`Give ${field('verify')}, which runs their tests, or a ${field('reviewer')}.`;
    throw new CrewError('bad_input', advice`${field('best')} has nothing to tell the candidates apart by.`, next);
  }
  return { ...plan, id: task.id, after, behind: [] };
}

const bothCommands = (first: string | undefined, second: string): string =>
  first && first !== second ? `(${first}\n) && (${second}\n)` : second;

function queueOverlaps(steps: Step[], folder: string): void {
  const overlaps = earlierOverlaps(
    steps.map((step) => {
      const prefix = withSlashes(relative(folder, step.folder));
      return step.spec.rights.owns?.map((glob) => posix.join(prefix, glob)) ?? [];
    }),
  );
  for (const [index, step] of steps.entries()) {
    // A task that another of them waits for need not be named, or a thousand tasks would hold half a million names.
    const awaited = new Set<number>();
    for (const earlier of [...(overlaps[index] ?? [])].sort((a, b) => b - a)) {
      if (awaited.has(earlier)) continue;
      step.behind.push(steps[earlier]?.id ?? '');
      for (const before of overlaps[earlier] ?? []) awaited.add(before);
    }
  }
}

async function namingTask<T>(id: string, check: () => T | Promise<T>): Promise<T> {
  try {
    return await check();
  } catch (error) {
    const { code, advice } = toCrewError(error);
    throw new CrewError(code, `Task ${id}:`, advice);
  }
}

const checkSum = (bytes: number): void =>
  checkPromptSize(bytes, "The sum of the batch's prompts", LIMITS.batchPromptBytes);

/** Checks every task before any starts, and weighs them all before it reads a file. */
export async function planBatch(batch: Batch, folder: string, caller: Caller): Promise<Step[]> {
  if (batch.race && batch.best) throw refuse('A batch is either a `race` or picks the `best`.', 'Drop one of the two.');
  const steps: Step[] = [];
  const pace = pacer();
  let size = 0;
  for (const task of sorted(batch.tasks.map((task, index) => ({ ...task, id: task.id ?? String(index + 1) })))) {
    const step = await namingTask(task.id, () => planStep(task, batch, folder, caller));
    size += await namingTask(step.id, () => weighPrompt(step.task, step.spec));
    checkSum(size);
    steps.push(step);
    await pace();
  }
  size = 0;
  for (const step of steps.filter(({ after }) => after.length === 0)) {
    step.prompt = await namingTask(step.id, () => buildPrompt(step.task, step.spec, step.folder));
    // Only now are the diffs known.
    size += Buffer.byteLength(step.prompt.words + step.prompt.attached);
    checkSum(size);
    await pace();
  }
  if (!needsOne(batch)) queueOverlaps(steps, folder);
  return steps;
}

/** Two tasks that own just the same files and are in no order. They may be meant as rivals. */
export function sameOwners(steps: Step[]): [string, string] | undefined {
  const owners = new Map<string, string>();
  for (const { id, folder, after, spec } of steps) {
    if (!spec.rights.owns || after.length > 0) continue;
    const key = JSON.stringify([folder, spec.rights.owns.toSorted()]);
    const first = owners.get(key);
    if (first !== undefined) return [first, id];
    owners.set(key, id);
  }
  return undefined;
}
