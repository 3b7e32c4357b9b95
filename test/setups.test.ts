// A quick part of `npm run setups`. .ci/run fetches the packages of the set-ups that are named here.
import { expect, test } from 'vitest';
import { setupNamed } from '../setups/projects/index.ts';
import { checkOf, GREET, manifest } from '../setups/projects/javascript.ts';
import { trySetup } from '../setups/trial.ts';
import { isFetched, missingTools } from '../setups/user.ts';
import { AGENTS, cannotRun } from './rig/index.ts';

async function resultsOf(setup, copies, agents = ['local']) {
  const results = [];
  for await (const result of trySetup(setup, { agents, copies })) results.push(result);
  return results;
}

test.for([
  ['clean-build', ['mounted'], AGENTS],
  ['yarn-workspaces', ['moved'], ['local']],
  ['uv', ['mounted', 'moved-cloned'], ['local']],
  ['cmake', ['mounted', 'moved'], ['local']],
  ['lfs', ['mounted'], ['local']],
])('in %s, sound code passes and broken code fails', { timeout: 300_000 }, async ([name, copies, agents], context) => {
  const setup = setupNamed(name);
  const needs = [...missingTools(setup), ...(isFetched(setup) ? [] : [`\`npm run setups -- --fetch ${name}\``])];
  if (needs.length > 0) cannotRun(context, `The set-up ${name} needs ${needs.join(' and ')}, as in .ci/run.`);

  expect(await resultsOf(setup, copies, agents)).toEqual(
    copies.flatMap((copy) => agents.map((agent) => ({ copy, agent, verdict: 'passes' }))),
  );
});

const plain = (install, check) => ({
  files: { '.gitignore': 'dist\n', 'package.json': manifest('shop'), 'greet.js': GREET, 'check.js': check },
  install,
  source: 'greet.js',
  check: 'node check.js',
});

test('a set-up that tests stale output is reported as passing falsely', async () => {
  const stale = plain('mkdir dist && cp greet.js dist', checkOf('./dist/greet.js'));

  expect(await resultsOf(stale, ['mounted'])).toMatchObject([{ verdict: 'passes falsely' }]);
});

test('a moved copy says what to do about a relative path that leaves the project', async () => {
  const leaving = plain('touch ../library.mjs', checkOf('./greet.js', "import '../library.mjs';"));

  expect(await resultsOf(leaving, ['moved'])).toMatchObject([
    { verdict: 'says what to do', detail: expect.stringContaining('beside the project') },
  ]);
});
