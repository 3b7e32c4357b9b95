import { expect, test } from 'vitest';
import { Scheduler } from '../../src/jobs/batch/scheduler.ts';
import { batchEnding, isFinished } from '../../src/jobs/state.ts';

const settled = () => new Promise(setImmediate);

/** A scheduler over tasks whose statuses the test sets. `afters` maps each task to those that it comes after. */
function schedule(afters, conclude = async () => {}) {
  const blank = { status: 'running', steps: 1, usage: { inputTokens: 1 }, earlierRuns: [] };
  const tasks = Object.fromEntries(
    Object.entries(afters).map(([id, after]) => [id, { ...blank, id, taskId: id, spec: { after } }]),
  );
  const followers = new Set();
  const stopper = new AbortController();
  const run = {
    record: { tasks: Object.keys(tasks), status: 'running' },
    signal: stopper.signal,
    start() {},
    log() {},
    progress: (update) => Object.assign(run.record, update),
    ask: ({ asks }) => run.progress({ status: asks ? 'needs_input' : 'running' }),
  };
  const set = (id, status) => {
    tasks[id] = { ...tasks[id], status };
    for (const follower of [...followers]) follower();
    return settled();
  };
  const conclusions = [];
  const scheduler = new Scheduler(run, {
    read: async (id) => tasks[id],
    follow: (id, onChange) =>
      new Promise((resolve) => {
        const follower = () => (isFinished(tasks[id]) ? followers.delete(follower) && resolve() : onChange(tasks[id]));
        followers.add(follower);
        follower();
      }),
    requeue: async (id) => Boolean(set(id, 'queued')),
    tell: () => true,
    kill: (id) => set(id, isFinished(tasks[id]) ? tasks[id].status : 'killed'),
    async conclude(latest) {
      conclusions.push(latest.map(({ status }) => status).join());
      await conclude();
      return batchEnding(run.record, latest);
    },
  });
  const takeUp = (id) => {
    void set(id, 'running');
    return scheduler.taskChanged(id);
  };
  return { run, tasks, set, takeUp, conclusions, stopper, result: scheduler.work() };
}

test('a task that is taken up again is waited for, and those that it held back are queued again', async () => {
  const { tasks, set, takeUp, conclusions, result } = schedule({ a: [], b: ['a'], c: ['b'], slow: [] });
  await set('a', 'verify_failed');
  await set('b', 'skipped');
  await set('c', 'skipped');
  expect(tasks.b.status).toBe('skipped');

  takeUp('a');
  await set('slow', 'done');
  expect([tasks.b.status, tasks.c.status, conclusions]).toEqual(['queued', 'queued', []]);
  for (const id of ['a', 'b', 'c']) await set(id, 'done');
  expect((await result).status).toBe('done');
  expect(conclusions).toEqual(['done,done,done,done']);
});

test('a conclusion is reached afresh if a task changed meanwhile, and a later change is refused', async () => {
  let endVerify;
  const verifying = new Promise((resolve) => {
    endVerify = resolve;
  });
  const { set, takeUp, conclusions, result } = schedule({ a: [] }, () => verifying);
  await set('a', 'done');
  expect(takeUp('a')).toBe(true);
  endVerify();
  await set('a', 'conflict');
  expect((await result).status).toBe('conflict');
  expect(conclusions).toEqual(['done', 'conflict']);
  expect(takeUp('a')).toBe(false);
});

test('a batch asks while any task does, sums them up, and takes them with it when it is stopped', async () => {
  const { run, tasks, set, stopper, result } = schedule({ a: [], b: [] });
  await set('a', 'needs_input');
  expect(run.record.status).toBe('needs_input');
  await set('a', 'done');
  expect(run.record.status).toBe('running');

  stopper.abort(new Error('stopped'));
  await expect(result).rejects.toThrow('stopped');
  expect([tasks.a.status, tasks.b.status]).toEqual(['done', 'killed']);
  expect(run.record).toMatchObject({ steps: 2, usage: { inputTokens: 2 } });
});
