// Tries each set-up in each kind of copy with each agent, and counts.
import { readOptions } from './options.ts';
import { trySetup } from './trial.ts';
import { missingTools } from './user.ts';

const WORST_FIRST = ['passes falsely', 'fails', 'says what to do', 'passes'];

const { setups, agents, copies } = readOptions();
const results = [];
const skipped = [];
const print = (...cells) =>
  console.log(
    cells
      .map((cell) => cell.padEnd(18))
      .join(' ')
      .trimEnd(),
  );
const indented = (text) => text.trim().replace(/^/gm, '    ');

for (const setup of setups) {
  const { name } = setup;
  const missing = missingTools(setup);
  if (missing.length > 0) {
    print(name, `skipped: it needs ${missing.join(' and ')}`);
    skipped.push(name);
    continue;
  }
  try {
    for await (const result of trySetup(setup, { agents, copies })) {
      print(name, result.copy, result.agent, result.verdict);
      if (result.detail && result.detail !== results.at(-1)?.detail) console.log(indented(result.detail));
      results.push({ name, ...result });
    }
  } catch (error) {
    print(name, 'fails');
    console.log(indented(error.message));
    results.push(...copies.map((copy) => ({ name, copy, verdict: 'fails' })));
  }
}

console.log();
for (const copy of copies) {
  const worstOf = (name) =>
    WORST_FIRST.find((verdict) =>
      results.some((result) => result.name === name && result.copy === copy && result.verdict === verdict),
    );
  const having = (verdict) => setups.map(({ name }) => name).filter((name) => worstOf(name) === verdict);
  console.log(`In ${copy} copies, ${having('passes').length} of ${setups.length} pass.`);
  for (const verdict of WORST_FIRST.slice(0, -1)) {
    if (having(verdict).length === 0) continue;
    console.log(`  ${verdict}: ${having(verdict).join(', ')}`);
    if (verdict !== 'says what to do' || !copy.startsWith('moved')) process.exitCode = 1;
  }
}
if (skipped.length > 0) console.log(`Skipped: ${skipped.join(', ')}.`);
if (skipped.length > 0 && process.env.CI) process.exitCode = 1;
