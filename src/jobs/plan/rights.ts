import { usesProjectSettings } from '../../agents/process/cli.ts';
import type { Worker } from '../../agents/workers.ts';
import { allowancesFor } from '../../config/load.ts';
import type { Allowances, Config } from '../../config/schema.ts';
import type { Rights } from '../../sandbox/rights.ts';
import { shellIsAvailable } from '../../sandbox/shell.ts';
import { type Advice, advice, field } from '../../system/advice.ts';
import { CrewError } from '../../system/errors.ts';
import { isInside } from '../../system/files.ts';
import { normaliseOwns } from '../../workspace/owns.ts';
import type { Caller } from '../caller.ts';
import { isTooWide, readablePaths } from './paths.ts';
import type { Task } from './task.ts';

export const callerMayWrite = ({ writableRoots }: Caller, path: string): boolean =>
  writableRoots?.some((root) => isInside(root, path)) ?? true;

export function requireWrite(caller: Caller, path: string, what: Advice): void {
  if (callerMayWrite(caller, path)) return;
  const why = caller.writableRoots?.length ? `you may not write to ${path}` : 'you are read-only';
  throw new CrewError(
    'refused',
    advice`${what} writes, and ${why}.`,
    'Ask for a read-only task, or have the user widen your rights.',
  );
}

/** Otherwise `verify` would be a shell for an agent that has none. */
export async function requireVerifyAllowed({ member }: Caller): Promise<void> {
  if (!member || (await shellIsAvailable(member.run.record.spec.rights))) return;
  throw new CrewError('refused', advice`${field('verify')} runs a command, and you have no shell.`, 'Leave it out.');
}

export const allowedFor = ({ member }: Caller, config: Config, folder: string): Allowances =>
  member?.run.record.spec.rights.allow ?? allowancesFor(config, folder);

/** The fields with which a task asks for changes. */
export const writingFieldsOf = (task: Task): string[] => [
  ...(['writable', 'owns', 'verify', 'worktree'] as const).filter((name) => task[name]),
  ...(task.land === false ? ['land'] : []),
];

/** The one place where a task's arguments become rights, capped by the caller's own. */
export function rightsFor(task: Task, worker: Worker, folder: string, caller: Caller): Rights {
  const { impliedRights = () => ({}), ownFields } = worker.agent;
  const implied: { write?: boolean; shell?: boolean } = impliedRights(task);
  const implies = ([name, value]: [string, unknown]): boolean =>
    name in ownFields && Object.keys(impliedRights({ [name]: value })).length > 0;
  const ownField = advice`that ${field(Object.entries(task).find(implies)?.[0] ?? '')}`;
  const [reason]: (Advice | undefined)[] = [
    ...writingFieldsOf(task).map((name) => advice`${field(name)}`),
    ...(implied.write ? [ownField] : []),
    ...(usesProjectSettings(worker.profile) ? [`the worker ${worker.name}`] : []),
  ];
  const objection = task.writable === false ? '`writable: false`' : implied.write === false && ownField;
  if (reason && objection) {
    const happened = advice`A task with ${reason} writes, but ${objection} is read-only.`;
    throw new CrewError('bad_input', happened, 'Drop one of the two.');
  }
  if (reason) requireWrite(caller, folder, advice`A task with ${reason}`);
  if (reason && isTooWide(folder)) {
    throw new CrewError('refused', `${folder} is too wide for a task that writes.`, 'Name a project folder under it.');
  }
  const parent = caller.member?.run.record.spec.rights;
  if (parent && usesProjectSettings(worker.profile)) {
    throw new CrewError(
      'refused',
      `The worker ${worker.name} runs tools outside any sandbox.`,
      'Only the lead may use it.',
    );
  }

  return {
    write: Boolean(reason),
    shell: (implied.shell ?? true) && (parent?.shell ?? true),
    owns: task.owns && normaliseOwns(folder, task.owns),
    directories: readablePaths(task.directories, 'directories', folder, caller),
    files: readablePaths(task.files, 'files', folder, caller),
    allow: allowedFor(caller, worker.config, folder),
    ignored: worker.config.copyIgnored,
  };
}
