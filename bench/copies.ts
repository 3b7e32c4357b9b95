// What a private copy costs on a large repo, next to `git worktree add`.
import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { openWorkspace } from '../src/workspace/index.ts';
import { createWorld } from '../test/rig/world.ts';

const FILES = 20_000;

function largeProject() {
  const source = (index) => [`src/area${index % 400}/module${index}.js`, `export const n = ${index};\n`.repeat(40)];
  return Object.fromEntries(Array.from({ length: FILES }, (_, index) => source(index)));
}

export async function benchCopies(rounds = 5) {
  const world = await createWorld({ files: largeProject(), git: false });
  const rows = new Map();
  async function time(name, work) {
    const start = performance.now();
    const result = await work();
    rows.set(name, [...(rows.get(name) ?? []), performance.now() - start]);
    return result;
  }
  let jobs = 0;
  const open = (isolated) =>
    openWorkspace({
      jobId: `job_${++jobs}`,
      folder: world.project,
      isolated,
      showing: { files: [], directories: [], allow: {} },
    });
  const edit = (folder, area) => appendFileSync(join(folder, `src/area${area}/module${area}.js`), `// ${jobs}\n`);

  const ownHome = process.env.HOME;
  process.env.HOME = world.home;
  try {
    // Packed, as after a clone, and at once: a gc in the background would disturb the timings.
    for (const command of ['init', 'add .', '-c gc.auto=0 commit -qm Start', 'gc -q']) world.git(...command.split(' '));
    await time('first snapshot of a project', async () => (await open(false)).close());
    const fresh = [];
    for (let round = 0; round < rounds; round++) {
      await time('git worktree add', () => world.git('worktree', 'add', '-q', '--detach', `../worktree${round}`));
      fresh.push(await time('first copy', () => open(true)));
    }
    for (const workspace of fresh) await workspace.measure().then(() => workspace.close());

    for (let round = 0; round < rounds; round++) {
      edit(world.project, 0);
      const workspace = await time('reused copy', () => open(true));
      edit(workspace.site.realFolder, 1);
      await time('measuring changes', () => workspace.measure());
      edit(world.project, 2);
      const { status } = await time('landing on a project that moved', () => workspace.land());
      if (status !== 'landed') throw new Error(`The landing ended in ${status}.`);
      await workspace.close();
    }
    return [...rows].map(([name, samples]) => ({ name, samples }));
  } finally {
    process.env.HOME = ownHome;
    await world.close();
  }
}
