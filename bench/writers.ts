// A writer with a private copy, verify and landing, against the other bridges' writers, which have none of these.
import { appendFileSync } from 'node:fs';
import { steps, writes } from '../test/rig/moves.ts';
import { CONTENDERS, OURS, start } from './contenders.ts';
import { check, commitAll, inTurn, inWorld, pause, range, Samples, sources, timed } from './measure.ts';
import { against, spread } from './report.ts';

const AGENTS = [
  { agent: 'claude', title: 'Claude Code', goal: 1, rounds: 5 },
  { agent: 'codex', title: 'Codex', goal: 1, rounds: 5 },
  { agent: 'gemini', title: 'Gemini CLI', goal: 5, rounds: 3 },
];
const KINDS = ['First writer', 'Later writer', 'After an edit'];
const [FIRST, LATER, EDITED] = KINDS;

const files = () => ({
  '.gitignore': 'node_modules\n',
  ...sources(2000),
  ...Object.fromEntries(range(10_000).map((n) => [`node_modules/package${n % 500}/${n}.js`, `// ${n}\n`.repeat(40)])),
});

function script(request) {
  const [, file] = /Write (new\d+\.txt)/.exec(request.texts.join()) ?? [];
  return file ? steps(writes(file, 'new\n'), 'Written.')(request) : 'pong';
}

let written = 0;

/** One server's life, from a project that crewmesh has never seen. */
async function session(world, contender, agent, samples) {
  await world.run('rm', ['-rf', world.path('~/.local/share/crewmesh')]);
  const host = await start(world, contender);
  for (const kind of [FIRST, LATER, LATER, EDITED]) {
    const file = `new${++written}.txt`;
    await pause(world);
    // A copy that was made ahead has to catch up with this.
    if (kind === EDITED) appendFileSync(world.path('src/area0/0.js'), `// ${written}\n`);
    const [ms, reply] = await timed(() => host.call(...contender.write(agent, `Write ${file}.`, world.project, file)));
    check(!reply.isError && world.exists(file), `${contender.name}, ${agent}`, reply.text);
    samples?.add(contender.name, kind, ms);
    if (!samples) break;
  }
  await host.close();
  await pause(world);
}

export function benchWriters(chosenRounds) {
  return inWorld({ script, files: files(), git: false }, async (world) => {
    commitAll(world);
    world.write('~/.gemini/trustedFolders.json', { [world.project]: 'TRUST_FOLDER' });
    // Headless, Gemini CLI writes only with such a rule, and its bridge has no option for that.
    world.write(
      '~/.gemini/policies/write.toml',
      '[[rule]]\ntoolName = "write_file"\ndecision = "allow"\npriority = 999\n',
    );
    const [table, goals] = [[['Agent', 'Through', ...KINDS.map((kind) => `${kind}, ms`)]], []];
    for (const { agent, title, goal, rounds } of AGENTS) {
      const contenders = CONTENDERS.filter(({ agents, write }) => write && agents.includes(agent));
      const samples = new Samples();
      // A CLI's first run in a home fills caches and does not count.
      for (const contender of contenders) await session(world, contender, agent);
      for (const round of range(chosenRounds ?? rounds)) {
        for (const contender of inTurn(contenders, round)) await session(world, contender, agent, samples);
      }
      for (const { name } of contenders) {
        table.push([title, name, ...KINDS.map((kind) => spread(samples.get(name, kind)))]);
      }
      goals.push(against(`${title}: first writer`, samples, OURS.name, FIRST, 0.5));
      goals.push(against(`${title}: later writer`, samples, OURS.name, LATER, goal));
    }
    return { table, goals };
  });
}
