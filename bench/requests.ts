// What a worker's first request costs in tokens, and what eight readers at once cost in memory.
import { countTokens } from 'gpt-tokenizer/encoding/o200k_base';
import { makeGate } from '../test/rig/moves.ts';
import { VENDORS } from '../test/rig/world.ts';
import { CONTENDERS, OURS, start } from './contenders.ts';
import { check, inWorld, pause, pssOf, range, sum } from './measure.ts';
import { figure } from './report.ts';

const TITLES = { claude: 'Claude Code', codex: 'Codex', gemini: 'Gemini CLI' };
const READERS = 8;

/** Message ids and Claude Code's billing line differ in every request, and are the vendors' bookkeeping. */
const withoutBookkeeping = (key, value) =>
  key === 'id' || (typeof value === 'string' && value.startsWith('x-anthropic-billing-header')) ? undefined : value;

/** What the model reads, in the order in which a vendor's cache takes it. */
function inputOf({ body }) {
  const system = body.system ?? body.instructions ?? body.systemInstruction;
  return JSON.stringify([body.tools, system, body.messages ?? body.input ?? body.contents], withoutBookkeeping);
}

async function firstRequests(world, contender, agent) {
  const host = await start(world, contender);
  const inputs = [];
  for (const prompt of ['Name a bird.', 'What is a monad?']) {
    const before = world.model.requests.length;
    const { text } = await host.call(...contender.ask(agent, prompt, world.project));
    check(text.includes('pong'), contender.name, text);
    inputs.push(inputOf(world.model.requests[before]));
  }
  await host.close();
  await pause(world);
  const [first, second] = inputs;
  const sharedLength = range(first.length).find((index) => first[index] !== second[index]);
  const [all, shared] = [first, first.slice(0, sharedLength)].map((text) => countTokens(text));
  return [TITLES[agent], contender.name, figure(all), `${Math.floor((100 * shared) / all)}%`];
}

export function benchRequests() {
  return inWorld({}, async (world) => {
    world.write('~/.gemini/trustedFolders.json', { [world.project]: 'TRUST_FOLDER' });
    const table = [['Agent', 'Through', 'Input tokens', 'Prefix that two jobs share']];
    for (const agent of VENDORS) {
      for (const contender of CONTENDERS.filter(({ agents }) => agents.includes(agent))) {
        table.push(await firstRequests(world, contender, agent));
      }
    }
    return { table };
  });
}

/** All processes together, while every reader waits for its model. */
export function eightReaders(agent) {
  return inWorld({}, async (world) => {
    const host = await start(world);
    const gate = makeGate();
    let arrived = 0;
    let megabytes;
    world.model.script = (request) => {
      if (++arrived === READERS) {
        megabytes = sum(world.processes().map(({ pid }) => pssOf(pid)));
        gate.open();
      }
      return gate.before('pong')(request);
    };
    const replies = await Promise.all(range(READERS).map((n) => host.call(...OURS.ask(agent, `Question ${n}.`))));
    for (const { status, text } of replies) check(status === 'done', agent, text);
    return [`Eight ${TITLES[agent]} readers at once, under 400 MB`, `${figure(megabytes)} MB`, megabytes < 400];
  });
}
