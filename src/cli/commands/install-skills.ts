import { type AddCommand, examples } from '../command.ts';

async function installSkills(names: string[], { dryRun }: { dryRun?: boolean }): Promise<void> {
  const { hostsNamed } = await import('../../install/hosts.ts');
  const { planInstall } = await import('../../install/plan.ts');
  const { skillSettings } = await import('../../install/settings.ts');
  const { changeHosts } = await import('../host-changes.ts');
  await changeHosts(hostsNamed(names), (host) => planInstall(host, skillSettings(host)), { yes: true, dryRun });
}

export const addInstallSkills: AddCommand = (program) => {
  program
    .command('install-skills')
    .description('install only the skill that teaches a lead to delegate')
    .argument('[hosts...]', 'as for install', ['claude', 'codex', 'gemini'])
    .option('--dry-run', 'only show what would change')
    .addHelpText('after', examples('install-skills', 'install-skills cursor'))
    .action(installSkills);
};
