import { usesProjectSettings } from '../../agents/process/cli.ts';
import type { Worker } from '../../agents/workers.ts';
import { allowancesFor, loadConfig, userConfigFile } from '../../config/load.ts';
import type { Allowances, Config } from '../../config/schema.ts';
import { gitFoldersOf } from '../../sandbox/git-folders.ts';
import type { Rights } from '../../sandbox/rights.ts';
import { noSandbox, sandboxProblem } from '../../sandbox/sandbox.ts';
import { shellIsAvailable } from '../../sandbox/shell.ts';
import { isTooWide, topOf } from '../../sandbox/view.ts';
import { type Advice, ASK_USER, advice, field } from '../../system/advice.ts';
import { CrewError } from '../../system/errors.ts';
import { isInside } from '../../system/files.ts';
import { shellQuote } from '../../system/text.ts';
import { normaliseOwns } from '../../workspace/owns.ts';
import type { Caller } from '../caller.ts';
import type { JobRecord } from '../record.ts';
import { pathOf } from './attachments.ts';
import { deniedTo, projectOf, readablePaths } from './paths.ts';
import type { Task } from './task.ts';

/** A lead writes in its host's project, in other worktrees of that repo, and in the projects that the user allowed. */
function isLeadsOwn(caller: Caller, path: string): boolean {
  const project = projectOf(caller);
  // Only `setup` can name the user's config.
  if (caller.isUser || !project || path === userConfigFile()) return true;
  if ([topOf(project), ...(caller.roots ?? [])].some((root) => !isTooWide(root) && isInside(root, path))) return true;
  const repo = gitFoldersOf(topOf(project))?.common;
  if (repo && repo === gitFoldersOf(topOf(path))?.common) return true;
  return allowancesFor(loadConfig(), project).projects?.some((other) => isInside(other, path)) ?? false;
}

export const callerMayWrite = (caller: Caller, path: string): boolean =>
  caller.writableRoots?.some((root) => isInside(root, path)) ?? isLeadsOwn(caller, path);

/** To a lead, a job that works in another's copy writes to the project that the copy stands for. */
export const folderFor = ({ member }: Caller, { folder, spec }: JobRecord): string =>
  member || !spec ? folder : spec.userFolder;

export function requireWrite(caller: Caller, path: string, what: Advice): void {
  if (callerMayWrite(caller, path)) return;
  if (!caller.writableRoots) {
    throw new CrewError(
      'refused',
      advice`${what} writes, and ${path} is outside your project.`,
      advice`${ASK_USER} run \`crewmesh allow projects ${shellQuote(topOf(path))}\` in ${caller.project}.`,
    );
  }
  const why = caller.writableRoots.length > 0 ? `you may not write to ${path}` : 'you are read-only';
  throw new CrewError(
    'refused',
    advice`${what} writes, and ${why}.`,
    'Ask for a read-only task, or have the user widen your rights.',
  );
}

/** `verify` runs what a model wrote, and must not be a shell for an agent that has none. */
export async function requireVerifyAllowed({ member }: Caller, allow: Allowances): Promise<void> {
  if (member && !(await shellIsAvailable(member.run.record.spec.rights))) {
    throw new CrewError('refused', advice`${field('verify')} runs a command, and you have no shell.`, 'Leave it out.');
  }
  const problem = await sandboxProblem();
  if (problem && !allow.shell) throw noSandbox(problem, advice`${field('verify')} cannot run`);
}

export const allowedFor = ({ member }: Caller, config: Config, folder: string): Allowances =>
  member?.run.record.spec.rights.allow ?? allowancesFor(config, folder);

/** The fields with which a task asks for changes. */
export const writingFieldsOf = (task: Task): string[] => [
  ...(['writable', 'owns', 'verify', 'worktree', 'reviewer'] as const).filter((name) => task[name]),
  ...(task.land === false ? ['land'] : []),
];

/** The one place where a task's arguments become rights, capped by the caller's own. */
export async function rightsFor(task: Task, worker: Worker, folder: string, caller: Caller): Promise<Rights> {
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
  if (reason && isTooWide(folder)) {
    throw new CrewError('refused', `${folder} is too wide for a task that writes.`, 'Name a project folder under it.');
  }
  if (reason) requireWrite(caller, folder, advice`A task with ${reason}`);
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
    files: readablePaths(
      task.files?.map((entry) => pathOf(entry, folder, caller)),
      'files',
      folder,
      caller,
    ),
    allow: allowedFor(caller, worker.config, folder),
    ignored: worker.config.copyIgnored,
    denied: await deniedTo(caller, folder),
  };
}
