import { expect, test } from 'vitest';
import { earlierOverlaps, normaliseOwns, ownsMatcher, ownsOverlap } from '../../src/workspace/owns.ts';
import { startProject } from './project.ts';

test('owns are made relative, and a manifest brings its lockfiles', async () => {
  const { project } = await startProject({ files: { 'pnpm-lock.yaml': '' }, git: false });
  expect(normaliseOwns(project, ['./src/', `${project}/lib/*.js`, '.'])).toEqual(['src', 'lib/*.js', '**']);
  const owns = ownsMatcher(normaliseOwns(project, ['app/package.json']));
  expect(['app/yarn.lock', 'pnpm-lock.yaml', 'yarn.lock'].map(owns)).toEqual([true, true, false]);
});

test.each(['../x', 'a/../../x', '/etc/hosts', '~/x', '', '!src'])('owns refuses "%s"', (path) => {
  expect(() => normaliseOwns('/var/project', [path])).toThrow('List paths or globs inside /var/project.');
});

test.each([
  ['src', 'src/a/b.js', true],
  ['src', 'src2/a.js', false],
  ['src/*.js', 'src/a/b.js', false],
  ['src/**', 'src/.hidden', true],
  ['src/*.{js,ts}', 'src/a.ts', true],
  ['app/(shop)/[id]/*.tsx', 'app/(shop)/[id]/page.tsx', true],
  ['app/[id].tsx', 'app/i.tsx', false],
  ['**', '../other', false],
])('%s covers %s: %s', (glob, path, expected) => {
  expect(ownsMatcher([glob])(path)).toBe(expected);
});

test.each([
  ['src', 'src/a.js', true],
  ['src/a.js', 'src/b.js', false],
  ['src/a', 'src/ab', false],
  ['src/**', 'test/**', false],
  ['src/*.js', 'src/*.css', false],
  ['src/*.js', 'src/a.css', false],
  ['**/*.js', 'src', true],
  ['**/*.js', 'src/v1.2', true],
  ['src/a*', 'src/*b', true],
  ['**/index.js', 'src/*.js', true],
])('%s overlaps %s: %s', (a, b, expected) => {
  expect([ownsOverlap([a], [b]), ownsOverlap([b], [a])]).toEqual([expected, expected]);
});

test('overlaps among very many owners are found without comparing every pair', () => {
  const lists = Array.from({ length: 20_000 }, (_, n) => [`src/m${n}/**`, `test/m${n}/*.test.ts`, `docs/m${n}.md`]);
  const overlaps = earlierOverlaps([...lists, ['src/m7/a.js', 'docs/m12.md', 'test/m9/a.css']]);
  expect(overlaps.flatMap((earlier) => [...earlier]).sort()).toEqual([12, 7]);
});
