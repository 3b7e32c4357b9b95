import { Command, CommanderError } from 'commander';
import { version } from '../../package.json';
import { errnoOf, toCrewError } from '../system/errors.ts';
import { redact } from '../system/secrets.ts';
import { type AddCommand, EXIT, refuseDroppedValues } from './command.ts';
import { warn } from './output.ts';
import { inCliWords } from './wording.ts';

/** In the order of --help. Only the command that is run is loaded. */
const COMMANDS: Record<string, () => Promise<AddCommand>> = {
  run: async () => (await import('./commands/run.ts')).addRun,
  batch: async () => (await import('./commands/batch.ts')).addBatch,
  review: async () => (await import('./commands/review.ts')).addReview,
  jobs: async () => (await import('./commands/jobs.ts')).addJobs,
  watch: async () => (await import('./commands/watch.ts')).addWatch,
  show: async () => (await import('./commands/show.ts')).addShow,
  wait: async () => (await import('./commands/wait.ts')).addWait,
  message: async () => (await import('./commands/message.ts')).addMessage,
  kill: async () => (await import('./commands/kill.ts')).addKill,
  diff: async () => (await import('./commands/diff.ts')).addDiff,
  apply: async () => (await import('./commands/apply.ts')).addApply,
  undo: async () => (await import('./commands/undo.ts')).addUndo,
  usage: async () => (await import('./commands/usage.ts')).addUsage,
  mcp: async () => (await import('./commands/mcp.ts')).addMcp,
  install: async () => (await import('./commands/install.ts')).addInstall,
  uninstall: async () => (await import('./commands/uninstall.ts')).addUninstall,
  'install-skills': async () => (await import('./commands/install-skills.ts')).addInstallSkills,
  init: async () => (await import('./commands/init.ts')).addInit,
  trust: async () => (await import('./commands/trust.ts')).addTrust,
  doctor: async () => (await import('./commands/doctor.ts')).addDoctor,
  allow: async () => (await import('./commands/allow.ts')).addAllow,
  boss: async () => (await import('./commands/boss.ts')).addBoss,
  completion: async () => (await import('./commands/completion.ts')).addCompletion,
  complete: async () => (await import('./commands/completion.ts')).addComplete,
  hook: async () => (await import('./commands/hook.ts')).addHook,
};

/** These look at no job, or must answer at once. Every other command first cleans up after crewmesh processes that died. */
const WITHOUT_RECOVERY = ['completion', 'complete', 'hook'];

const EXIT_CODES = `
A job is named by its id, the start of its id, or \`last\`.

Exit codes: 0 done; 1 the job or a check failed; 2 refused, nothing started;
3 the job is still running, needs input, or is ready and needs a look;
130 interrupted.`;

/** A reader that has seen enough, such as `head`, is no reason to stop a job or to fail. A full disk is a failure. */
function onOutputError(error: Error): void {
  if (errnoOf(error) === 'EPIPE') return;
  warn(`The output could not be written (${error.message}). \`crewmesh jobs\` lists what is stored.`);
  process.once('exit', () => {
    process.exitCode ||= EXIT.failed;
  });
}

async function addCommands(program: Command, first = ''): Promise<void> {
  if (first === '--version' || first === '-V') return;
  const isAlone = Object.hasOwn(COMMANDS, first) && first !== 'complete';
  for (const [name, load] of Object.entries(COMMANDS)) if (!isAlone || name === first) (await load())(program);
  program.commands.forEach(refuseDroppedValues);
}

export async function runCli(args: string[]): Promise<void> {
  const program = new Command('crewmesh')
    .description('Coding agents and local models hand work to each other.')
    .version(version)
    .showSuggestionAfterError()
    .addHelpText('after', EXIT_CODES)
    .hook('preAction', async (_, command) => {
      if (!WITHOUT_RECOVERY.includes(command.name())) await (await import('./jobs.ts')).jobs.recover();
    })
    .exitOverride();
  await addCommands(program, args[0]);
  process.stdout.on('error', onOutputError);
  process.stderr.on('error', () => {});

  try {
    await program.parseAsync(args, { from: 'user' });
  } catch (error) {
    if (error instanceof CommanderError) {
      process.exitCode = error.exitCode === 0 ? EXIT.ok : EXIT.refused;
      return;
    }
    const { code, advice } = toCrewError(error);
    warn(redact(inCliWords(advice)));
    process.exitCode = ['bad_input', 'bad_config', 'refused', 'too_large'].includes(code) ? EXIT.refused : EXIT.failed;
  }
}
