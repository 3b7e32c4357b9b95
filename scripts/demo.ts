// `npm run demo`: over MCP, in a scratch project, the real CLIs and the local worker review a file in parallel.
import { AGENTS, createWorld } from '../test/rig/world.ts';

const CART = `export function total(items, discount) {
  let sum = 0;
  for (let i = 0; i <= items.length; i++) sum += items[i].price;
  if (discount = 100) return 0;
  return (sum - sum * discount).toFixed(2);
}
`;

/** What the scripted model looks for in the prompt that each agent sends it, and what it says of that line. */
const FINDINGS = {
  claude: ['items.length', 'The loop reads one item past the end.'],
  codex: ['discount =', 'This assigns instead of comparing, so every cart is free.'],
  gemini: ['toFixed', 'This returns a string, where the other branch returns a number.'],
  local: ['price', 'The quantity of an item is ignored.'],
};

function review({ agent, texts }) {
  const [needle, finding] = FINDINGS[agent];
  const code = texts.flatMap((text) => text.split('\n')).find((line) => line.includes(needle));
  return code ? `${finding}\n    ${code.trim()}` : { status: 400, message: 'cart.js did not reach the model' };
}

console.log(`Claude Code, Codex and Gemini CLI are the real programs here, and so is crewmesh with its local worker.
The model behind them is scripted: no account, no network and no cost. It all runs in a scratch home and project.

cart.js:
${CART.replace(/^(?=.)/gm, '    ')}`);

const world = await createWorld({ script: review, files: { 'cart.js': CART } });
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => world.close().then(() => process.exit(130)));
try {
  const host = await world.connect({ name: 'demo' });
  const tasks = AGENTS.map((agent) => ({ id: agent, agent, prompt: 'Find a bug.', files: ['cart.js'] }));
  console.log(`> ask_batch {"tasks": [\n${tasks.map((task) => `    ${JSON.stringify(task)}`).join(',\n')}]}\n`);
  let reply = await host.call('ask_batch', { tasks });
  while (reply.status === 'running') reply = await host.call('wait_job', { job_id: reply.id });
  console.log(reply.text);
  if (reply.isError) process.exitCode = 1;
} finally {
  await world.close();
}

if (!process.exitCode) {
  console.log('\nTo use it with your own agents and models:\n\n    npm install --global . && crewmesh install');
}
