// Many jobs from four servers while hosts, servers and agents are killed at random. The seed fixes the jobs and the
// order of the kills; what each kill hits also depends on timing.
import { readdirSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { runs } from '../rig/moves.ts';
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

/** What each kind of task ends as, unless it is killed. */
const ENDINGS = {
  READ: 'done',
  WRITE: 'done',
  HOLD: 'ready',
  IDLE: 'unchanged',
  STUCK: 'blocked',
  LOOP: 'over_budget',
};
const KINDS = [...times(10, 'READ'), ...times(6, 'WRITE'), 'HOLD', 'IDLE', 'STUCK', 'LOOP'];
/** Ten requests, which only a task that loops reaches. */
const BUDGET = { tokens: 1200 };

function makeTask(number, pick) {
  const file = `out/${number}.txt`;
  const kind = pick(KINDS);
  const writing = {
    owns: [file],
    verify: kind === 'IDLE' ? undefined : pick([undefined, `test -f ${file}`, `test -f ${file}`]),
    land: kind === 'HOLD' ? false : undefined,
  };
  const task = { prompt: `${kind} ${number}`, ...(kind === 'READ' ? {} : writing) };
  return [`ask_${pick(AGENTS)}`, { ...task, background: pick([true, false, false]), idempotency_key: `key ${number}` }];
}

async function script(request) {
  const said = request.texts.join();
  const [, kind, number] = new RegExp(`(${Object.keys(ENDINGS).join('|')}) (\\d+)`).exec(said);
  await sleep((number * 7) % 60);
  // A kill may hit only the process that runs a command. Like a real model, this one then writes again when told to.
  const turns = said.split(/verify command failed|No file has changed/).length;
  const tools = request.results.length;
  const mustWrite = kind === 'LOOP' || (!['READ', 'IDLE'].includes(kind) && tools < turns);
  if (mustWrite) return runs(`mkdir -p out; echo ${number} > out/${number}.txt # ${tools}`)(request);
  return kind === 'STUCK' ? 'BLOCKED: no way' : `answer ${number}`;
}

/** What is wrong with a stored job, judged by its files and the project's. */
function faultOf(world, id) {
  const record = JSON.parse(world.read(`${STATE}/jobs/${id}/record.json`));
  const [kind, number] = record.summary.split(' ');
  const { status, notes, failure, changes } = record;
  const expected =
    [ENDINGS[kind], 'killed', 'interrupted'].includes(status) ||
    (status === 'error' && /SIGKILL|stopped by a signal/.test(failure));
  if (!expected) return `(${kind}) is ${status}: ${failure}`;
  if (['done', 'ready'].includes(status) && world.read(`${STATE}/jobs/${id}/answer.md`) !== `answer ${number}`)
    return 'has a wrong answer';
  if (status === 'ready' && changes[0]?.path !== `out/${number}.txt`) return 'is ready without its work';
  const claimsLanded = kind === 'WRITE' && (status === 'done' || notes.some((note) => note.includes('has landed')));
  const hasLanded = world.exists(`out/${number}.txt`) && world.read(`out/${number}.txt`) === `${number}\n`;
  return claimsLanded === hasLanded ? undefined : `is ${status}, but its file is ${hasLanded ? 'there' : 'missing'}`;
}

export async function soak({ jobs, seed }) {
  const world = await createWorld({ script, config: { budget: BUDGET }, env: { CREWMESH_MAX_CONCURRENCY: '4' } });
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
