import { Command, CommanderError } from 'commander';
import { version } from '../../package.json';
import { errnoOf, toCrewError } from '../system/errors.ts';
import { redact } from '../system/secrets.ts';
import { type AddCommand, EXIT } from './command.ts';
import { addAllow } from './commands/allow.ts';
import { addApply } from './commands/apply.ts';
import { addBoss } from './commands/boss.ts';
import { addDiff } from './commands/diff.ts';
import { addDoctor } from './commands/doctor.ts';
import { addHook } from './commands/hook.ts';
import { addInit } from './commands/init.ts';
import { addInstall } from './commands/install.ts';
import { addInstallSkills } from './commands/install-skills.ts';
import { addJobs } from './commands/jobs.ts';
import { addKill } from './commands/kill.ts';
import { addMcp } from './commands/mcp.ts';
import { addMessage } from './commands/message.ts';
import { addRun } from './commands/run.ts';
import { addShow } from './commands/show.ts';
import { addTrust } from './commands/trust.ts';
import { addUndo } from './commands/undo.ts';
import { addUninstall } from './commands/uninstall.ts';
import { addUsage } from './commands/usage.ts';
import { addWait } from './commands/wait.ts';
import { addWatch } from './commands/watch.ts';
import { jobs } from './jobs.ts';
import { warn } from './output.ts';
import { inCliWords } from './wording.ts';

const COMMANDS: AddCommand[] = [
  addRun,
  addJobs,
  addWatch,
  addShow,
  addWait,
  addMessage,
  addKill,
  addDiff,
  addApply,
  addUndo,
  addUsage,
  addMcp,
  addInstall,
  addUninstall,
  addInstallSkills,
  addInit,
  addTrust,
  addDoctor,
  addAllow,
  addBoss,
  addHook,
];

const EXIT_CODES = `
Exit codes: 0 done; 1 the job or a check failed; 2 refused, nothing started;
3 the job is still running, needs input, or is ready and needs a look; 130 interrupted.`;

/** A reader that has seen enough, such as `head`, is no reason to stop a job or to fail. A full disk is a failure. */
function onOutputError(error: Error): void {
  if (errnoOf(error) === 'EPIPE') return;
  warn(`The output could not be written (${error.message}). \`crewmesh jobs\` lists what is stored.`);
  process.once('exit', () => {
    process.exitCode ||= EXIT.failed;
  });
}

export async function runCli(args: string[]): Promise<void> {
  const program = new Command('crewmesh')
    .description('Coding agents and local models hand work to each other.')
    .version(version)
    .showSuggestionAfterError()
    .addHelpText('after', EXIT_CODES)
    .hook('preAction', () => jobs.recover().catch(() => {}))
    .exitOverride();
  for (const add of COMMANDS) add(program);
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
