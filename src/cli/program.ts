import { Command, CommanderError } from 'commander';
import { version } from '../../package.json';
import { toCrewError } from '../system/errors.ts';
import { plain } from '../system/text.ts';
import { addAllow } from './allow.ts';
import { addBoss } from './boss.ts';
import { type AddCommand, EXIT } from './command.ts';
import { addDoctor } from './doctor.ts';
import { addInit } from './init.ts';
import { addInstall } from './install.ts';
import { addInstallSkills } from './install-skills.ts';
import { addTrust } from './trust.ts';
import { addUninstall } from './uninstall.ts';

const COMMANDS: AddCommand[] = [
  addInstall,
  addUninstall,
  addInstallSkills,
  addInit,
  addTrust,
  addDoctor,
  addAllow,
  addBoss,
];

export async function runCli(args: string[]): Promise<void> {
  const program = new Command('crewmesh')
    .description('Coding agents and local models hand work to each other.')
    .version(version)
    .showSuggestionAfterError()
    .exitOverride();
  for (const add of COMMANDS) add(program);
  // A reader that has seen enough, such as `head`, is no reason to stop a job.
  process.stdout.on('error', () => {});

  try {
    await program.parseAsync(args, { from: 'user' });
  } catch (error) {
    if (error instanceof CommanderError) {
      process.exitCode = error.exitCode === 0 ? EXIT.ok : EXIT.refused;
      return;
    }
    const { code, message } = toCrewError(error);
    process.stderr.write(`crewmesh: ${plain(message)}\n`);
    process.exitCode = ['bad_input', 'bad_config', 'refused', 'too_large'].includes(code) ? EXIT.refused : EXIT.failed;
  }
}
