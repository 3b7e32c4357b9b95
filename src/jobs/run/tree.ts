import type { Usage } from '../../agents/agent.ts';
import type { Config } from '../../config/schema.ts';
import { CrewError } from '../../system/errors.ts';
import type { Job } from '../job.ts';
import { addUsage, type JobRecord, sumUsage, totalUsage } from '../record.ts';
import { ending } from '../state.ts';
import type { Run } from './run.ts';

// A tree is a job that a host asked for, with all the jobs under it. Its size and its spending have limits.

export interface Tree {
  spent: Usage;
  /** For each task that a host asked for: its descendants and their follow-ups, and itself. */
  sizes: Map<Job, number>;
}

function spentUnder(job: Job, record: JobRecord | undefined = job.recordIfSound): Usage {
  if (!record) return {};
  if (record.tasks) return sumUsage(record.tasks.map((id) => spentUnder(job.owner.job(id))));
  return addUsage(totalUsage(record), record.delegatedUsage);
}

function treeOf(job: Job): Tree {
  const top = job.lineage().at(-1) as Job;
  top.tree ??= { spent: spentUnder(top), sizes: new Map() };
  return top.tree;
}

/** Before a follow-up: another process may have run some of the tree meanwhile. */
export function recountTree(job: Job): void {
  const top = job.lineage().at(-1) as Job;
  if (!top.run && top.children.size === 0) top.tree = undefined;
}

/** Counts jobs that the agent of `parent` starts. A follow-up counts too, since it could also loop. */
export function growTree(parent: Job, count: number, limit: number): void {
  const first = parent.lineage().find(({ recordIfSound }) => (recordIfSound?.depth ?? 1) === 1) ?? parent;
  const { sizes } = treeOf(parent);
  const size = (sizes.get(first) ?? 1) + count;
  if (size > limit) throw new CrewError('refused', `This tree may have ${limit} jobs in all.`, 'Do the rest yourself.');
  sizes.set(first, size);
}

export function spend(run: Run, usage: Usage): void {
  const [, ...above] = run.job.lineage();
  const { tree } = above.at(-1) ?? run.job;
  if (tree) tree.spent = addUsage(tree.spent, usage);
  run.progress({ usage: addUsage(run.record.usage, usage) });
  for (const { run: parent } of above) {
    if (parent?.record.spec) parent.progress({ delegatedUsage: addUsage(parent.record.delegatedUsage ?? {}, usage) });
  }
}

/** Stops a run that is about to spend more than the budget allows. An answer that crosses the line still counts. */
export function stopIfOverBudget(run: Run, { budget }: Config): void {
  if (!budget) return;
  const { inputTokens = 0, outputTokens = 0, costUsd = 0 } = treeOf(run.job).spent;
  if (budget.tokens && inputTokens + outputTokens >= budget.tokens) {
    void run.stop(ending.overBudget(`${budget.tokens} tokens`));
  } else if (budget.usd && costUsd >= budget.usd) void run.stop(ending.overBudget(`$${budget.usd}`));
}
