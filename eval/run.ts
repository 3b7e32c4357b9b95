// `npm run eval`: gives a worker small coding tasks and diffs to review, through the built command. See docs/eval.md.
import { parseArgs } from 'node:util';
import { INVALID_CALL } from '../src/agents/local/tools/tool.ts';
import type { JobRecord } from '../src/jobs/state.ts';
import type { LogEntry } from '../src/jobs/store/files.ts';
import { messageOf } from '../src/system/errors.ts';
import { oneLine } from '../src/system/text.ts';
import { DIFFS, type Diff } from './diffs.ts';
import { Project, testScript } from './project.ts';
import { TASKS, type Task } from './tasks.ts';

const USAGE =
  'npm run eval -- [--agent NAME] [--worker NAME] [--model NAME] [--timeout-ms MS] [--self-test] [tasks | reviews | NAME…]';
/** These say nothing of the model, and would end every other task too. */
const CANNOT_WORK =
  /could not reach|is not logged in|key or login rejected|does not know that model|out of quota|not installed/;

interface Options {
  agent?: string;
  worker?: string;
  model?: string;
  'timeout-ms'?: string;
}

type Figures = Record<string, number>;

const row = (name: string, ...cells: unknown[]): void =>
  console.log([name.padEnd(14), ...cells.map((cell) => String(cell).padEnd(13))].join(' ').trimEnd());

async function tryTask(task: Task, options: Options): Promise<Figures> {
  const { name, prompt, module, files, shown, hidden, solution } = task;
  const test = shown && testScript(module, shown);
  using project = new Project({ ...files, ...(test && { 'test.js': test }) });
  const flags = Object.entries(options).flatMap(([flag, value]) => [`--${flag}`, value]);
  const rules = ['--owns', ...Object.keys({ ...files, ...solution }), ...(test ? ['--verify', 'node test.js'] : [])];
  // A lead would attach the files that its prompt names.
  const named = Object.keys(files).filter((file) => prompt.includes(file));
  if (named.length > 0) rules.push('--files', ...named);
  const started = Date.now();
  const { id } = project.crewmesh<JobRecord>('run', prompt, ...flags, ...rules);
  const seconds = Math.round((Date.now() - started) / 1000);
  const job = project.crewmesh<JobRecord & { log: LogEntry[] }>('show', id);
  if (CANNOT_WORK.test(job.failure ?? '')) throw new Error(job.failure);

  const isDone = job.status === 'done';
  const hasLanded = project.git('status', '--porcelain') !== '';
  const solved = isDone && (await project.passes(testScript(module, hidden)));
  const isWrong = isDone !== hasLanded || (isDone && test && !(await project.passes(test)));
  const calls = job.log.filter((entry) => entry.type === 'step');
  const valid = calls.filter((call) => 'text' in call && !call.text.startsWith(INVALID_CALL)).length;
  const { inputTokens = 0, outputTokens = 0 } = job.usage;
  const result = isWrong ? 'WRONG STATUS' : solved ? 'solved' : isDone ? 'false done' : 'failed';
  row(name, result, job.status, `${valid}/${calls.length}`, `${inputTokens}+${outputTokens}`, `${seconds} s`, id);
  return { [result]: 1, valid, steps: calls.length, inputTokens, outputTokens, seconds };
}

interface Review extends JobRecord {
  complete?: boolean;
  findings?: { file: string; line: number; verdict: string }[];
}

function tryReview({ name, file, before, after, bugLine }: Diff, { agent = 'local', worker }: Options): Figures {
  using project = new Project({ [file]: before });
  project.write({ [file]: after });
  const started = Date.now();
  const {
    id,
    status,
    complete,
    findings = [],
  } = project.crewmesh<Review>('review', '--diff', 'HEAD', '--agent', worker ?? agent);
  const reported = findings.filter(({ verdict }) => verdict === 'reproduced' || verdict === 'unproved');
  const hits = reported.filter((finding) => finding.file === file && finding.line === bugLine);
  const proved = hits.some(({ verdict }) => verdict === 'reproduced');
  // Silence says nothing of the diff unless the report could be read.
  const silence = complete ? (bugLine ? 'missed' : 'no bug') : 'no report';
  const result = proved ? 'reproduced' : hits.length > 0 ? 'unproved' : silence;
  const others = reported.length - hits.length;
  row(name, result, status, others, `${Math.round((Date.now() - started) / 1000)} s`, id);
  return { [result]: 1, others, unfinished: Number(!complete) };
}

/** Each task's tests must fail before the work, and pass on its solution. */
async function selfTest(tasks: Task[]): Promise<void> {
  for (const { name, module, files, shown, hidden, solution } of tasks) {
    using project = new Project(files);
    const run = (): Promise<boolean[]> =>
      Promise.all([shown ?? hidden, hidden].map((assertions) => project.passes(testScript(module, assertions))));
    const before = await run();
    project.write(solution);
    const isSound = !before.includes(true) && !(await run()).includes(false);
    row(name, isSound ? 'sound' : 'UNSOUND');
    if (!isSound) process.exitCode = 1;
  }
}

const totalOf =
  (all: Figures[]) =>
  (name: string): number =>
    all.reduce((sum, figures) => sum + (figures[name] ?? 0), 0);

async function evaluateTasks(tasks: Task[], options: Options): Promise<void> {
  row('Task', 'Result', 'Status', 'Valid calls', 'Tokens', 'Time', 'Job');
  const results: Figures[] = [];
  for (const task of tasks) results.push(await tryTask(task, options));
  const total = totalOf(results);
  console.log(`
Solved: ${total('solved')} of ${tasks.length}. False done: ${total('false done')}. Wrong status: ${total('WRONG STATUS')}.
Steps: ${total('steps')}, of which ${total('valid')} were valid tool calls.
Tokens: ${total('inputTokens')} in, ${total('outputTokens')} out. Time: ${total('seconds')} s.
`);
  if (total('WRONG STATUS') > 0) process.exitCode = 1;
}

function evaluateReviews(diffs: Diff[], options: Options): void {
  row('Diff', 'Its bug', 'Status', 'Other claims', 'Time', 'Job');
  const total = totalOf(diffs.map((diff) => tryReview(diff, options)));
  const bugs = diffs.filter(({ bugLine }) => bugLine).length;
  console.log(`
Bugs found: ${total('reproduced') + total('unproved')} of ${bugs}, ${total('reproduced')} of them reproduced. Other claims: ${total('others')}. Incomplete reviews: ${total('unfinished')}.`);
}

async function main(): Promise<void> {
  const text = { type: 'string' } as const;
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: {
      agent: text,
      worker: text,
      model: text,
      'timeout-ms': { ...text, default: '600000' },
      'self-test': { type: 'boolean' },
    },
  });
  const known = ['tasks', 'reviews', ...[...TASKS, ...DIFFS].map(({ name }) => name)];
  const unknown = positionals.find((name) => !known.includes(name));
  if (unknown) throw new Error(`"${oneLine(unknown)}" is none of: ${known.join(', ')}.`);
  const isChosen = (...names: string[]): boolean =>
    positionals.length === 0 || names.some((name) => positionals.includes(name));
  const tasks = TASKS.filter(({ name }) => isChosen('tasks', name));
  const diffs = DIFFS.filter(({ name }) => isChosen('reviews', name));

  const { 'self-test': isSelfTest, ...options } = values;
  if (isSelfTest) return selfTest(tasks);
  if (tasks.length > 0) await evaluateTasks(tasks, options);
  if (diffs.length === 0) return;
  if (options.model) console.log('The reviews were left out, since they take no --model. Name a --worker that has it.');
  else evaluateReviews(diffs, options);
}

await main().catch((error) => {
  console.error(`${messageOf(error)}\nUsage: ${USAGE}`);
  process.exitCode = 2;
});
