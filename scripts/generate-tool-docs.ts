// Rewrites the marked tables of docs/tools.md from the tool declarations. With --check it only says if they are current.
import { readFileSync } from 'node:fs';
import * as z from 'zod';
import { agentsOf } from '../src/agents/registry.ts';
import { configSchema } from '../src/config/schema.ts';
import { LIMITS } from '../src/jobs/plan/limits.ts';
import { taskSchema } from '../src/jobs/plan/task.ts';
import type { Status } from '../src/jobs/record.ts';
import type { Tool } from '../src/mcp/tool.ts';
import { toolsFor } from '../src/mcp/toolbox.ts';
import { inRepo, type JsonSchema, typeOf, writeGenerated } from './generated.ts';

/** A lead pays for every word of a declaration, so those leave out what a model can guess. People get it here. */
const MORE: Record<string, string> = {
  prompt:
    "It reaches the model unchanged, except that a [moved copy](verified-work.md#moved-copies)'s path replaces the project's",
  model: "A model name. Default: the agent's own",
  files:
    'Text files and images (PNG, JPEG, GIF, WebP), relative to the working directory. A glob [leaves out secrets and what git ignores](cli.md#giving-it-material)',
  directories: 'They are never writable',
  diff: 'A ref means the changes since the merge base with it. `A..B`, `A...B` and `staged` work too. An empty diff is refused',
  working_directory: "Default: the host's project. Where that is `/` or your home, you must name one",
  output_file: "It must lie in the working directory, outside git's and the agents' settings",
  timeout_ms: 'What it has said is kept',
  writable: '`writable: false` together with either is an error',
  owns: 'Naming a manifest, such as `package.json`, also covers its lockfile',
  worktree: '`true` implies `writable`',
  land: 'The job then ends as `ready`. It implies `writable`',
  verify: "Default for a writer: the config's `verify`",
  'ask_batch.verify': '',
  'ask_batch.land': 'A default for its tasks',
  'ask_batch.files': 'A default for its tasks',
  'ask_batch.diff': 'A default for its tasks',
  'ask_batch.best': 'See [best-of-N](reviews.md#best-of-n)',
  'ask_batch.reviewer': 'A default for its tasks that write',
  reviewer: 'It implies `writable`. See [reviews](reviews.md#a-reviewer-for-a-task)',
  'review.diff': "A git ref, `A..B`, `A...B`, `staged` or a job's id. See [reviews](reviews.md)",
  'review.files': 'Files to review, such as a plan. Beside `diff` they are context',
  focus: 'What to look at most',
  agents: "Agents or profiles. Default: every vendor that is ready but the caller's, or else the local worker",
  'message_job.agent': 'See [handing a job over](jobs.md#handing-a-job-over)',
  'message_job.worker': 'It takes the job over',
  'message_job.model': 'It takes the job over',
  idempotency_key: 'The same key with another task is an error',
  reasoning_effort: 'How hard the model thinks',
  'ask_batch.tasks':
    'Each a [task](#task-fields) without `background` and `idempotency_key`, and with the four fields below',
  'ask_batch.working_directory': "The folder of its tasks. A task's own `working_directory` is relative to it",
  'tasks[].agent': "Who does it, which may be the caller's own vendor",
  'tasks[].id': 'A short name. Default: its place in the list, from 1',
  'tasks[].after': 'It gets their answers and lists of changes, and sees what they landed',
  'tasks[].contract': "Added to the batch's `contract`",
  'wait_job.timeout_ms': '',
  job_id: 'From the first line of a reply',
  job_ids: 'Several, to wait for all',
  status: 'Default: `all`',
  limit: 'Default: 20',
  message: 'What to tell the agent, which gets it in the same conversation',
  action: 'See [local models](local-models.md)',
  scope: 'Whose config to write',
  overwrite: 'Replace a config that is there',
};

const STATUSES: Record<Status, string> = {
  queued: 'It waits for a free slot, or for the tasks that it comes after',
  running: 'The agent is at work',
  needs_input: 'It has asked a question; answer with `message_job`',
  done: 'The agent ended its turn with an answer, `verify` passed, and the work has landed',
  ready: 'The work passed and waits for `apply_job`, because of `land: false` or for the reason that the reply gives',
  verify_failed: '`verify` still failed on the last try',
  unchanged: 'A writer changed nothing, also when it was asked again',
  blocked: 'The agent wrote `BLOCKED: reason`, or ended its turn on a question that it had no way to ask you',
  over_budget: "With its follow-ups and the jobs under it, it reached the config's `budget`",
  max_steps: 'The agent used up its steps',
  conflict: 'Its work clashes with edits made meanwhile, and has not landed',
  skipped: 'A task that it comes after is not `done`. It starts once that task is',
  timed_out: '`timeout_ms` ran out',
  killed: 'It was stopped by `kill_job`, a cancelled call, its parent, or the winner of its race',
  interrupted: 'The crewmesh process that ran it ended',
  error: 'Anything else, such as a missing CLI or login, a quota, no connection or an empty answer',
};

const mebibytes = (bytes: number): string => `${bytes / 1024 / 1024} MiB`;

const LIMIT_ROWS: Record<keyof typeof LIMITS, string[]> = {
  promptBytes: ['A prompt with its files and diff, or a message', mebibytes(LIMITS.promptBytes)],
  batchPromptBytes: ["All of a batch's prompts", mebibytes(LIMITS.batchPromptBytes)],
  batchFileBytes: ['The file of `crewmesh batch`', mebibytes(LIMITS.batchFileBytes)],
  paths: ['Entries in `files`, `directories` or `owns`', `${LIMITS.paths}`],
  tasks: ['Tasks in a batch, or ids in a wait', `${LIMITS.tasks}`],
  unfinishedJobs: ['Unfinished jobs in one server', `${LIMITS.unfinishedJobs}`],
  timeoutMs: ['`timeout_ms`', `${LIMITS.timeoutMs / 3_600_000} hours`],
};

function need<T>(value: T | undefined, what: string): T {
  if (!value) throw new Error(`${what} has no description: add one in ${import.meta.filename}.`);
  return value;
}

const table = (titles: string[], rows: string[][]): string =>
  [titles, titles.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n');

const schemaOf = (input: z.ZodType): JsonSchema => z.toJSONSchema(input, { io: 'input' });

function fieldRows(owner: string, { properties = {}, required = [] }: JsonSchema, except: string[] = []): string[][] {
  const fields = Object.entries(properties as Record<string, JsonSchema>).filter(([name]) => !except.includes(name));
  return fields.map(([name, field]) => {
    const sentences = [field.description?.replace(/\.$/, ''), MORE[`${owner}.${name}`] ?? MORE[name]];
    const type = name === 'tasks' ? 'list' : typeOf(field);
    const meaning = need(sentences.filter(Boolean).join('. '), `${owner}.${name}`);
    return [`\`${name}\``, type + (required.includes(name) ? ', required' : ''), meaning];
  });
}

const agents = agentsOf(configSchema.parse({}));
const tools = toolsFor({ name: 'a host' }, agents);
const taskFields = Object.keys(taskSchema.shape);
const agentFields = agents.flatMap(({ ownFields }) => Object.keys(ownFields)).filter((name) => name !== 'contract');

function parameterRows({ name, input }: Tool): string[][] {
  const schema = schemaOf(input);
  const task = (schema.properties?.tasks as JsonSchema | undefined)?.items as JsonSchema | undefined;
  const rows = fieldRows(name, schema, schema.properties?.prompt ? taskFields : []);
  const inTask = task ? fieldRows('tasks[]', task, [...taskFields, ...agentFields]) : [];
  rows.splice(1, 0, ...inTask.map(([field = '', ...rest]) => [field.replace('`', '`tasks[].'), ...rest]));
  return rows.map((row, index) => [index === 0 ? `\`${name}\`` : '', ...row]);
}

const TABLES: Record<string, string> = {
  tools: table(
    ['Tool', 'As the lead sees it'],
    tools.map(({ name, description }) => [`\`${name}\``, description.replace(/ (Task f|F)ields as in \w+\.$/, '')]),
  ),
  task: table(['Field', 'Type', 'Meaning'], fieldRows('task', schemaOf(taskSchema))),
  parameters: table(['Tool', 'Field', 'Type', 'Meaning'], tools.flatMap(parameterRows)),
  statuses: table(
    ['Status', 'Meaning'],
    Object.entries(STATUSES).map(([status, meaning]) => [`\`${status}\``, meaning]),
  ),
  limits: table(
    ['What', 'At most'],
    Object.keys(LIMITS).map((name) => need(LIMIT_ROWS[name as keyof typeof LIMITS], name)),
  ),
};

const page = readFileSync(inRepo('docs/tools.md'), 'utf8');
writeGenerated(
  'docs/tools.md',
  page.replace(
    /(<!-- generated: (\w+) -->\n).*?(<!-- end -->)/gs,
    (_all, start, name, end) => `${start}${TABLES[name]}\n${end}`,
  ),
);
