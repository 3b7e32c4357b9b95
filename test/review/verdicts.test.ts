// Scripted reviewers on the real CLIs, and real proofs in three languages.
import { spawnSync } from 'node:child_process';
import { dirname } from 'node:path';
import { expect, test } from 'vitest';
import { cannotRun, runs, startWorld, steps } from '../rig/index.ts';
import { BUGGY, DROPS_FIRST, holds, listed, OUTAGE, report, SOUND } from './helpers.ts';

const printed = (file, ...args) => spawnSync(file, args, { encoding: 'utf8' }).stdout?.trim();

const rust = (items) =>
  `pub fn double(x: i32) -> i32 { x * 2 }\n\npub fn sum(xs: &[i32]) -> i32 {\n    ${items}.sum()\n}\n`;
const python = (items) => `def double(x): return x * 2\n\ndef total(xs):\n    return sum(${items})\n`;

const PROJECTS = {
  Node: {
    program: () => process.execPath,
    file: 'math.js',
    versions: [SOUND, BUGGY],
    bug: DROPS_FIRST,
    proof: holds,
    checks: ['m.sum([1, 2]) === 3', 'm.sum([5]) === 5', 'm.double(2) === 4', 'm.double(2) === 5'],
  },
  Python: {
    program: () => printed('python3', '-c', 'import sys; print(sys.executable)'),
    file: 'calc.py',
    versions: [python('xs'), python('xs[1:]')],
    bug: { quote: 'sum(xs[1:])', fix: 'sum(xs)' },
    proof: (condition) => `python3 -c 'from calc import *; assert ${condition}'`,
    checks: ['total([1, 2]) == 3', 'total([5]) == 5', 'double(2) == 4', 'double(2) == 5'],
  },
  Rust: {
    program: () => printed('rustup', 'which', 'cargo') || printed('which', 'cargo'),
    files: {
      'Cargo.toml': '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n',
      '.gitignore': 'target\n',
    },
    // So that there is build output, which must not be taken for that of the fix or the base.
    build: ['cargo', ['build', '--offline']],
    file: 'src/lib.rs',
    versions: [rust('xs.iter()'), rust('xs.iter().skip(1)')],
    bug: { quote: 'xs.iter().skip(1)', fix: 'xs.iter()' },
    proof: (condition) =>
      `mkdir -p tests\necho 'use calc::*; #[test] fn holds() { assert!(${condition}); }' > tests/proof.rs\ncargo test --offline --test proof`,
    checks: ['sum(&[1, 2]) == 3', 'sum(&[5]) == 5', 'double(2) == 4', 'double(2) == 5'],
  },
};

test.for(Object.keys(PROJECTS))('in a %s project each finding gets its verdict', async (language, context) => {
  const { program, files, build, file, versions, bug, proof, checks } = PROJECTS[language];
  const found = program();
  if (!found) cannotRun(context, `${language} is not installed.`);
  const [sums, sumsOne, doubles, impossible] = checks.map(proof);
  const real = { ...DROPS_FIRST, ...bug, file, proof: sums };
  const double = { file, line: 30, quote: 'x * 2', severity: 'medium' };
  const scripts = {
    claude: steps(
      runs(`echo scribble >> ${file}; tail -n 3 ${file}`),
      report(
        { ...double, problem: 'double gives an odd number', proof: doubles },
        { ...double, problem: 'Twice two should make five', proof: impossible, fix: 'x * 3' },
        real,
      ),
    ),
    // Without a fix, only the base can show that this proof is sound.
    codex: steps(
      runs(`rm ${file} && echo removed`),
      report(
        { ...real, problem: 'Off by one', proof: sumsOne, fix: undefined },
        { ...real, quote: 'xs.pop()', problem: 'It changes its input' },
      ),
    ),
    gemini: () => OUTAGE,
  };
  const crew = await startWorld({
    files: { ...files, [file]: versions[0] },
    script: (request) => scripts[request.agent](request),
  });
  crew.env.PATH = [crew.bin, dirname(found), dirname(process.execPath), '/usr/bin', '/bin'].join(':');
  crew.git('checkout', '-qb', 'feature');
  crew.write(file, versions[1]);
  if (build) expect((await crew.run(...build)).code).toBe(0);
  const before = crew.git('status', '--short');
  const host = await crew.connect();

  const reply = await host.call('review', {}, { meta: { 'x-codex-turn-metadata': { sandbox_mode: 'read-only' } } });

  expect(reply).toMatchObject({ status: 'done', isError: false });
  expect(listed(reply)).toEqual([
    ['reproduced', `${file}:4`, 'claude, codex'],
    ['unproved', `${file}:1`, 'claude'],
  ]);
  expect(reply.text).toContain(
    '2 of 3 reports could be checked. Findings: 1 reproduced, 1 unproved, 1 refuted, 1 misquoted.',
  );
  expect(reply.text).toMatch(/^job_\w+ done · incomplete review of 3 /);
  expect(reply.text).toMatch(/^failed: gemini \(job_\w+\) error: /m);
  const saved = crew.read(/^report: (.*)/m.exec(reply.text)[1]);
  for (const part of [sums, doubles, 'With the fix: exit 0', 'On the base: exit 0', 'xs.pop()'])
    expect(saved).toContain(part);

  // Each reviewer could write in a copy of the change, and nothing of that is left.
  const seen = (agent) => crew.model.requests.findLast((request) => request.agent === agent).results[0];
  expect(seen('claude')).toContain(bug.quote);
  expect(seen('claude')).toContain('scribble');
  expect(seen('codex')).toContain('removed');
  expect(crew.read(file)).toBe(versions[1]);
  expect(crew.git('status', '--short', '--ignored')).toBe(`${before}${build ? '!! target/\n' : ''}`);
  const reviewer = /claude \((job_\w+)\)/.exec(saved)[1];
  expect((await host.call('apply_job', { job_id: reviewer })).text).toContain('wrote nothing');
});
