import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { runInNewContext } from 'node:vm';
import { expect, test } from 'vitest';
import { byPrompt, hang, REPO, startCrew, steps, writes } from '../rig/index.ts';

const recipes = readFileSync(join(REPO, 'docs/recipes.md'), 'utf8')
  .split(/^## /m)
  .slice(1)
  .map((section) => ({
    title: section.split('\n')[0],
    calls: [...section.matchAll(/^```js\n(\w+)(\(.*?)^```/gms)].map(([, tool, input]) => [
      tool,
      runInNewContext(input),
    ]),
  }));

const FIXED = 'export const lifetime = 3600;\n';
const files = {
  'package.json': { type: 'module', scripts: { test: 'node --test' } },
  'src/session.js': 'export const lifetime = 36;\n',
};
const SESSION_TEST = "import { lifetime } from '../src/session.js';\nprocess.exitCode = lifetime === 3600 ? 0 : 1;\n";
const CSV_TEST = `import { parse } from '../src/parse.js';
import { print } from '../src/print.js';
process.exitCode = print(parse('a,b')) === 'a,b' ? 0 : 1;
`;

const write = (path, content) => steps(writes(path, content), 'Written.');
const script = byPrompt({
  'Session expiry': '{"findings": []}',
  'Argue against it': 'Each server has its own cache.',
  'What would you do instead': 'Share a store.',
  'Find out why': 'The lifetime lacks two zeros.',
  'Make the proposed fix': write('src/session.js', FIXED),
  'Write a reference page': 'A draft.',
  'Check the draft': 'The corrected page.',
  'Search the web': 'They sweep.',
  'Write parse()': write('src/parse.js', "export const parse = (text) => [text.split(',')];\n"),
  'Write print()': write('src/print.js', "export const print = (rows) => rows.join('\\n');\n"),
  'Test that print': write('test/csv.test.js', CSV_TEST),
  'Make the failing': (request) => (request.agent === 'codex' ? write('src/session.js', FIXED)(request) : hang),
});

const sentTo = (crew, agent) => JSON.stringify(crew.model.requests.findLast((request) => request.agent === agent).body);
const addFailingTest = (crew) => crew.write('test/session.test.js', SESSION_TEST);

/** For each recipe: what the project needs first, and what has to be true after. */
const CASES = {
  'Parallel review': {
    prepare: (crew) => crew.write('src/session.js', FIXED),
    check(crew, text) {
      for (const agent of ['codex', 'gemini']) expect(sentTo(crew, agent)).toContain('+export const lifetime = 3600');
      expect(text).toMatch(/No findings.*codex.*gemini/s);
    },
  },
  'Second opinion': {
    check(crew, text) {
      expect(sentTo(crew, 'codex')).toContain('Each server has its own cache.');
      expect(text).toContain('Share a store.');
    },
  },
  'Analyse, then implement': {
    prepare: addFailingTest,
    check(crew) {
      expect(sentTo(crew, 'codex')).toContain('lacks two zeros');
      expect(crew.read('src/session.js')).toBe(FIXED);
    },
  },
  'Docs pipeline': {
    check(crew) {
      expect(sentTo(crew, 'claude')).toContain('A draft.');
      expect(crew.read('docs/session.md')).toContain('The corrected page.');
    },
  },
  Research: { check: (crew) => expect(crew.read('notes/session-stores.md')).toContain('They sweep.') },
  'A batch build': {
    check(crew, text) {
      expect(sentTo(crew, 'local')).toContain('no dependencies');
      expect(text.split('\n')[1]).toMatch(/^verify: passed/);
      expect(crew.read('test/csv.test.js')).toBe(CSV_TEST);
    },
  },
  'A race': {
    prepare: addFailingTest,
    check(crew, text) {
      expect(text).toMatch(/killed · task 1 · claude/);
      expect(crew.read('src/session.js')).toBe(FIXED);
    },
  },
};

test('every recipe has a case', () => expect(recipes.map(({ title }) => title)).toEqual(Object.keys(CASES)));

test.for(recipes)('the recipe $title works as printed', async ({ title, calls }) => {
  const crew = await startCrew({ script, files });
  CASES[title].prepare?.(crew);

  let reply;
  for (const [tool, input] of calls)
    reply = await crew.call(tool, input.job_id ? { ...input, job_id: reply.id } : input);
  while (reply.status === 'running') reply = await crew.call('wait_job', { job_id: reply.id });

  expect(reply.status, reply.text).toBe('done');
  CASES[title].check(crew, reply.text);
});
