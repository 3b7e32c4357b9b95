import { existsSync } from 'node:fs';
import { type AddCommand, examples } from '../command.ts';
import { print } from '../output.ts';
import { type HostOptions, withHostOptions } from './install.ts';

async function uninstall(names: string[], options: HostOptions): Promise<void> {
  const { allHosts, hostsNamed } = await import('../../install/hosts.ts');
  const { planUninstall } = await import('../../install/plan.ts');
  const { receiptFile } = await import('../../install/receipts.ts');
  const { changeHosts } = await import('../host-changes.ts');

  const project = options.project ? process.cwd() : undefined;
  const hosts = (names.length > 0 ? hostsNamed(names) : allHosts()).filter(({ id }) =>
    existsSync(receiptFile(id, project)),
  );
  if (hosts.length === 0) {
    print('`crewmesh install` has left nothing to take back here. Entries written by hand stay.');
    return;
  }
  const changed = await changeHosts(hosts, (host) => planUninstall(host, project), options);
  if (changed.length > 0)
    print(`\nRemoved from ${changed.map(({ title }) => title).join(', ')}. Your jobs and config stay.`);
}

export const addUninstall: AddCommand = (program) => {
  withHostOptions(program.command('uninstall'))
    .description('take back what install and install-skills wrote')
    .addHelpText('after', examples('uninstall', 'uninstall --yes gemini', 'uninstall --project'))
    .action(uninstall);
};
