import { expect, test } from 'vitest';
import { batchEnding, ending, hasFailed, isFinished, needsLook, queuedRun, transition } from '../../src/jobs/state.ts';

const after = (...events) => events.reduce(transition, { id: 'job_00000000', ...queuedRun('first') });
const started = { type: 'started' };
const ended = (result) => ({ type: 'ended', ending: result });
const EVENTS = {
  started,
  asks: { type: 'asks', asks: true, question: 'Which?' },
  ended: ended(ending.done()),
  resumed: { type: 'resumed', owner: 'second' },
  applied: { type: 'applied' },
};

test.for([
  ['queued', [], { started: 'running', ended: 'done' }],
  ['running', [started], { asks: 'needs_input', ended: 'done' }],
  ['needs_input', [started, EVENTS.asks], { asks: 'needs_input', ended: 'done' }],
  ['done', [started, EVENTS.ended], { resumed: 'queued', applied: 'done' }],
  ['ready', [started, ended(ending.ready('The branch moved.'))], { resumed: 'queued', applied: 'done' }],
  ['verify_failed', [started, ended(ending.verifyFailed('No.'))], { resumed: 'queued', applied: 'verify_failed' }],
])('a job that is %s takes only its own events', ([status, history, allowed]) => {
  const record = after(...history);
  expect(record.status).toBe(status);
  for (const [name, event] of Object.entries(EVENTS)) {
    if (allowed[name]) expect(transition(record, event).status).toBe(allowed[name]);
    else expect(() => transition(record, event)).toThrow('cannot happen');
  }
  expect(record.status).toBe(status);
});

test('an ending drops the question, and a new run starts blank but remembers the last', () => {
  const killed = { ...after(started, EVENTS.asks, ended(ending.killed('you'))), steps: 3, usage: { inputTokens: 5 } };
  expect(killed).toMatchObject({ question: undefined, failure: 'Killed by you. message_job takes it up again.' });
  expect(killed.advice).toContainEqual({ tool: 'message_job' });
  expect(transition(killed, EVENTS.resumed)).toMatchObject({
    owner: 'second',
    steps: 0,
    failure: undefined,
    endedAt: undefined,
    earlierRuns: [{ status: 'killed', steps: 3, usage: { inputTokens: 5 } }],
  });
});

test('`ready` has ended without failing, and needs a look only where it gives a reason', () => {
  const [asked, unasked] = [ending.ready(), ending.ready('Why.')].map((result) => after(ended(result)));
  expect([isFinished(asked), hasFailed(asked), needsLook(asked), needsLook(unasked)]).toEqual([
    true,
    false,
    false,
    true,
  ]);
});

test.for([
  ['all', ['done', 'done'], 'done'],
  ['all', ['skipped', 'done', 'conflict', 'error'], 'conflict'],
  ['all', ['ready', 'skipped'], 'ready'],
  ['all', ['ready', 'blocked'], 'blocked'],
  ['race', ['killed', 'done'], 'done'],
  ['race', ['unchanged', 'verify_failed'], 'verify_failed'],
  ['race', ['unchanged', 'unchanged'], 'unchanged'],
  ['race', ['verify_failed', 'ready'], 'ready'],
])('a batch of kind %s with tasks %j is %s', ([kind, statuses, expected]) => {
  const tasks = statuses.map((status, index) => ({ status, taskId: `t${index}` }));
  expect(batchEnding({ batch: { kind } }, tasks).status).toBe(expected);
});
