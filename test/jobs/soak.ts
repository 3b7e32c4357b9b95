// Many jobs from four servers while hosts, servers and agents are killed at random. The seed fixes the jobs and the
// order of the kills; what each kill hits also depends on timing.
import { readdirSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { runs, steps } from '../rig/moves.ts';
import { createWorld, killProcess } from '../rig/world.ts';

const STATE = '~/.local/state/crewmesh';
const SERVERS = 4;
const CALLS_AT_ONCE = 3;
const JOBS_PER_KILL = 10;

function randomFrom(seed) {
  let state = seed;
  const next = () => {
    state = (state * 48_271) % 2_147_483_647;
    return state / 2_147_483_647;
  };
  return (choices) => choices[Math.floor(next() * choices.length)];
}

const times = (count, value) => Array(count).fill(value);
const AGENTS = [...times(32, 'local'), ...times(4, 'claude'), ...times(3, 'codex'), 'gemini'];

function makeTask(number, pick) {
  const file = `out/${number}.txt`;
  const writer = {
    prompt: `WRITE ${number}`,
    owns: [file],
    verify: pick([undefined, `test -f ${file}`, `test -f ${file}`]),
  };
  const task = pick([{ prompt: `READ ${number}` }, { prompt: `READ ${number}` }, writer]);
  return [`ask_${pick(AGENTS)}`, { ...task, background: pick([true, false, false]), idempotency_key: `key ${number}` }];
}

async function script(request) {
  const [, kind, number] = /(READ|WRITE) (\d+)/.exec(request.texts.join());
  await sleep((number * 7) % 60);
  const answer = `answer ${number}`;
  return kind === 'READ' ? answer : steps(runs(`mkdir -p out; echo ${number} > out/${number}.txt`), answer)(request);
}

/** What is wrong with a stored job, judged by its files and the project's. */
function faultOf(world, id) {
  const record = JSON.parse(world.read(`${STATE}/jobs/${id}/record.json`));
  const [kind, number] = record.summary.split(' ');
  const { status, notes, failure } = record;
  const expected =
    ['done', 'killed', 'interrupted'].includes(status) ||
    (status === 'error' && /SIGKILL|stopped by a signal/.test(failure));
  if (!expected) return `is ${status}: ${failure}`;
  if (status === 'done' && world.read(`${STATE}/jobs/${id}/answer.md`) !== `answer ${number}`)
    return 'has a wrong answer';
  const claimsLanded = kind === 'WRITE' && (status === 'done' || notes.some((note) => note.includes('has landed')));
  const hasLanded = world.exists(`out/${number}.txt`) && world.read(`out/${number}.txt`) === `${number}\n`;
  return claimsLanded === hasLanded ? undefined : `is ${status}, but its file is ${hasLanded ? 'there' : 'missing'}`;
}

export async function soak({ jobs, seed }) {
  const world = await createWorld({ script, env: { CREWMESH_MAX_CONCURRENCY: '4' } });
  const pick = randomFrom(seed);
  const tasks = Array.from({ length: jobs }, (_, number) => makeTask(number, pick));
  const kills = { host: 0, server: 0, agent: 0, job: 0 };
  const faults = [];
  const told = new Map();
  const hosts = Array.from({ length: SERVERS }, () => world.connect());

  async function killSomething() {
    const kind = pick(Object.keys(kills));
    const commands = {
      host: /crewmesh\.cjs mcp$/,
      server: /crewmesh\.cjs serve$/,
      agent: /^\S*\/(claude|codex)\S* |gemini --acp/,
    };
    const victim =
      kind === 'job'
        ? pick([...told.keys()].slice(-8))
        : pick(world.processes().filter(({ command }) => commands[kind].test(command)));
    if (!victim) return;
    kills[kind]++;
    if (kind === 'job') await world.cli(['kill', victim]);
    else killProcess(victim.pid);
  }

  /** A host that has lost its server starts another and repeats the call, which its key makes safe. */
  async function ask(server, tool, input) {
    for (;;) {
      const connecting = hosts[server];
      const reply = await connecting.then((host) => host.call(tool, input)).catch(() => undefined);
      if (reply) return reply;
      if (hosts[server] === connecting) hosts[server] = world.connect();
    }
  }

  let next = 0;
  async function work(server) {
    while (next < jobs) {
      const number = next++;
      if (number % JOBS_PER_KILL === JOBS_PER_KILL - 1) await killSomething();
      const reply = await ask(server, ...tasks[number]);
      if (reply.id) told.set(reply.id, reply.status);
      else faults.push(`task ${number} was refused: ${reply.text}`);
    }
  }

  try {
    await Promise.all(Array.from({ length: SERVERS * CALLS_AT_ONCE }, (_, caller) => work(caller % SERVERS)));
    await Promise.allSettled(hosts.map(async (host) => (await host).close()));
    const isOurs = ({ command }) => /crewmesh\.cjs (mcp|serve)$/.test(command);
    for (let waited = 0; world.processes().some(isOurs) && waited < 120_000; waited += 100) await sleep(100);
    // The next crewmesh process cleans up after the servers that died last.
    const listed = JSON.parse((await world.cli(['jobs', '--json', '--limit', String(jobs * 2)])).stdout);

    const stored = readdirSync(world.path(`${STATE}/jobs`)).filter((id) =>
      world.exists(`${STATE}/jobs/${id}/record.json`),
    );
    if (stored.length !== jobs || listed.length !== jobs)
      faults.push(`${stored.length} jobs are stored, ${listed.length} listed`);
    for (const id of stored) faults.push(...[faultOf(world, id) ?? []].flat().map((fault) => `${id} ${fault}`));
    const statuses = {};
    for (const { id, status } of listed) {
      statuses[status] = (statuses[status] ?? 0) + 1;
      if (!['queued', 'running', status].includes(told.get(id)))
        faults.push(`${id} was ${told.get(id)}, and is ${status}`);
    }
    faults.push(...world.processes().map(({ command }) => `still running: ${command}`));
    return { statuses, kills, faults };
  } finally {
    await world.close();
  }
}
