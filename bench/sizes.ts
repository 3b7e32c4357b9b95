// Tools and commands on three sizes of input, each ten times the one before.
import { hang } from '../test/rig/model.ts';
import { byPrompt, steps, writes } from '../test/rig/moves.ts';
import { AGENTS } from '../test/rig/world.ts';
import { check, commitAll, inWorld, pause, range, sources } from './measure.ts';
import { newReadings, startMeter } from './meter.ts';
import { figure, times } from './report.ts';

const SCALES = [1, 10, 100];
/** Characters. Codex has the first limit of its own; Claude Code and Gemini CLI refuse what exceeds their context. */
const LARGEST_PROMPT = { claude: 2_500_000, codex: 1_048_500, gemini: 4_000_000, local: 8_000_000 };

/** Gemini CLI stops a model that repeats itself. */
const prose = (length) =>
  `${range(Math.ceil(length / 30))
    .map((n) => `This is line ${n} of a long text.`)
    .join('\n')
    .slice(0, length - 3)}End`;

const config = (world) => ({
  providers: { scripted: { baseUrl: `${world.model.url}/v1`, maxConcurrency: 100 } },
  workers: { big: { provider: 'scripted', model: 'scripted', contextTokens: 10_000_000 } },
});

// A case has the size at scale 1, perhaps the project's `files`, and `measure(meter, world, size)`.

const prompts = (agent) => ({
  input: `prompt, ${figure(LARGEST_PROMPT[agent] / 100_000)} kB`,
  size: LARGEST_PROMPT[agent] / 100,
  async measure({ tool, command }, world, size) {
    const prompt = prose(size);
    world.model.script = ({ texts }) => (texts.some((text) => text.includes(prompt)) ? 'Whole.' : 'Cut.');
    const { id } = await tool(
      `ask_${agent}`,
      { prompt, model: agent === 'claude' ? undefined : 'scripted' },
      /done[\s\S]*Whole/,
    );
    if (agent !== 'local') return;
    await command('run', ['run'], /done[\s\S]*Whole/, { input: prompt });
    await command('show', ['show', id], /Whole/);
  },
});

const answers = (agent) => ({
  input: 'answer, 100 kB',
  size: 100_000,
  async measure({ tool, command }, world, size) {
    const answer = prose(size);
    world.model.script = () => answer;
    const { id, text } = await tool(`ask_${agent}`, {
      prompt: 'Talk.',
      model: agent === 'claude' ? undefined : 'scripted',
    });
    check(world.read(/^saved: (.*)/m.exec(text)[1]).includes(answer), `the saved answer of ${agent}`);
    if (agent !== 'local') return;
    await tool('wait_job', { job_id: id }, /End$/);
    await tool('check_job', { job_id: id }, /End$/);
    await command('run', ['run', 'Talk.'], /End$/m);
    await command('wait', ['wait', id], /End$/m);
    await command('show', ['show', id], /End$/m);
  },
});

const attachedFiles = {
  input: '20 files attached',
  size: 20,
  files: sources,
  async measure({ tool, command }, world, size) {
    const files = Object.keys(sources(size));
    world.model.script = ({ prompt }) => `Saw ${prompt.match(/<file /g).length}.`;
    const expected = new RegExp(`Saw ${size}\\.`);
    await tool('ask_local', { prompt: 'Count.', files }, expected);
    await command('run', ['run', 'Count.', '--files', ...files], expected);
  },
};

const repo = {
  input: 'repo of 200 files',
  size: 200,
  files: sources,
  async measure({ tool, command }, world) {
    const writer = (name) => steps(writes(`${name}.txt`, 'new\n'), 'Written.');
    const script = { Read: 'pong', First: writer('first'), Place: writer('place') };
    world.model.script = byPrompt({ ...script, Again: writer('again') });
    await tool('ask_local, reading', { prompt: 'Read.' });
    await tool('ask_local, first writer', { prompt: 'First.', writable: true }, /changed: first.txt/);
    await tool(
      'ask_local, writing in place',
      { prompt: 'Place.', writable: true, worktree: false },
      /changed: place.txt/,
    );
    const { id } = await tool('ask_local, reused copy', { prompt: 'Again.', owns: ['*.txt'] }, /changed: again.txt/);
    await tool('ask_local, with diff', { prompt: 'Read.', diff: 'HEAD' });
    await command('diff', ['diff', id], /^\+new$/m);
    await command('undo', ['undo', id], /again.txt/);
    await command('apply', ['apply', id], /again.txt/);
  },
};

const jobsAtOnce = {
  input: '10 jobs at once',
  // Its time is mostly the disk's, which varies from run to run.
  rounds: 3,
  size: 10,
  async measure({ tool, command, call, inServer }, world, size) {
    world.model.script = ({ prompt }) => (prompt.includes('Hang') ? hang : `Did ${prompt}`);
    const ask = (n) => call('ask_local', { prompt: `task ${n}.` }, new RegExp(`done[\\s\\S]*Did task ${n}\\.`));
    const job_ids = (await inServer('ask_local', () => Promise.all(range(size).map(ask)))).map(({ id }) => id);
    await tool('wait_job', { job_ids });
    await command('wait', ['wait', ...job_ids]);
    const tasks = (prompt) => range(size).map(() => ({ agent: 'local', prompt }));
    await tool('ask_batch', { tasks: tasks('Go.') });
    const { id } = await call('ask_batch', { tasks: tasks('Hang.'), background: true }, /running|queued/);
    await pause(world);
    await tool('check_job', { job_id: id }, /running/);
    await tool('kill_job', { job_id: id }, /killed/);
  },
};

const CASES = [...AGENTS.map(prompts), ...AGENTS.map(answers), attachedFiles, repo, jobsAtOnce];

async function measureCase({ input, size, files, measure, rounds = 1 }) {
  const readings = newReadings();
  for (const scale of range(rounds).flatMap(() => SCALES)) {
    await inWorld(
      { files: files?.(size * scale), env: { CREWMESH_BASE_URL: undefined }, git: false },
      async (world) => {
        commitAll(world);
        world.configure(config(world));
        await measure(await startMeter(world, readings, scale), world, size * scale);
      },
    );
  }
  return [...readings.ms.rows.keys()].map((label) => {
    const [ms, peak] = [readings.ms, readings.peak].map((samples) =>
      SCALES.map((scale) => samples.median(label, scale)),
    );
    return { input, label, ms, peak };
  });
}

function growthGoal(rows, what, field) {
  const growth = ({ [field]: [small, medium, large] }) => Math.max(medium / small, large / medium);
  const [worst] = rows.toSorted((a, b) => growth(b) - growth(a));
  const measured = `at worst ${times(growth(worst))} (${worst.label}; ${worst.input})`;
  return [`Ten times the input takes at most ten times the ${what}`, measured, growth(worst) <= 10];
}

export async function benchSizes() {
  const rows = [];
  for (const sized of CASES) rows.push(...(await measureCase(sized)));
  return {
    table: [
      ['Input at 1x', 'Tool or command', ...SCALES.map((scale) => `${scale}x, ms`), 'Peak MB'],
      ...rows.map(({ input, label, ms, peak }) => [input, label, ...ms.map(figure), peak.map(figure).join(' / ')]),
    ],
    goals: [growthGoal(rows, 'time', 'ms'), growthGoal(rows, 'memory', 'peak')],
  };
}
