import { Command, CommanderError } from 'commander';
import { version } from '../../package.json';
import { recoverAll } from '../jobs/recover.ts';
import { errnoOf, toCrewError } from '../system/errors.ts';
import { addAllow } from './allow.ts';
import { addApply } from './apply.ts';
import { addBoss } from './boss.ts';
import { type AddCommand, EXIT } from './command.ts';
import { addDiff } from './diff.ts';
import { addDoctor } from './doctor.ts';
import { addHook } from './hook.ts';
import { addInit } from './init.ts';
import { addInstall } from './install.ts';
import { addInstallSkills } from './install-skills.ts';
import { addJobs } from './jobs.ts';
import { addKill } from './kill.ts';
import { addMcp } from './mcp.ts';
import { addMessage } from './message.ts';
import { warn } from './output.ts';
import { addRun } from './run.ts';
import { addShow } from './show.ts';
import { addTrust } from './trust.ts';
import { addUndo } from './undo.ts';
import { addUninstall } from './uninstall.ts';
import { addUsage } from './usage.ts';
import { addWait } from './wait.ts';
import { addWatch } from './watch.ts';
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
3 the job is still running or needs input; 130 interrupted.`;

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
    .hook('preAction', () => recoverAll().catch(() => {}))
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
    const { code, message } = toCrewError(error);
    warn(inCliWords(message));
    process.exitCode = ['bad_input', 'bad_config', 'refused', 'too_large'].includes(code) ? EXIT.refused : EXIT.failed;
  }
}
