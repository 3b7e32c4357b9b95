import { Option } from 'commander';
import { ZodArray } from 'zod';
import { BUILT_IN_AGENTS } from '../../agents/registry.ts';
import { type AddCommand, collect, examples } from '../command.ts';
import { flagOf } from '../wording.ts';

/** Each is the task field of the same name, with underscores for dashes. */
const TASK_FLAGS = {
  '--model <name>': "default: the agent's own",
  '--worker <name>': 'a profile from the config',
  '--files <paths...>': 'put these into the prompt: files, images, quoted globs, or path:10-20',
  '--directories <paths...>': 'more folders it may read',
  '--diff <ref>': "put changes into the prompt: since a git ref, A..B, A...B, staged, or a job's",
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
  '--reviewer <name>': 'an agent or profile that reviews the work before it lands',
  '--crew-tools': 'let it delegate and ask questions',
  '--idempotency-key <key>': 'the same key and task give the first job',
};

/** The flags of the fields that only some agents take. */
function ownFlags(): Record<string, string> {
  const flags: Record<string, string> = {};
  for (const { name, ownFields } of BUILT_IN_AGENTS) {
    for (const [field, schema] of Object.entries(ownFields)) {
      const flag = `${flagOf(field)} ${schema instanceof ZodArray ? '<names...>' : '<value>'}`;
      flags[flag] = flags[flag] ? `${name}, ${flags[flag]}` : [name, schema.description].filter(Boolean).join(': ');
    }
  }
  return flags;
}

export const addRun: AddCommand = (program) => {
  const command = program
    .command('run')
    .description('give an agent a task and print its answer')
    .argument('[task]', 'the prompt; default: stdin')
    .option(
      '--agent <name>',
      'claude, codex, gemini, pi, local (default) or one from the config; repeat it to ask several',
      collect,
    )
    .option('--race', 'of several agents, the first to pass wins and the rest are stopped')
    .addOption(new Option('--best', 'of several writers, all finish and the best one lands').conflicts('race'));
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
        'run "Fix the flaky test" --agent codex --agent claude --race --verify "npm test"',
        'run "Why does this fail?" --agent claude --stdin < build.log',
        'run --agent gemini --background < research.md',
      ),
    )
    .action(async (task, options) => (await import('../run-task.ts')).runTask(task, options));
};
