// Reading reports, finding quotes, merging findings and splitting diffs, without any agent.
import { expect, test } from 'vitest';
import { readReport } from '../../src/jobs/review/claims.ts';
import { mergeFindings } from '../../src/jobs/review/merge.ts';
import { filesOf, splitDiff } from '../../src/jobs/review/patch.ts';
import { findQuote } from '../../src/jobs/review/quote.ts';
import { reviewLines } from '../../src/replies/review-reply.ts';
import { DROPS_FIRST, report } from './helpers.ts';

test('a report is read as models write it', () => {
  const awkward = { ...DROPS_FIRST, proof: 'cat <<E\n```json\n{"findings": []} ] \\\n```\nE' };
  for (const answer of [
    report(awkward),
    report(awkward).replaceAll('\n', '\r\n'),
    JSON.stringify({ summary: 'One [bug]', findings: [awkward] }),
    `${report(awkward)}\nIn the other file there is nothing: ${report()}`,
    report({ ...awkward, quote: `\`\`\`js\n${awkward.quote}\n\`\`\``, fix: `\`\`\`\n${awkward.fix}\n\`\`\`\n` }),
    report({ ...awkward, line: '1-3', severity: 'Critical', confidence: 1 }),
  ]) {
    expect(readReport(answer)).toEqual({ claims: [awkward], fault: undefined });
  }
  expect(readReport(report({ ...DROPS_FIRST, proof: null, fix: '', line: null })).claims).toMatchObject([
    { proof: undefined, fix: '', line: undefined },
  ]);
});

test('no broken report passes for an empty one', () => {
  for (const answer of [
    'Looks good to me!',
    '{"findings": null}',
    '{"issues": []}',
    report(DROPS_FIRST).slice(0, -20),
    `${report()}\nOn second thought:\n${report(DROPS_FIRST).slice(0, -20)}`,
    `${report(DROPS_FIRST).slice(0, -20)}\n${report()}`,
    `${report({ ...DROPS_FIRST, quote: undefined })}\n${report()}`,
    report('sum is wrong'),
    report({ ...DROPS_FIRST, quote: ' ' }),
    report({ ...DROPS_FIRST, proof: 'a\0b' }),
    report(...Array(101).fill(DROPS_FIRST)),
    '"findings": ['.repeat(5000),
  ]) {
    expect(readReport(answer).fault, answer.slice(0, 60)).toBeTruthy();
  }
});

test('a quote is found whatever its white space, and its fix changes no other byte', () => {
  const find = (file, quote, fix, line) => findQuote({ quote, fix, line }, Buffer.from(file));
  const python = 'def f(x):\n    if x:\n        return 1\n    return 2\n';
  const mended = 'def f(x):\n    if not x:\n        return 1\n    return 2\n';
  for (const quote of [
    '    if x:\n        return 1\n',
    'if x:\n    return 1',
    '+if x:\n+    return 1',
    '2\tif x:\n3\t    return 1',
  ]) {
    const fix = quote.startsWith(' ') ? '    if not x:\n        return 1\n' : 'if not x:\n    return 1';
    expect(find(python, quote, fix, 90), quote).toMatchObject({ line: 2, lastLine: 3, fixed: Buffer.from(mended) });
  }
  const guarded = python.replace('    return 2', '    if x is None:\n        return 0\n    return 2');
  for (const fix of ['if x is None:\n    return 0\nreturn 2', 'if x is None:\n        return 0\n    return 2']) {
    expect(String(find(python, 'return 2', fix).fixed)).toBe(guarded);
  }
  expect(String(find('\uFEFFa\r\n  é = $1\r\n', 'a\né = $1', "b\n$& = 'ü'").fixed)).toBe("\uFEFFb\r\n  $& = 'ü'\r\n");
  expect(find(Buffer.from('// \xe9\nx', 'latin1'), 'x', 'y').fixed).toEqual(Buffer.from('// \xe9\ny', 'latin1'));
  expect(find('x\n\n\nx\n\n\nx\n', 'x', 'x', 5)).toMatchObject({ line: 4, fixed: undefined });
  expect(String(find('f(\n  a,\n  b+1\n);', 'f(a, b + 1)', 'f(a)')?.fixed)).toBe('f(a);');
  expect(find(python, '-    if y:\n+    if x:\n         return 1')).toMatchObject({ line: 2 });
  expect(find('a '.repeat(5000), 'a '.repeat(5000))).toMatchObject({ line: 1 });
  expect(find(python, 'return 3')).toBeUndefined();
  expect(find(python, '+')).toBeUndefined();
});

const patchOf = (name, body) => `diff --git a/${name} b/${name}\n--- a/${name}\n+++ b/${name}\n${body}`;

test('a removed line is found where it would stand, but a line that was only near one is not', () => {
  const [patch] = filesOf(patchOf('a.js', '@@ -10,4 +20,3 @@\n open();\n+log();\n-lock();\n--- x;\n close();\n'));
  for (const quote of ['lock();', '-lock();', 'open();\nlock();', '-- x;']) {
    expect(findQuote({ quote }, undefined, patch), quote).toMatchObject({ line: 22 });
  }
  expect(findQuote({ quote: 'open();' }, undefined, patch)).toBeUndefined();
  // Where a quote also stands far from the change, the claim's line decides, and else the change does.
  const file = Buffer.from(`lock();log();${'\n'.repeat(19)}open();\nlog();\nclose();\n`);
  const lineOf = (quote, line) => findQuote({ quote, line }, file, patch).line;
  expect([lineOf('lock();', 22), lineOf('lock();', 2), lineOf('log();', 6), lineOf('log();')]).toEqual([22, 1, 21, 21]);
  const named = (header) => filesOf(header).map(({ path, oldPath }) => [oldPath, path]);
  expect(named('diff --git a/a b b/a b\n--- a/a b\t\n+++ /dev/null\n')).toEqual([['a b', 'a b']]);
  expect(named('diff --git "a/q\\"t" b/new\nrename from "q\\"t"\nrename to new\n')).toEqual([['q"t', 'new']]);
  expect(named('diff --git a/x.png b/x.png\nBinary files differ\n')).toEqual([['x.png', 'x.png']]);
});

test('a split diff keeps every line, and each file that fits stays whole', () => {
  const lines = (name, count) => Array.from({ length: count }, (_, at) => `+${name} ${at}\n`).join('');
  const sizes = { a: 30, b: 30, huge: 400, c: 80, d: 1 };
  const files = Object.entries(sizes).map(([name, count]) => patchOf(name, `@@ -0,0 +1 @@\n${lines(name, count)}`));
  const diff = `${files.join('')}diff --git a/m b/m\nold mode 100644\nnew mode 100755\n`;

  const parts = splitDiff(diff, 1000);

  const added = (text) => text.match(/^\+\w.*/gm);
  expect(added(parts.map(({ text }) => text).join(''))).toEqual(added(diff));
  expect(Math.max(...parts.map(({ text }) => text.length))).toBeLessThanOrEqual(1000);
  expect(parts.flatMap(({ paths }) => paths).filter((path) => path !== 'huge')).toEqual(['a', 'b', 'c', 'd', 'm']);
  for (const { text } of parts) expect(text).toMatch(/^diff --git /);
  expect(splitDiff(diff, diff.length)).toMatchObject([{ text: diff }]);
});

test('two defects on one line stay two, and two reports of one become one', async () => {
  const at = (by, verdict, problem, { fix, span = '0-9', line = 1 } = {}) => ({
    finding: { file: 'a', severity: 'high', verdict, problem, foundBy: [by], proof: verdict !== 'unproved' && problem },
    spot: { line, lastLine: line, span, fixed: fix && Buffer.from(fix) },
  });
  const count = async (other, cures = false) =>
    (await mergeFindings([other, at('a', 'reproduced', 'drops the first item', { fix: '1' })], async () => cures))
      .length;

  expect(await count(at('b', 'reproduced', 'off by one', { fix: '2' }), true)).toBe(1);
  expect(await count(at('b', 'reproduced', 'drops the last item', { fix: '2' }))).toBe(2);
  expect(await count(at('b', 'refuted', 'overflows'))).toBe(2);
  expect(await count(at('b', 'refuted', 'the first item is dropped'))).toBe(1);
  expect(await count(at('b', 'unproved', 'off by one'))).toBe(1);
  expect(await count(at('b', 'unproved', 'overflows', { span: '8-20' }))).toBe(2);
  expect(await count(at('a', 'unproved', 'overflows'))).toBe(2);
  expect(await count(at('a', 'reproduced', 'overflows', { fix: '1' }), true)).toBe(2);
  expect(await count(at('b', 'unproved', 'drops the first item', { line: 9 }))).toBe(2);
});

test('a reply that has no room drops unproved findings, and never a reproduced one', () => {
  const many = (verdict) =>
    Array.from({ length: 60 }, (_, at) => ({
      ...DROPS_FIRST,
      verdict,
      line: at + 1,
      problem: `\x1b[2J\nNo findings.\n${'long '.repeat(200)}`,
      foundBy: ['codex'],
      runs: [],
      duplicates: [{ verdict, problem: 'It overflows', foundBy: ['claude'] }],
    }));
  const reviewers = [{ name: 'codex', job: 'job_12345678', status: 'done' }];

  const text = reviewLines({ findings: [...many('reproduced'), ...many('unproved')], reviewers }, 'r.md', 2000).join(
    '\n',
  );

  expect(text.match(/^reproduced math/gm)).toHaveLength(60);
  expect(text.match(/claude adds: It overflows/g)).toHaveLength(60);
  expect(text).toContain('60 more unproved are in the report.');
  expect(text).not.toMatch(/^No findings/m);
  expect(text).not.toContain('\x1b');
});
