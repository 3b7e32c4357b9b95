// The largest inputs that crewmesh takes, where a stall would show.
import { mkdirSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { steps, writes } from '../test/rig/moves.ts';
import { start } from './contenders.ts';
import { check, commitAll, inWorld, pause, range, sources, timed } from './measure.ts';
import { listOf } from './report.ts';

async function timeCall(host, name, tool, input, expected = /^job_\w+ done/) {
  const [ms, { text }] = await timed(() => host.call(tool, input));
  check(expected.test(text), name, text);
  return { name, samples: [ms] };
}

async function manyTasks(world) {
  const host = await start(world);
  const tasks = range(1000).map(() => ({ agent: 'local', prompt: 'Go.' }));
  let [isOver, longest] = [false, 0];
  const batch = timeCall(host, 'A batch of 1,000 tasks', 'ask_batch', { tasks }).finally(() => {
    isOver = true;
  });
  for (; !isOver; await sleep(10)) longest = Math.max(longest, (await timed(() => host.client.ping()))[0]);
  return [await batch, { name: 'The longest that another call waits meanwhile', samples: [longest] }];
}

async function manyFolders(world) {
  const directories = range(2000).map((n) => world.path(`../folders/${n}`));
  for (const folder of directories) mkdirSync(folder, { recursive: true });
  const host = await start(world);
  const ready = /claude: ready.*codex: ready.*gemini: ready/s;
  // A CLI's first run in a home fills its caches.
  await host.call('list_workers');
  await pause(world);
  return [
    await timeCall(host, '`list_workers`', 'list_workers', {}, ready),
    await timeCall(host, 'A task with 2,000 `directories`', 'ask_local', { prompt: 'Go.', directories }),
  ];
}

async function manyFiles(world) {
  commitAll(world);
  const host = await start(world);
  const rows = [];
  for (const which of ['first', 'second']) {
    world.model.script = steps(writes(`${which}.txt`, 'new\n'), 'Written.');
    await pause(world);
    rows.push(
      await timeCall(host, `The ${which} writer on 100,000 files`, 'ask_local', { prompt: 'Go.', writable: true }),
    );
  }
  return rows;
}

export async function benchLarge() {
  const rows = [
    ...(await inWorld({}, manyTasks)),
    ...(await inWorld({}, manyFolders)),
    ...(await inWorld({ files: sources(100_000), git: false }, manyFiles)),
  ];
  return { table: listOf(rows) };
}
