import { statSync } from 'node:fs';
import { isAbsolute } from 'node:path';
import { privatePathTest } from '../../sandbox/private-paths.ts';
import type { DenyRules, Rights } from '../../sandbox/rights.ts';
import { isTooWide, moved } from '../../sandbox/view.ts';
import { advice, field } from '../../system/advice.ts';
import { CrewError } from '../../system/errors.ts';
import { ifPresent, isInside, resolveTyped } from '../../system/files.ts';
import type { Caller } from '../caller.ts';
import type { Job } from '../job.ts';

// Which paths a task may name.

/** The caller's folder, unless that is only where a host happened to start us. */
export const projectOf = ({ project }: Caller): string | undefined =>
  project && !isTooWide(project) ? project : undefined;

export function requireKind(path: string, kind: 'file' | 'folder', name: string): void {
  const stats = ifPresent(() => statSync(path));
  if (kind === 'file' ? stats?.isFile() : stats?.isDirectory()) return;
  const next = stats?.isDirectory()
    ? advice`Put it in ${field('directories')}, or name its files with a glob.`
    : 'Correct the path; nothing was started.';
  throw new CrewError(
    'bad_input',
    advice`${field(name)}: ${path} ${stats ? `is not a ${kind}` : 'does not exist'}.`,
    next,
  );
}

function requireWithinCaller(path: string, name: string, { member }: Caller): void {
  if (!member) return;
  const { directories, files } = member.run.record.spec.rights;
  if (files.includes(path)) return;
  if ([member.folder, ...directories].some((granted) => isInside(granted, path))) return;
  throw new CrewError(
    'refused',
    advice`${field(name)}: ${path} is outside your own folders.`,
    'Stay within them, or ask the lead.',
  );
}

function requirePublic(paths: string[], name: string): void {
  const found = paths.find(privatePathTest());
  if (!found) return;
  throw new CrewError(
    'refused',
    advice`${field(name)}: ${found} is where credentials are kept.`,
    'Copy what is needed elsewhere.',
  );
}

/** An agent whose copy is at the project's path means the copy by that path. */
export function resolveFor({ member }: Caller, base: string, typed: string): string {
  const copy = member?.copy;
  return resolveTyped(base, copy?.mounted && isAbsolute(typed) ? moved(typed, copy.project, copy.tree) : typed);
}

export function workingDirectory(named: string | undefined, caller: Caller): string {
  const implied = projectOf(caller);
  if (!implied && !(named && (isAbsolute(named) || named.startsWith('~')))) {
    throw new CrewError(
      'bad_input',
      `crewmesh was started in ${caller.project ?? 'a folder that is gone'}, which is no project.`,
      advice`Pass ${field('working_directory')} as an absolute path.`,
    );
  }
  const folder = resolveFor(caller, implied ?? '/', named ?? '.');
  requireKind(folder, 'folder', 'working_directory');
  requirePublic([folder], 'working_directory');
  requireWithinCaller(folder, 'working_directory', caller);
  return folder;
}

/** The `files` or `directories` of a task, absolute and real. They need not exist yet. */
export function readablePaths(named: string[] | undefined, name: string, folder: string, caller: Caller): string[] {
  if (!named) return [];
  const paths = [...new Set(named.map((path) => resolveFor(caller, folder, path)))];
  requirePublic(paths, name);
  for (const path of paths) {
    if (isTooWide(path))
      throw new CrewError('refused', advice`${field(name)}: ${path} is too wide.`, 'Name what lies under it.');
    requireWithinCaller(path, name, caller);
  }
  return paths;
}

/** The deny rules that hold for a caller's jobs. One that has no such rules to read leaves a job its `earlier` ones. */
export async function deniedTo(caller: Caller, folder: string, earlier?: DenyRules): Promise<DenyRules | undefined> {
  const { member, agent, isUser } = caller;
  if (member) {
    const { denied } = member.run.record.spec.rights;
    if (!denied || !member.copy) return denied;
    const { tree, project } = member.copy;
    return { ...denied, copies: [...(denied.copies ?? []), { tree, project }] };
  }
  if (isUser) return earlier;
  // Every command loads this file, and only one that starts a job needs this one, or those below.
  const { denyRulesOf } = await import('../../agents/lead-rules.ts');
  const rules = await denyRulesOf(agent, projectOf(caller) ?? folder);
  if (!rules) return earlier;
  return rules.lists.length > 0 || rules.policy ? rules : undefined;
}

/** A caller must not get through a job at what it may not read itself. */
export async function requireReadableBy({ member }: Caller, folder: string, rights: Rights): Promise<void> {
  const { files, directories, denied } = rights;
  const { openSandbox } = await import('../../sandbox/sandbox.ts');
  const { denyTest } = await import('../../sandbox/denied.ts');
  const own =
    member && (await openSandbox({ folder: member.folder, rights: { ...member.run.record.spec.rights, denied } }));
  const isDenied = denyTest(denied);
  for (const [index, path] of [...files, ...directories, folder].entries()) {
    const hidden = own?.whyHidden(path);
    if (hidden) throw new CrewError('refused', `${path} is hidden from you: ${hidden}.`, 'Ask the lead.');
    if (isDenied(path, index >= files.length))
      throw new CrewError('refused', `Your own deny rules forbid reading ${path}.`, 'Leave it out.');
  }
}

/** A private copy is its job's only while that job runs. Afterwards it serves other jobs, and nothing in it lands. */
export function requireUserFolder(job: Job, verb: string): void {
  const { id, folder, parent, spec } = job.record;
  if (!spec || folder === spec.userFolder) return;
  const above = job.owner.job(parent ?? '').recordIfSound;
  const asker = above?.tasks ? above.parent : parent;
  throw new CrewError('refused', `${id} worked in another job's private copy.`, `${verb} ${asker}, which started it.`);
}
