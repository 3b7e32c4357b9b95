import fc from 'fast-check';
import stringWidth from 'string-width';
import { expect, test } from 'vitest';
import { tableLines, treeOf } from '../../src/cli/job-table.ts';
import { Pager } from '../../src/cli/watch/pager.ts';
import { queuedRun } from '../../src/jobs/state.ts';

const job = (id, more) => ({ ...queuedRun('1-gone'), id, agent: 'codex', summary: id, createdAt: 0, ...more });

test('jobs hang under their parents, the newest tree first and a batch in its own order', () => {
  const rows = treeOf([
    job('second', { parent: 'batch' }),
    job('helper', { parent: 'first' }),
    job('first', { parent: 'batch' }),
    job('batch', { tasks: ['first', 'second'], createdAt: 1 }),
    job('orphan', { parent: 'pruned', createdAt: 2 }),
  ]);

  expect(rows.map(({ branch, record }) => branch + record.id)).toEqual([
    'orphan',
    'batch',
    '├ first',
    '│ └ helper',
    '└ second',
  ]);
});

test('no text makes a row wider than the terminal, or brings a control character into it', () => {
  const text = fc.string({
    unit: fc.constantFrom('a', ' ', '한', '😀', '\n', '\t', '\r', '\x1b[2J', '\x9b'),
    size: 'large',
  });
  const property = fc.property(
    text,
    text,
    text,
    fc.integer({ min: 1, max: 200 }),
    (summary, activity, model, width) => {
      for (const line of tableLines(treeOf([job('job_00000000', { summary, activity, model })]), width)) {
        expect(stringWidth(line)).toBeLessThanOrEqual(width);
        expect(line).not.toMatch(/\p{Cc}/u);
      }
    },
  );
  fc.assert(property, { seed: 1, numRuns: 150 });
});

test('a pager follows the end, stays put once scrolled back, and reaches every row of a long line', () => {
  const size = { width: 12, height: 2 };
  const pager = new Pager('end', () => undefined);
  pager.write('one\n가나다라마바사아자차카타파하\ntwo');
  expect(pager.page(size)).toEqual(['  카타파하', 'two']);

  pager.scroll(-2, size);
  pager.write('three');
  expect(pager.page(size)).toEqual(['가나다라마', '  바사아자차']);

  pager.scroll(100, size);
  pager.write('four');
  expect(pager.page(size)).toEqual(['three', 'four']);
});
