// What checking a review's findings costs, next to running their proofs in a shell.
import { check, inWorld, Samples, timed } from './measure.ts';
import { spread, times } from './report.ts';

const FINDINGS = 20;
const OTHER_FILES = 2000;

const numbers = [...Array(FINDINGS).keys()];
const moduleOf = (number, sign) => [`src/add${number}.js`, `module.exports = (x) => x ${sign} ${number + 1};\n`];
const testOf = (number) => [
  `test/add${number}.js`,
  `require('node:test')('adds', () => require('assert').equal(require('../src/add${number}.js')(0), ${number + 1}));\n`,
];

const findings = numbers.map((number) => ({
  file: `src/add${number}.js`,
  quote: `x - ${number + 1}`,
  severity: 'high',
  problem: 'It subtracts',
  proof: `node --test test/add${number}.js`,
  fix: `x + ${number + 1}`,
}));

const withQuickProof = (finding) => ({ ...finding, proof: `[[ $(<${finding.file}) == *+* ]]` });

const files = Object.fromEntries([
  ...numbers.flatMap((number) => [moduleOf(number, '+'), testOf(number)]),
  ...Array.from({ length: OTHER_FILES }, (_, index) => [`lib/area${index % 40}/file${index}.js`, `// ${index}\n`]),
]);

export const benchReviews = (rounds = 5) =>
  inWorld({ files }, async (world) => {
    const host = await world.connect();
    const write = (sign) => {
      for (const number of numbers) world.write(...moduleOf(number, sign));
    };
    async function review(reported, expected) {
      world.model.script = () => JSON.stringify({ findings: reported });
      let reply = await host.call('review', { agents: ['local'] });
      while (reply.status === 'running') reply = await host.call('wait_job', { job_id: reply.id });
      check(reply.text.includes(expected), 'a review', reply.text);
    }
    async function byHand() {
      for (const sign of ['+', '-']) {
        write(sign);
        for (const { proof } of findings) {
          check(((await world.run('bash', ['-c', proof])).code === 0) === (sign === '+'), proof);
        }
      }
    }

    const samples = new Samples();
    const [SHELL, CHECKING] = ['The proofs in a shell, one after another', `Checking ${FINDINGS} findings`];
    const OVERHEAD = 'Checking one finding whose proof takes no time';
    // The first round makes the copies that the others reuse.
    for (let round = 0; round <= rounds; round++) {
      const [shell] = await timed(byHand);
      const [empty] = await timed(() => review([], 'No findings'));
      const [full] = await timed(() => review(findings, `${FINDINGS} reproduced`));
      const [quick] = await timed(() => review(findings.map(withQuickProof), `${FINDINGS} reproduced`));
      if (round === 0) continue;
      samples.add(OVERHEAD, 'ms', (quick - empty) / FINDINGS);
      samples.add(SHELL, 'ms', shell);
      samples.add(CHECKING, 'ms', full - empty);
    }
    const ratio = samples.median(CHECKING, 'ms') / samples.median(SHELL, 'ms');
    return {
      table: [
        ['What', 'Measured'],
        ...[SHELL, CHECKING, OVERHEAD].map((row) => [row, `${spread(samples.get(row, 'ms'))} ms`]),
      ],
      goals: [['Checking findings in under 1.5x the time of their proofs', times(ratio), ratio < 1.5]],
    };
  });
