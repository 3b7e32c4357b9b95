import * as z from 'zod';
import { BUILT_IN_AGENTS } from '../../agents/registry.ts';
import { findAgent } from '../../agents/workers.ts';
import { configFor } from '../../jobs/index.ts';
import { CrewError } from '../../system/errors.ts';
import { type AddCommand, examples, type JsonOption } from '../command.ts';
import { cliCaller, jobs } from '../jobs.ts';
import { flagOf } from '../wording.ts';

/** Each is the task field of the same name, with underscores for dashes. */
const TASK_FLAGS = {
  '--model <name>': "default: the agent's own",
  '--worker <name>': 'a profile from the config',
  '--files <paths...>': 'put these files into the prompt',
  '--directories <paths...>': 'more folders it may read',
  '--diff <ref>': 'put the changes since this git ref into the prompt',
  '--working-directory <path>': 'default: this folder',
  '--output-file <path>': 'write the whole answer there',
  '--background': 'print the job id and return at once',
  '--timeout-ms <ms>': 'stop the job after this long (default: one hour)',
  '--writable': 'let it write; --owns, --verify and --worktree imply this',
  '--owns <globs...>': 'what it may change',
  '--verify <command>': 'must exit 0; the agent gets its output and tries again',
  '--worktree': 'let it write in a private copy, as every writer does by default',
  '--no-worktree': 'write straight into the project',
  '--no-land': 'hold the work for `diff` and `apply`',
  '--crew-tools': 'let it delegate and ask questions',
  '--idempotency-key <key>': 'the same key and task give the first job',
};

/** The flags of the fields that only some agents take. */
function ownFlags(): Record<string, string> {
  const flags: Record<string, string> = {};
  for (const { name, ownFields } of BUILT_IN_AGENTS) {
    for (const [field, schema] of Object.entries(ownFields)) {
      const flag = `${flagOf(field)} ${schema instanceof z.ZodArray ? '<names...>' : '<value>'}`;
      flags[flag] = flags[flag] ? `${name}, ${flags[flag]}` : [name, schema.description].filter(Boolean).join(': ');
    }
  }
  return flags;
}

type RunOptions = JsonOption & { agent: string; stdin?: boolean } & Record<string, unknown>;

async function run(typed: string | undefined, { agent, json, stdin, ...flags }: RunOptions): Promise<void> {
  const { printWhenEnded, startInBackground, typedOrPiped } = await import('../waiting.ts');
  const { parseArguments } = await import('../../mcp/arguments.ts');
  const { askSchema } = await import('../../mcp/tools/ask.ts');

  const caller = cliCaller();
  const schema = askSchema(findAgent(agent, configFor(caller.project, caller)));
  const fieldOf = (option: string): string => option.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
  const foreign = Object.keys(flags)
    .map(fieldOf)
    .find((field) => !(field in schema.shape));
  if (foreign)
    throw new CrewError('bad_input', `${agent} takes no ${flagOf(foreign)}.`, 'Leave it out, or name another --agent.');
  const task = parseArguments(schema, { ...flags, prompt: await typedOrPiped(typed, 'task', { stdin }) });
  if (task.background) return startInBackground(`ask_${agent}`, task, { json });
  await printWhenEnded(await jobs.start(agent, task, caller), { json });
}

export const addRun: AddCommand = (program) => {
  const command = program
    .command('run')
    .description('give an agent a task and print its answer')
    .argument('[task]', 'the prompt; default: stdin')
    .option('--agent <name>', 'claude, codex, gemini, local, pi, or one from the config', 'local');
  for (const [flags, description] of Object.entries({ ...TASK_FLAGS, ...ownFlags() }))
    command.option(flags, description);
  command
    .option('--stdin', 'add stdin to the task')
    .option('--json', 'print JSON')
    .addHelpText(
      'after',
      examples(
        'run "Review this branch" --agent codex --diff main',
        'run "Write parse()" --owns src/parse.js --verify "npm test"',
        'run "Why does this fail?" --agent claude --stdin < build.log',
        'run --agent gemini --background < research.md',
      ),
    )
    .action(run);
};
