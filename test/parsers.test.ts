import { posix } from 'node:path';
import { Readable } from 'node:stream';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { readEvents } from '../src/agents/process/cli.ts';
import { taskSchema } from '../src/jobs/plan/task.ts';
import { parseArguments } from '../src/mcp/arguments.ts';
import { CrewError } from '../src/system/errors.ts';
import { isInside } from '../src/system/files.ts';
import { plain } from '../src/system/text.ts';
import { normaliseOwns, ownsMatcher, ownsOverlap } from '../src/workspace/owns.ts';
import { check, cuts, cutUp } from './rig/property.ts';

const text = fc.string({
  unit: fc.oneof(
    fc.constantFrom('\n', '\r', '\u2028', '"', '{"', '}', '\x1b[31m', '\x9b', '\x07'),
    fc.string({ unit: 'grapheme', maxLength: 2 }),
  ),
});
const noise = fc.constantFrom(
  '',
  '\x1b[0m',
  '\x1b]0;title\x07',
  'Update available! ',
  'a banner\n',
  '\uFEFF',
  '\r\n',
  '{broken\n',
);
const event = fc.record({ type: fc.constantFrom('assistant', 'novel'), text }, { noNullPrototype: true });

check(
  "a CLI's events come through whole, however its bytes are cut and whatever precedes them",
  fc.asyncProperty(
    fc.array(fc.tuple(noise, event, fc.constantFrom('\n', '\r\n', '\x1b[0m\n'))),
    cuts,
    async (lines, sizes) => {
      const bytes = Buffer.from(lines.map(([before, value, end]) => before + JSON.stringify(value) + end).join(''));
      const read = [];
      for await (const item of readEvents({ stdout: Readable.from(cutUp(bytes, sizes), { objectMode: false }) }))
        read.push(item);
      expect(read.filter((item) => typeof item !== 'string')).toEqual(lines.map(([, value]) => value));
    },
  ),
);

check(
  'text for a terminal holds no control character',
  fc.property(text, (value) => void expect(plain(value)).not.toMatch(/[^\P{Cc}\t\n]/u)),
);

const joined = (parts) =>
  fc.array(fc.constantFrom(...parts), { minLength: 1, maxLength: 4 }).map((list) => list.join('/'));
const NAMES = ['src', 'test', 'a.js', 'b.ts', '.hidden', '[id]', '(app)', '한글', 'v1.2'];
const path = joined(NAMES);
const glob = joined([...NAMES, '*', '**', '*.js', 'a*', '*.{js,ts}', '?.ts', '{src,test}']);

check(
  'a path is inside a folder only if no `..` takes it out',
  fc.property(joined([...NAMES, '..', '.', '..x']), (typed) => {
    const whole = posix.resolve('/root/project', typed);
    expect(isInside('/root/project', whole)).toBe(`${whole}/`.startsWith('/root/project/'));
  }),
);

check(
  '`owns` is refused, or covers nothing outside the folder',
  fc.property(joined([...NAMES, '..', '.', '', '**', '*', '~', '{..,src}']), path, (typed, outside) => {
    let owns;
    try {
      owns = normaliseOwns('/nowhere/project', [typed]);
    } catch (error) {
      return void expect(error).toBeInstanceOf(CrewError);
    }
    expect(ownsMatcher(owns)(`../${outside}`)).toBe(false);
  }),
);

check(
  'two `owns` that cover one file are seen to overlap',
  fc.property(fc.array(glob, { minLength: 40, maxLength: 40 }), path, (globs, file) => {
    // Otherwise a name with an extension would have to be a folder.
    fc.pre(!/\.[jt]s\//.test(file));
    const covering = [file, ...globs].filter((entry) => ownsMatcher([entry])(file));
    for (const one of covering)
      for (const other of covering) expect(ownsOverlap([one], [other]), `${one} ${other}`).toBe(true);
  }),
);

check(
  'any arguments give a task or a clear refusal, and only a plain yes makes it writable',
  fc.property(
    fc.dictionary(
      fc.oneof(fc.constantFrom(...Object.keys(taskSchema.shape)), fc.string()),
      fc.oneof(fc.jsonValue(), fc.constantFrom('true', 'false', '[]')),
      { maxKeys: 3 },
    ),
    (given) => {
      try {
        const { writable } = parseArguments(taskSchema, { prompt: 'hi', ...given });
        expect(!writable || /^true$/i.test(String(given.writable).trim())).toBe(true);
      } catch (error) {
        expect(error).toBeInstanceOf(CrewError);
      }
    },
  ),
);

test('a line of many megabytes is read whole, and one past the limit is an error', async () => {
  const read = (megabytes) =>
    readEvents({
      stdout: Readable.from(['{"text":"', ...Array(megabytes * 16).fill('x'.repeat(65_536)), '"}\n'], {
        objectMode: false,
      }),
    }).next();
  expect((await read(20)).value.text).toHaveLength(20 * 2 ** 20);
  await expect(read(40)).rejects.toThrow('CREWMESH_MAX_STDOUT');
});
