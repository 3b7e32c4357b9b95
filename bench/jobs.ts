// Jobs side by side, how soon a wait wakes, and a full store.
import { setTimeout as sleep } from 'node:timers/promises';
import { makeGate, steps, writes } from '../test/rig/moves.ts';
import { AGENTS } from '../test/rig/world.ts';
import { start } from './contenders.ts';
import { check, inTurn, inWorld, median, pause, timed } from './measure.ts';
import { newReadings, startMeter } from './meter.ts';
import { figure, listOf, times } from './report.ts';

const STATE = '~/.local/state/crewmesh';
const TASK_MS = 10_000;
const STORED = 10_000;

/** Two tasks for each agent. Each writes a file in a private copy, which has to land. */
async function sideBySide(world) {
  world.model.script = (request) => {
    const [, file] = /Write (part\d+\.txt)/.exec(request.texts.join());
    return steps(writes(file, 'new\n'), () => sleep(TASK_MS, 'Written.'))(request);
  };
  const host = await start(world);
  async function batch(agents, first) {
    const files = agents.map((_, index) => `part${first + index}.txt`);
    const tasks = agents.map((agent, index) => ({ agent, prompt: `Write ${files[index]}.`, owns: [files[index]] }));
    const [ms, { status, text }] = await timed(() => host.call('ask_batch', { tasks }));
    check(status === 'done' && files.every(world.exists), 'ask_batch', text);
    return ms;
  }
  const [one, eight] = [await batch(['claude'], 0), await batch([...AGENTS, ...AGENTS], 1)];
  return {
    rows: [
      { name: 'One 10-second writer', samples: [one] },
      { name: 'Eight of them, two for each agent', samples: [eight] },
    ],
    goals: [['Eight 10-second tasks take at most 1.25x one', times(eight / one), eight / one <= 1.25]],
  };
}

/** From the time in the job's record to the reply's arrival at the host. */
async function waking(world, rounds) {
  const [owner, other] = [await start(world), await start(world)];
  const waits = [
    { name: "From a job's end to its wait's return", host: owner, limit: 5, samples: [] },
    { name: 'The same, through another server', host: other, limit: 20, samples: [] },
  ];
  for (let round = 0; round < rounds; round++) {
    for (const { host, samples } of waits) {
      const gate = makeGate();
      world.model.script = gate.before('pong');
      const { id } = await owner.call('ask_local', { prompt: 'Answer.', background: true });
      const waiting = host.call('wait_job', { job_id: id });
      await Promise.all([gate.reached, pause(world)]);
      gate.open();
      const { status, text } = await waiting;
      const now = Date.now();
      check(status === 'done' && text.endsWith('pong'), 'wait_job', text);
      samples.push(now - JSON.parse(world.read(`${STATE}/jobs/${id}/record.json`)).endedAt);
    }
  }
  const goal = ({ name, limit, samples }) => [
    `${name}: ${limit} ms`,
    `${figure(median(samples))} ms`,
    median(samples) <= limit,
  ];
  return { rows: waits, goals: waits.map(goal) };
}

/** Copies one real job, all on one day: the worst case for a store with a file for each day. */
function fillStore(world, id) {
  const record = world.read(`${STATE}/jobs/${id}/record.json`);
  const day = `${STATE}/catalogue/${new Date(JSON.parse(record).endedAt).toISOString().slice(0, 10)}`;
  const listing = world.read(day);
  const ids = Array.from({ length: STORED }, (_, index) => `job_${String(index).padStart(8, '0')}`);
  for (const copy of ids) world.write(`${STATE}/jobs/${copy}/record.json`, record.replaceAll(id, copy));
  world.write(day, ids.map((copy) => listing.replaceAll(id, copy)).join(''));
}

async function fullStore(empty, full, rounds) {
  const ids = [];
  for (const world of [empty, full]) {
    const host = await start(world);
    ids.push((await host.call('ask_local', { prompt: 'Answer.' })).id);
    await host.close();
    await pause(world);
  }
  fillStore(full, ids[1]);
  const starts = [
    { name: 'Start to tool list, one stored job', world: empty, samples: [] },
    { name: `Start to tool list, ${figure(STORED)} stored jobs`, world: full, samples: [] },
  ];
  for (let round = 0; round < rounds; round++) {
    for (const { world, samples } of inTurn(starts, round)) {
      const [ms, host] = await timed(() => start(world));
      samples.push(ms);
      await host.close();
      await pause(world);
    }
  }

  const readings = newReadings();
  const { tool, command } = await startMeter(full, readings, STORED);
  for (let round = 0; round < Math.min(rounds, 5); round++) {
    await tool('list_jobs', {}, /^job_00009999 done/);
    await tool('list_jobs, none matching', { status: 'failed' }, /No jobs/);
    await command('jobs', ['jobs'], /job_00009999/);
    await command('usage', ['usage', '--json'], new RegExp(`"runs": ?${STORED}`));
  }
  const lists = [...readings.ms.rows.keys()].map((label) => ({
    name: `${label}, ${figure(STORED)} stored jobs`,
    samples: readings.ms.get(label, STORED),
  }));
  const [before, after] = starts.map(({ samples }) => median(samples));
  const slowest = Math.max(...lists.slice(0, 2).map(({ samples }) => median(samples)));
  return {
    rows: [...starts, ...lists],
    goals: [
      ['A full store leaves start-up unchanged (within 5%)', times(after / before), after / before <= 1.05],
      ['list_jobs on a full store under 50 ms', `${figure(slowest)} ms`, slowest < 50],
    ],
  };
}

export async function benchJobs(rounds = 11) {
  const parts = [
    await inWorld({}, sideBySide),
    await inWorld({}, (world) => waking(world, rounds)),
    await inWorld({}, (empty) => inWorld({}, (full) => fullStore(empty, full, rounds))),
  ];
  return { table: listOf(parts.flatMap(({ rows }) => rows)), goals: parts.flatMap(({ goals }) => goals) };
}
