// What the local worker's loop costs, how well it keeps a server's cache, and how it fills a pool. All through real MCP.
import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { countTokens } from 'gpt-tokenizer/encoding/o200k_base';
import { startModel } from '../test/rig/model.ts';
import { hasModelServers, startLlamaCpp } from '../test/rig/model-servers.ts';
import { toolCallText } from '../test/rig/replay-model.ts';
import { createWorld } from '../test/rig/world.ts';

const STEPS = 400;
const TASKS = 200;
const FILES = { 'sum.js': 'export const sum = (a, b) => a + b;\n'.repeat(10) };

/** Runs `measure` in a world of its own. `ask(providers, worker, task)` sets the worker up and gives its reply. */
async function inWorld(measure) {
  const world = await createWorld({ files: FILES, env: { CREWMESH_BASE_URL: undefined } });
  try {
    const { call } = await world.connect();
    const use = (providers, worker) =>
      world.configure({ providers, workers: { coder: { provider: Object.keys(providers), ...worker } } });
    async function ask(task = {}, expected = 'done') {
      const reply = await call('ask_local', { prompt: 'Review sum.js.', ...task });
      if (reply.status !== expected) throw new Error(reply.text);
    }
    return await measure({ world, use, ask });
  } finally {
    await world.close();
  }
}

/** A step's cost is the time from the end of one reply to the end of the next request, which is not parsed here. */
async function loopCost({ use, ask }) {
  const read = { index: 0, function: { name: 'read_file', arguments: '{"path":"sum.js"}' } };
  const reply = `data: ${JSON.stringify({ choices: [{ delta: { tool_calls: [read] }, finish_reason: 'tool_calls' }] })}\n\n`;
  let gaps = [];
  let answered = 0;
  const server = createServer(async (request, response) => {
    if (request.method === 'GET') return response.writeHead(404).end();
    await once(request.resume(), 'end');
    gaps.push(performance.now() - answered);
    answered = performance.now();
    response.end(reply);
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  try {
    use({ quick: { baseUrl: `http://127.0.0.1:${server.address().port}` } }, { model: 'm', maxSteps: STEPS + 1 });
    // The first run warms the process up, or the early steps would look slower than the late ones.
    await ask({}, 'max_steps');
    gaps = [];
    await ask({}, 'max_steps');
  } finally {
    server.close().closeAllConnections();
  }
  return [0, 100, 200, 300].map((from) => ({
    name: `local loop, a step (${from + 1} to ${from + 100})`,
    samples: gaps.slice(from + 1, from + 101),
  }));
}

async function promptSize({ world, use, ask }) {
  use({ scripted: { baseUrl: world.model.url } });
  await ask({ writable: true }, 'unchanged');
  const { messages, tools } = world.model.requests[0].body;
  const value = countTokens(messages[0].content + JSON.stringify(tools));
  return [{ name: `local worker, system prompt and ${tools.length} tools`, value, unit: 'tokens' }];
}

/** Stands between the worker and real llama.cpp, to read the figures that it reports. */
async function cachedShare({ world, use, ask }) {
  if (!hasModelServers()) {
    console.warn("Skipped llama.cpp's cached share: .ci/run installs llama.cpp.");
    return [];
  }
  const read = toolCallText('read_file', { path: 'sum.js' });
  const port = await startLlamaCpp(world, { afterUser: read, afterTool: read }, [
    '--ctx-size',
    '32768',
    '--parallel',
    '1',
  ]);
  const usages = [];
  world.model.script = async ({ path, body }) => {
    const outgoing = request({ host: '127.0.0.1', port, path, method: 'POST', agent: false }).end(JSON.stringify(body));
    const stream = await text((await once(outgoing, 'response'))[0]);
    usages.push(JSON.parse(/^data: (.*"usage".*)$/m.exec(stream)[1]).usage);
    return { raw: (response) => response.end(stream) };
  };
  use({ llama: { baseUrl: world.model.url } }, { maxSteps: 20 });
  await ask({ writable: true }, 'max_steps');
  const total = (pick) => usages.slice(1).reduce((sum, usage) => sum + pick(usage), 0);
  const share = total((usage) => usage.prompt_tokens_details.cached_tokens) / total((usage) => usage.prompt_tokens);
  return [{ name: 'llama.cpp, prompt tokens cached in steps 2 to 20', value: 100 * share, unit: '%' }];
}

/** Each reply takes 200 ms, less than any real model's. Time counts while tasks are still waiting for a slot. */
async function poolUse({ use, ask }) {
  const requests = [];
  async function startProvider(slots) {
    const provider = { slots, busy: 0, most: 0 };
    provider.model = await startModel(async () => {
      const request = { start: performance.now() };
      requests.push(request);
      provider.most = Math.max(provider.most, ++provider.busy);
      await sleep(200);
      provider.busy--;
      request.end = performance.now();
      return 'Done.';
    });
    return provider;
  }
  const providers = await Promise.all([5, 3].map(startProvider));
  try {
    use(
      Object.fromEntries(
        providers.map(({ slots, model }) => [`p${slots}`, { baseUrl: model.url, maxConcurrency: slots }]),
      ),
    );
    await Promise.all(Array.from({ length: TASKS }, () => ask()));
  } finally {
    for (const { model } of providers) model.close();
  }
  const [from, to] = [requests[0].start, requests.at(-1).start];
  const busy = requests.reduce((sum, { start, end }) => sum + Math.min(end, to) - start, 0);
  const slots = providers.reduce((sum, provider) => sum + provider.slots, 0);
  return [
    { name: `${TASKS} tasks on two providers, slots busy`, value: (100 * busy) / (slots * (to - from)), unit: '%' },
    ...providers.map(({ slots: limit, most }) => ({
      name: `${TASKS} tasks, most at once on the provider with ${limit} slots`,
      value: most,
      unit: 'requests',
    })),
  ];
}

export async function benchLocal() {
  const rows = [];
  for (const measure of [loopCost, promptSize, cachedShare, poolUse]) rows.push(...(await inWorld(measure)));
  return rows;
}
