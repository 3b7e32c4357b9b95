// npm run bench [-- SUITE… --rounds N --write]. docs/performance.md describes the suites.
import { readFileSync, writeFileSync } from 'node:fs';
import { availableParallelism, cpus } from 'node:os';
import { join } from 'node:path';
import { Argument, Command } from 'commander';
import { REPO } from '../test/rig/world.ts';
import { benchCalls } from './calls.ts';
import { benchCommands } from './commands.ts';
import { benchJobs } from './jobs.ts';
import { benchLarge } from './large.ts';
import { benchLocal } from './local.ts';
import { timed } from './measure.ts';
import { listOf, replaceBlock, toMarkdown, unpadded } from './report.ts';
import { benchRequests } from './requests.ts';
import { benchReviews } from './reviews.ts';
import { benchSizes } from './sizes.ts';
import { benchStart } from './start.ts';
import { benchTokens } from './tokens.ts';
import { benchWriters } from './writers.ts';

const PAGE = join(REPO, 'docs/performance.md');
const CHART = join(REPO, 'docs/performance.svg');

const SUITES = {
  calls: benchCalls,
  writers: benchWriters,
  requests: benchRequests,
  start: benchStart,
  tokens: benchTokens,
  commands: benchCommands,
  sizes: benchSizes,
  jobs: benchJobs,
  large: benchLarge,
  reviews: benchReviews,
  local: async () => ({ table: listOf(await benchLocal()) }),
};

const program = new Command('npm run bench --')
  .addArgument(new Argument('[suites...]', 'default: all').choices(Object.keys(SUITES)))
  .option('--rounds <count>', "instead of each suite's own number", Number)
  .option('--write', 'put the figures into docs/performance.md')
  .parse();
const { rounds, write } = program.opts();
const machine = `${availableParallelism()} cores (${cpus()[0].model}), Linux, Node ${process.versions.node}`;

console.log(`${machine}. Medians, with the range of the middle half. The models are scripted.`);
for (const name of program.args.length > 0 ? program.args : Object.keys(SUITES)) {
  console.log(`\n## ${name}\n`);
  const [ms, result] = await timed(() => SUITES[name](rounds));
  const markdown = toMarkdown(result);
  console.log(`${markdown}\n\nThis suite took ${Math.round(ms / 1000)} s.`);
  // The page has only the suites that tell a user something.
  if (!write || !readFileSync(PAGE, 'utf8').includes(`<!-- bench:${name} -->`)) continue;
  const page = replaceBlock(readFileSync(PAGE, 'utf8'), name, `\n${unpadded(markdown)}\n`);
  writeFileSync(PAGE, replaceBlock(page, 'machine', `Measured on ${machine}.`));
  if (result.chart) writeFileSync(CHART, result.chart);
}
