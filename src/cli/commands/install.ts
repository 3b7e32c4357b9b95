import { homedir } from 'node:os';
import type { Command } from 'commander';
import { HOSTS, idsOf } from '../../config/hosts.ts';
import type { Host } from '../../install/host.ts';
import type { Plan } from '../../install/plan.ts';
import { CrewError } from '../../system/errors.ts';
import { realPath } from '../../system/files.ts';
import { type AddCommand, examples } from '../command.ts';
import { print } from '../output.ts';

export interface HostOptions {
  yes?: boolean;
  dryRun?: boolean;
  project?: boolean;
}

/** The arguments that `install` and `uninstall` share. */
export const withHostOptions = (command: Command): Command =>
  command
    .argument('[hosts...]', idsOf(HOSTS))
    .option('-y, --yes', 'answer yes to every question')
    .option('--dry-run', 'only show what would change')
    .option('--project', "this folder's settings instead of your own");

async function install(names: string[], options: HostOptions): Promise<void> {
  const { allHosts, hostsNamed, isPresent } = await import('../../install/hosts.ts');
  const { planInstall } = await import('../../install/plan.ts');
  const { settingsFor } = await import('../../install/settings.ts');
  const { canAsk, changeHosts, confirm } = await import('../host-changes.ts');

  const project = options.project ? process.cwd() : undefined;
  if (project === realPath(homedir()))
    throw new CrewError('bad_input', 'Your home folder is no project.', 'Go to the project, or leave out --project.');
  const hosts = names.length > 0 ? hostsNamed(names) : allHosts().filter(isPresent);
  if (hosts.length === 0)
    throw new CrewError('not_installed', 'No host was found.', 'Install one, or name it: `crewmesh install cursor`.');

  const asks = canAsk() && !options.yes && !options.dryRun;
  const approve = !asks || (await confirm("Pre-approve crewmesh's tools? Headless hosts refuse them otherwise."));
  const planFor = (host: Host): Plan => {
    const settings = settingsFor(host, { project, approve });
    const plan = planInstall(host, settings, project);
    if (settings.length === 0) plan.notes.push('It has no settings for one project: leave out --project.');
    else if (host.note) plan.notes.push(host.note);
    return plan;
  };
  const changed = await changeHosts(hosts, planFor, options);
  if (changed.length > 0)
    print(
      `\nInstalled for ${changed.map(({ title }) => title).join(', ')}. Restart those that are open; \`crewmesh doctor\` checks them.`,
    );
}

export const addInstall: AddCommand = (program) => {
  withHostOptions(program.command('install'))
    .description('register the server and the skill with every host found, or with those named')
    .addHelpText('after', examples('install', 'install --yes claude codex', 'install --project --dry-run'))
    .action(install);
};
