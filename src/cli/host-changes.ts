import { createInterface } from 'node:readline/promises';
import type { Host } from '../install/host.ts';
import type { Change, Plan } from '../install/plan.ts';
import { CrewError, toCrewError } from '../system/errors.ts';
import { stateFolder } from '../system/locations.ts';
import { withLock } from '../system/lock.ts';
import { EXIT } from './command.ts';
import { print, withTilde } from './output.ts';

// The conversation that install, uninstall and install-skills share: show, ask, do.

export async function confirm(question: string): Promise<boolean> {
  const terminal = createInterface({ input: process.stdin, output: process.stdout });
  // Ctrl-C and Ctrl-D close the prompt without an answer.
  const closed = new Promise<undefined>((resolve) => terminal.once('close', () => resolve(undefined)));
  const answer = await Promise.race([terminal.question(`${question} [Y/n] `).catch(() => undefined), closed]);
  terminal.close();
  if (answer === undefined) process.exit(EXIT.interrupted);
  return /^(y(es)?)?$/i.test(answer.trim());
}

export const canAsk = (): boolean => Boolean(process.stdin.isTTY && process.stdout.isTTY);

function describe({ file, before, after, what }: Change): string {
  const name = withTilde(file);
  if (after === undefined) return `delete ${name}`;
  return `${before === undefined ? 'create' : 'edit  '} ${name}: ${what}`;
}

/** One host's trouble does not hold up the others. */
function reporting<T>(host: Host, work: () => T): T | undefined {
  try {
    return work();
  } catch (error) {
    const { code, message } = toCrewError(error);
    print(`${host.title}: failed. ${message}`);
    process.exitCode = code === 'machine' || code === 'internal' ? EXIT.failed : EXIT.refused;
    return undefined;
  }
}

/** Gives the hosts whose files it has changed. */
export async function changeHosts(
  hosts: Host[],
  planFor: (host: Host) => Plan,
  { yes, dryRun }: { yes?: boolean; dryRun?: boolean },
): Promise<Host[]> {
  const planned = hosts.flatMap((host) => {
    const plan = reporting(host, () => planFor(host));
    if (!plan) return [];
    print(plan.changes.length > 0 ? host.title : `${host.title}: nothing to change`);
    for (const line of [...plan.changes.map(describe), ...plan.notes]) print(`  ${line}`);
    return [{ host, hasChanges: plan.changes.length > 0 }];
  });
  if (dryRun) {
    print('This was a dry run: nothing was changed.');
    return [];
  }
  if (!yes && planned.some(({ hasChanges }) => hasChanges)) {
    if (!canAsk()) throw new CrewError('refused', 'Nothing was changed: there is no terminal to ask on.', 'Add --yes.');
    if (!(await confirm('Make these changes?'))) return [];
  }
  // Planned afresh, since a running host may have written its file while the question was open.
  const carryOut = (host: Host): boolean | undefined =>
    reporting(host, () => {
      const plan = planFor(host);
      plan.carryOut();
      return plan.changes.length > 0;
    });
  return withLock(stateFolder('install.lock'), async () => planned.map(({ host }) => host).filter(carryOut));
}
