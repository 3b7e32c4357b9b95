// The worker sees `files`, and `shown` as test.js, which is its `verify`. It never sees `hidden`. Both are assertions
// on the exports of `module`, as `m`. `solution` shows that the task can be done, and that its tests agree with it.

export interface Task {
  name: string;
  prompt: string;
  module: string;
  files: Record<string, string>;
  /** Without it the task has no `verify`, and `done` rests on the worker's word. */
  shown?: string;
  hidden: string;
  solution: Record<string, string>;
}

export const TASKS: Task[] = [
  {
    name: 'clamp',
    prompt:
      'Create clamp.js, an ES module that exports the function clamp(value, low, high), which limits value to that range.',
    module: 'clamp.js',
    files: {},
    shown: 'equal(m.clamp(15, 0, 10), 10);',
    hidden: 'equal(m.clamp(-3, 0, 10), 0); equal(m.clamp(4, 0, 10), 4); equal(m.clamp(-5, -9, -7), -7);',
    solution: { 'clamp.js': 'export const clamp = (value, low, high) => Math.min(high, Math.max(low, value));\n' },
  },
  {
    name: 'sum',
    prompt: 'sum() in sum.js leaves out the first number. Fix it.',
    module: 'sum.js',
    files: {
      'sum.js':
        'export function sum(numbers) {\n  let total = 0;\n  for (let i = 1; i < numbers.length; i++) total += numbers[i];\n  return total;\n}\n',
    },
    shown: 'equal(m.sum([1, 2, 3]), 6);',
    hidden: 'equal(m.sum([]), 0); equal(m.sum([7]), 7); equal(m.sum([-2, 5, 10]), 13);',
    solution: { 'sum.js': 'export const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);\n' },
  },
  {
    name: 'setting',
    prompt: 'In settings.js, change the port to 8080. Leave the other settings as they are.',
    module: 'settings.js',
    files: {
      'settings.js': "export const host = 'localhost';\nexport const port = 3000;\nexport const timeout = 3000;\n",
    },
    hidden: "equal({ ...m }, { host: 'localhost', port: 8080, timeout: 3000 });",
    solution: {
      'settings.js': "export const host = 'localhost';\nexport const port = 8080;\nexport const timeout = 3000;\n",
    },
  },
  {
    name: 'add-function',
    prompt: 'Add an exported function isOdd(n) to parity.js, beside isEven. It must work for negative numbers.',
    module: 'parity.js',
    files: { 'parity.js': 'export function isEven(n) {\n  return n % 2 === 0;\n}\n' },
    shown: 'equal(m.isOdd(3), true);',
    hidden: 'equal([-3, -2, 0, 7].map((n) => m.isOdd(n)), [true, false, false, true]); equal(m.isEven(4), true);',
    solution: { 'parity.js': 'export const isEven = (n) => n % 2 === 0;\nexport const isOdd = (n) => !isEven(n);\n' },
  },
  {
    name: 'unique',
    prompt:
      'Create unique.js, an ES module that exports the function unique(items), which returns the items without repeats, in their first order.',
    module: 'unique.js',
    files: {},
    shown: 'equal(m.unique([1, 1, 2]), [1, 2]);',
    hidden: "equal(m.unique([3, 1, 3, '1', 1]), [3, 1, '1']); equal(m.unique([]), []);",
    solution: { 'unique.js': 'export const unique = (items) => [...new Set(items)];\n' },
  },
  {
    name: 'sort',
    prompt: 'sorted() in sorted.js puts 10 before 9, and changes the array that it is given. Fix both.',
    module: 'sorted.js',
    files: { 'sorted.js': 'export function sorted(numbers) {\n  return numbers.sort();\n}\n' },
    shown: 'equal(m.sorted([10, 9]), [9, 10]);',
    hidden: 'const given = [100, -1, 20]; equal(m.sorted(given), [-1, 20, 100]); equal(given, [100, -1, 20]);',
    solution: { 'sorted.js': 'export const sorted = (numbers) => [...numbers].sort((a, b) => a - b);\n' },
  },
  {
    name: 'leap-year',
    prompt: 'isLeapYear() in year.js is wrong for centuries: one is a leap year only if it divides by 400. Fix it.',
    module: 'year.js',
    files: { 'year.js': 'export function isLeapYear(year) {\n  return year % 4 === 0;\n}\n' },
    shown: 'equal(m.isLeapYear(1900), false);',
    hidden: 'equal([2000, 2024, 2023, 2100].map((year) => m.isLeapYear(year)), [true, true, false, false]);',
    solution: { 'year.js': 'export const isLeapYear = (y) => y % 400 === 0 || (y % 4 === 0 && y % 100 !== 0);\n' },
  },
  {
    name: 'slug',
    prompt:
      'Create slug.js, an ES module that exports the function slug(title), which gives the title in lower case, with one dash for each run of characters other than a-z and 0-9, and no dash at either end.',
    module: 'slug.js',
    files: {},
    shown: "equal(m.slug('Hello World'), 'hello-world');",
    hidden: "equal(m.slug('  Node 20: what is new?'), 'node-20-what-is-new'); equal(m.slug('a_b'), 'a-b');",
    solution: {
      'slug.js':
        "export const slug = (title) => title.toLowerCase().replace(/[^a-z0-9]+/g, '-').replace(/^-|-$/g, '');\n",
    },
  },
  {
    name: 'await',
    prompt: 'total() in total.js gives the wrong result, because the prices are promises. Fix it.',
    module: 'total.js',
    files: {
      'total.js':
        'export async function total(prices) {\n  let sum = 0;\n  for (const price of prices) sum += price;\n  return sum;\n}\n',
    },
    shown: 'equal(await m.total([Promise.resolve(2)]), 2);',
    hidden: 'equal(await m.total([Promise.resolve(2), Promise.resolve(5)]), 7); equal(await m.total([]), 0);',
    solution: {
      'total.js': 'export const total = async (prices) => (await Promise.all(prices)).reduce((a, b) => a + b, 0);\n',
    },
  },
  {
    name: 'find-the-file',
    prompt: 'The greeting has a typing mistake: "Helo" should be "Hello". Find it and fix it.',
    module: 'index.js',
    files: {
      'index.js':
        "import { GREETING } from './lib/words.js';\n\nexport const greet = (name) => GREETING + ', ' + name;\nexport * from './lib/words.js';\n",
      'lib/words.js': "export const GREETING = 'Helo';\nexport const FAREWELL = 'Goodbye';\n",
    },
    hidden: "equal(m.greet('Ada'), 'Hello, Ada'); equal(m.FAREWELL, 'Goodbye');",
    solution: { 'lib/words.js': "export const GREETING = 'Hello';\nexport const FAREWELL = 'Goodbye';\n" },
  },
  {
    name: 'rename',
    prompt: 'Rename the function calc to area, in shapes.js and in room.js, which uses it.',
    module: 'room.js',
    files: {
      'shapes.js': 'export function calc(width, height) {\n  return width * height;\n}\n',
      'room.js':
        "import { calc } from './shapes.js';\n\nexport const floor = (room) => calc(room.width, room.length);\n",
    },
    shown: "equal(typeof (await import('./shapes.js')).area, 'function');",
    hidden: "equal(m.floor({ width: 3, length: 4 }), 12); equal(Object.keys(await import('./shapes.js')), ['area']);",
    solution: {
      'shapes.js': 'export const area = (width, height) => width * height;\n',
      'room.js':
        "import { area } from './shapes.js';\n\nexport const floor = (room) => area(room.width, room.length);\n",
    },
  },
  {
    name: 'duration',
    prompt:
      'Create duration.js, an ES module that exports the function seconds(text), which reads a duration such as "1h30m", "45s" or "2h5s" and returns its seconds. It throws an Error for any other text.',
    module: 'duration.js',
    files: {},
    shown: "equal(m.seconds('1h30m'), 5400);",
    hidden:
      "equal(m.seconds('45s'), 45); equal(m.seconds('2h5s'), 7205); for (const bad of ['', '5', '1h x']) throws(() => m.seconds(bad));",
    solution: {
      'duration.js':
        "export function seconds(text) {\n  const parts = /^(?=.)(?:(\\d+)h)?(?:(\\d+)m)?(?:(\\d+)s)?$/.exec(text);\n  if (!parts) throw new Error('No duration.');\n  return parts.slice(1).reduce((sum, part) => sum * 60 + Number(part ?? 0), 0);\n}\n",
    },
  },
];
