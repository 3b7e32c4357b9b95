// `npm run demo`: over MCP, in a scratch project, the real CLIs review a change, and crewmesh runs their proofs.
import { createWorld } from '../test/rig/world.ts';

const BEFORE = `exports.total = (items) => {
  let sum = 0;
  for (const item of items) sum += item.price * item.quantity;
  return sum;
};
`;

const AFTER = `exports.total = (items, percentOff = 0) => {
  let sum = 0;
  for (const item of items) sum += item.price * item.quantity;
  return sum - sum * percentOff;
};
`;

const proofThat = (call, result) => `node -e 'assert.strictEqual(require("./cart.js").${call}, ${result})'`;

const PERCENT = { file: 'cart.js', line: 3, quote: 'sum * percentOff', severity: 'high' };

/** What the scripted model reports through each CLI, if the prompt that it gets holds the quote. */
const FINDINGS = {
  claude: {
    ...PERCENT,
    problem: 'The percentage is used as a fraction, so 10% off 200 gives -1800.',
    proof: proofThat('total([{ price: 100, quantity: 2 }], 10)', 180),
    fix: '(sum * percentOff) / 100',
  },
  codex: {
    ...PERCENT,
    problem: 'percentOff is never divided by 100.',
    proof: proofThat('total([{ price: 50, quantity: 1 }], 100)', 0),
    fix: 'sum * (percentOff / 100)',
  },
  gemini: {
    file: 'cart.js',
    line: 3,
    quote: 'sum += item.price * item.quantity',
    severity: 'high',
    problem: 'An empty cart gives NaN.',
    proof: proofThat('total([], 10)', 0),
  },
};

function review({ agent, texts }) {
  const finding = FINDINGS[agent];
  if (!texts.join().includes(finding.quote)) return { status: 400, message: 'The diff did not reach the model' };
  console.log(`${agent} claims: ${finding.problem}\n    proof: ${finding.proof}`);
  return `\`\`\`json\n${JSON.stringify({ findings: [finding] })}\n\`\`\``;
}

console.log(`Claude Code, Codex and Gemini CLI are the real programs here, and crewmesh really runs their proofs.
The model behind them is scripted: no account, no network and no cost. It all runs in a scratch home and project.

cart.js has just been given a discount:
${AFTER.replace(/^(?=.)/gm, '    ')}`);

const world = await createWorld({ script: review, files: { 'cart.js': BEFORE } });
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => world.close().then(() => process.exit(130)));
try {
  world.git('checkout', '-qb', 'discount');
  world.write('cart.js', AFTER);
  const host = await world.connect({ name: 'demo' });
  console.log('> review {}\n');
  let reply = await host.call('review');
  while (reply.status === 'running') reply = await host.call('wait_job', { job_id: reply.id });
  console.log(`\n${reply.text}`);
  if (reply.isError) process.exitCode = 1;
} finally {
  await world.close();
}

if (!process.exitCode) {
  console.log('\nTo use it with your own agents and models:\n\n    npm install --global . && crewmesh install');
}
