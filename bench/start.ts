// Start-up, idle memory and idle CPU, beside the other bridges.
import { setTimeout as sleep } from 'node:timers/promises';
import { hang } from '../test/rig/model.ts';
import { BRIDGES, CONTENDERS, OURS, start } from './contenders.ts';
import { check, cpuOf, inTurn, inWorld, pause, pssOf, Samples, sum, timed } from './measure.ts';
import { figure, spread } from './report.ts';

const [START, MEMORY, CPU] = ['Start to tool list, ms', 'Idle PSS, MB', 'Idle CPU, ms in 5 s'];
/** crewmesh tidies up 15 s after its start, and V8 shrinks a Node process's heap once, 8 to 18 s after it was busy. */
const SETTLE_MS = 27_000;
const IDLE_MS = 5000;
const WAITING = { ...OURS, name: 'crewmesh, waiting for a job' };
const WATCHED = [...CONTENDERS, WAITING];

async function timeStarts(world, samples, rounds) {
  // Round 0 fills the caches and does not count.
  for (let round = 0; round <= rounds; round++) {
    for (const contender of inTurn(CONTENDERS, round)) {
      const [ms, host] = await timed(() => start(world, contender));
      const [tool] = contender.ask(contender.agents[0], '');
      check(
        host.tools.some(({ name }) => name === tool),
        contender.name,
      );
      await pause(world);
      if (round > 0) {
        samples.add(contender.name, START, ms);
        samples.add(contender.name, MEMORY, sum(world.processes().map(({ pid }) => pssOf(pid))));
      }
      await host.close();
      await pause(world);
    }
  }
}

async function watchIdle(world, samples) {
  const owners = new Map();
  for (const contender of WATCHED) {
    const host = await start(world, contender);
    if (contender === WAITING) {
      const { id, status, text } = await host.call('ask_local', { prompt: 'Think.', background: true });
      check(status === 'running' || status === 'queued', 'ask_local', text);
      // It is still waiting when the world closes.
      host.call('wait_job', { job_id: id }).catch(() => {});
    }
    await pause(world);
    for (const { pid } of world.processes()) if (!owners.has(pid)) owners.set(pid, contender.name);
  }
  const used = (name) => sum([...owners].map(([pid, owner]) => (owner === name ? cpuOf(pid) : 0)));
  await sleep(SETTLE_MS);
  const before = WATCHED.map(({ name }) => used(name));
  await sleep(IDLE_MS);
  for (const [index, { name }] of WATCHED.entries()) samples.add(name, CPU, used(name) - before[index]);
}

export async function benchStart(rounds = 11) {
  const samples = new Samples();
  await inWorld({ script: () => hang }, async (world) => {
    await timeStarts(world, samples, rounds);
    await watchIdle(world, samples);
  });
  const columns = [START, MEMORY, CPU];
  const [ms, memory] = [START, MEMORY].map((column) => samples.median(OURS.name, column));
  const cpu = Math.max(...[OURS, WAITING].map(({ name }) => samples.median(name, CPU)));
  const fastest = Math.min(...BRIDGES.map(({ name }) => samples.median(name, START)));
  return {
    table: [
      ['Server', ...columns],
      ...WATCHED.map(({ name }) => [name, ...columns.map((column) => spread(samples.get(name, column)))]),
    ],
    goals: [
      ['Starts faster than each bridge', `${figure(ms)} ms against ${figure(fastest)}`, ms < fastest],
      ['Idle memory under 60 MB', `${figure(memory)} MB`, memory < 60],
      ['No CPU while idle or waiting (under 1 ms in 5 s)', `${figure(cpu)} ms`, cpu < 1],
    ],
  };
}
