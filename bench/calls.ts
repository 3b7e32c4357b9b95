// One delegation through crewmesh and through the other bridges, on the real CLIs and a model that answers at once.
import { barChart } from './chart.ts';
import { CONTENDERS, OURS, start } from './contenders.ts';
import { check, inTurn, inWorld, pause, Samples, timed } from './measure.ts';
import { against, spread } from './report.ts';
import { eightReaders } from './requests.ts';

const KINDS = ['First call', 'Later call', 'Back to back', 'Follow-up'];
const [FIRST, LATER, BACK_TO_BACK, FOLLOW_UP] = KINDS;
const AGENTS = [
  { agent: 'claude', title: 'Claude Code', goals: { [LATER]: 4 }, rounds: 7 },
  { agent: 'codex', title: 'Codex', goals: { [LATER]: 2.5, [BACK_TO_BACK]: 2 }, rounds: 7 },
  { agent: 'gemini', title: 'Gemini CLI', goals: { [LATER]: 50, [BACK_TO_BACK]: 10 }, rounds: 3 },
];

/** Answers with every question in the conversation, which shows a stale, shared or lost one. */
const script = ({ texts }) => `Heard ${[...new Set(texts.join().match(/question\d+/g))].join(' and ')}.`;

let questions = 0;

/** One server's life. Gives [kind, milliseconds] pairs. */
async function session(world, contender, agent) {
  const host = await start(world, contender);
  async function call(build, earlier = []) {
    const asked = [...earlier, `question${++questions}`];
    const [ms, reply] = await timed(() => host.call(...build(`Answer ${asked.at(-1)}.`)));
    check(!reply.isError && reply.text.includes(script({ texts: asked })), `${contender.name}, ${agent}`, reply.text);
    return { ms, reply, asked };
  }
  const ask = (more) =>
    call((prompt) => {
      const [tool, input] = contender.ask(agent, prompt, world.project);
      return [tool, { ...input, ...more }];
    });

  const measured = [];
  for (const kind of [FIRST, LATER, LATER]) {
    await pause(world);
    measured.push([kind, (await ask()).ms]);
  }
  // One of two such calls may find a CLI that the other's wait has let start.
  const [one, last] = [await ask(), await ask()];
  measured.push([BACK_TO_BACK, (one.ms + last.ms) / 2]);
  if (contender.followUp) {
    const resumable = contender.resumable?.(agent);
    const { reply, asked } = resumable ? await ask(resumable) : last;
    await pause(world);
    measured.push([FOLLOW_UP, (await call((prompt) => contender.followUp(agent, prompt, reply), asked)).ms]);
  }
  await host.close();
  return measured;
}

function race({ agent, rounds }, chosenRounds = rounds) {
  return inWorld({ script }, async (world) => {
    // The bridges run Gemini CLI headless, which refuses a folder that the user has not trusted.
    world.write('~/.gemini/trustedFolders.json', { [world.project]: 'TRUST_FOLDER' });
    const contenders = CONTENDERS.filter(({ agents }) => agents.includes(agent));
    const samples = new Samples();
    // A CLI's first run in a home, and a server's, fill caches and do not count.
    for (const contender of contenders) {
      const host = await start(world, contender);
      await host.call(...contender.ask(agent, 'Answer question0.', world.project));
      await host.close();
    }
    for (let round = 0; round < chosenRounds; round++) {
      for (const contender of inTurn(contenders, round)) {
        for (const [kind, ms] of await session(world, contender, agent)) samples.add(contender.name, kind, ms);
      }
    }
    return samples;
  });
}

const goalsOf = ({ title, goals, samples }) =>
  Object.entries(goals).map(([kind, goal]) =>
    against(`${title}: ${kind.toLowerCase()}`, samples, OURS.name, kind, goal),
  );

export async function benchCalls(rounds) {
  const results = [];
  for (const agent of AGENTS) results.push({ ...agent, samples: await race(agent, rounds) });
  const perServer = ({ samples }, describe) => [...samples.rows.keys()].map((name) => describe(name, samples));
  return {
    table: [
      ['Agent', 'Through', ...KINDS.map((kind) => `${kind}, ms`)],
      ...results.flatMap((result) =>
        perServer(result, (name, samples) => [
          result.title,
          name,
          ...KINDS.map((kind) => spread(samples.get(name, kind))),
        ]),
      ),
    ],
    goals: [...results.flatMap(goalsOf), await eightReaders('gemini')],
    chart: barChart(
      'A later call, on a model that answers at once (median; each agent on its own scale)',
      results.map((result) => ({
        title: result.title,
        bars: perServer(result, (name, samples) => ({
          name,
          ms: samples.median(name, LATER),
          isOurs: name === OURS.name,
        })),
      })),
    ),
  };
}
