import fc from 'fast-check';
import stringWidth from 'string-width';
import { expect, test } from 'vitest';
import * as libraries from '../../src/cli/render/libraries.ts';
import { Markdown } from '../../src/cli/render/markdown.ts';

const markdown = new Markdown(libraries);

test('Markdown is laid out to the width, and code and names stay as they were written', () => {
  const text = [
    '## Findings',
    '3. **Drops** the first item of [the list](https://a.example)\n   - in `sum`',
    '| File | Problem |\n| --- | --- |\n| a.js | 첫 항목을 빠뜨리고 더합니다 |',
    'a*b*c __init__.py List<T>',
    '```\nconst total = xs.slice(1).reduce(add, 0);\n```',
  ].join('\n\n');

  const lines = markdown.render(text, 26).split('\n');

  expect(lines).toEqual([
    ...['Findings', ''],
    ...['3. Drops the first item of', '   the list', '   (https://a.example)', '   • in sum', ''],
    ...['File  Problem', '────  ────────────────────', 'a.js  첫 항목을 빠뜨리고', '      더합니다', ''],
    ...['a*b*c __init__.py List<T>', ''],
    ...['```', 'const total = xs.slice(1).reduce(add, 0);', '```'],
  ]);
  expect(lines.filter((line) => stringWidth(line) > 26)).toHaveLength(1);
});

test('no text loses a word, or brings a control character to the terminal', () => {
  const marks = [
    '\n',
    '\n\n',
    ' ',
    '# ',
    '> ',
    '- ',
    '1. ',
    '*',
    '**',
    '_',
    '`',
    '```',
    '|',
    '\n|-|-|\n',
    '<a>',
    '[',
    '](x)',
  ];
  const pieces = fc.array(fc.constantFrom(...marks, '\x1b[2J', '\x9b', '&#27;', '&#x9b;', '한', '한', '한'), {
    size: 'large',
  });
  const words = (text) => text.split('한').length;
  const property = fc.property(pieces, fc.integer({ min: 1, max: 100 }), (list, width) => {
    const shown = markdown.render(list.join(''), width);
    expect(shown).not.toMatch(/[^\P{Cc}\n\t]/u);
    expect(words(shown)).toBe(words(list.join('')));
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test('a text that the parser cannot get through is shown as it is', () => {
  const nested = `${'> '.repeat(50_000)}deep`;
  expect(markdown.render(nested, 80)).toBe(nested);
});
