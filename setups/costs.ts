// What a private copy costs on a project with 500 MB of dependencies: time, disk, and a build's speed in it.
import { execFileSync } from 'node:child_process';
import { appendFileSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { allowancesSchema } from '../src/config/allowances.ts';
import { abilities } from '../src/sandbox/abilities.ts';
import { runShell } from '../src/sandbox/shell.ts';
import { removeLargeTree } from '../src/system/files.ts';
import { copiesFolder } from '../src/system/locations.ts';
import { openWorkspace } from '../src/workspace/index.ts';
import { LARGE_PROJECT } from './projects/large.ts';
import { openSetup } from './user.ts';

const ROUNDS = 7;
const { check, source } = LARGE_PROJECT;
const rights = { write: true, shell: true, files: [], directories: [], allow: allowancesSchema.parse({}) };

const megabytesIn = (folder) => Number.parseInt(execFileSync('du', ['-sk', folder]).toString(), 10) * 1024e-6;
const median = (numbers) => numbers.toSorted((a, b) => a - b)[Math.floor(numbers.length / 2)];

async function timed(work) {
  const start = performance.now();
  const result = await work();
  return [(performance.now() - start) / 1000, result];
}

/** Changes one file and builds. Gives the build's time, once the change is seen in its output. */
async function rebuild(folder, mark, build) {
  appendFileSync(join(folder, source), `// ${mark}\n`);
  const [seconds] = await timed(build);
  if (!readFileSync(join(folder, 'dist/greet.js'), 'utf8').includes(mark)) throw new Error('Nothing was built.');
  return seconds;
}

const user = await openSetup(LARGE_PROJECT);
const { world, folder } = user;
const samples = { copy: [], disk: [], inProject: [], inCopy: [] };
try {
  process.env = { ...world.env, CREWMESH_SANDBOX_WITHOUT: process.env.CREWMESH_SANDBOX_WITHOUT ?? '' };
  const { overlays, mounts } = await abilities();
  const stores = dirname(copiesFolder());
  console.log(
    `${megabytesIn(join(folder, 'node_modules')).toFixed(0)} MB of dependencies; overlays: ${overlays}; mounts: ${mounts}`,
  );

  for (let round = 0; round < ROUNDS; round++) {
    samples.inProject.push(await rebuild(folder, `project ${round}`, user.check));

    // With no snapshot and no idle copy, each round is a project's first job.
    await removeLargeTree(stores);
    const [seconds, workspace] = await timed(() =>
      openWorkspace({ jobId: `job_${round}`, folder, isolated: true, showing: rights }),
    );
    samples.copy.push(seconds);
    samples.disk.push(megabytesIn(stores));

    const { site } = workspace;
    const view = { folder: site.folder, copy: site.copy, rights };
    const build = () => runShell(check, { ...view, signal: new AbortController().signal, timeoutMs: 600_000 });
    samples.inCopy.push(await rebuild(site.realFolder, `copy ${round}`, build));
    await workspace.measure();
    await workspace.close();
  }
} finally {
  await world.close();
}

const ratios = samples.inCopy.map((seconds, round) => seconds / samples.inProject[round]);
for (const [what, numbers, unit, limit] of [
  ['First copy, with its snapshot', samples.copy, 's', 0.5],
  ['Disk that they take', samples.disk, 'MB', 50],
  ['Incremental build in the project', samples.inProject, 's'],
  ['The first one in a new copy, with its sandbox', samples.inCopy, 's'],
  ['Copy against project', ratios, 'times', 1.2],
]) {
  const [middle, least, most] = [median(numbers), Math.min(...numbers), Math.max(...numbers)].map((n) => n.toFixed(2));
  const isOver = median(numbers) > limit;
  console.log(
    `${what}: ${middle} ${unit} (${least} to ${most})${limit ? `, ${isOver ? 'OVER' : 'within'} ${limit}` : ''}`,
  );
  if (isOver) process.exitCode = 1;
}
