import { join } from 'node:path';
import { hiddenFileTest } from '../../sandbox/denied.ts';
import { topOf } from '../../sandbox/view.ts';
import { type Advice, field } from '../../system/advice.ts';
import { someOf } from '../../system/text.ts';
import { type Change, unnamedSettings, type Workspace } from '../../workspace/index.ts';
import { ownsMatcher } from '../../workspace/owns.ts';
import type { TaskRecord, TaskSpec } from '../record.ts';
import type { Run } from './run.ts';

export const settingsAmong = ({ rights, userFolder }: TaskSpec, changes: Change[]): string[] =>
  unnamedSettings(
    userFolder,
    changes.map(({ path }) => path),
    rights.owns,
  );

function outsideOwns({ rights: { owns } }: TaskSpec, changes: Change[]): string[] {
  const isOwned = owns && ownsMatcher(owns);
  return isOwned ? changes.map(({ path }) => path).filter((path) => !isOwned(path)) : [];
}

/** The sandbox keeps a job from writing a hidden file, but not from moving the folder around it. */
function deniedAmong({ rights, userFolder, isolated }: TaskSpec, changes: Change[]): string[] {
  if (!rights.denied || !isolated) return [];
  const isHidden = hiddenFileTest(topOf(userFolder), rights.denied);
  return changes
    .filter(({ kind, path }) => kind !== 'added' && isHidden(join(userFolder, path)))
    .map(({ path }) => path);
}

/** The changed files that may not land. */
export const forbiddenPaths = (spec: TaskSpec, changes: Change[]): string[] => [
  ...new Set([...outsideOwns(spec, changes), ...deniedAmong(spec, changes), ...settingsAmong(spec, changes)]),
];

// An agent may have no shell or no memory of what a file held, and `git restore` would give it the last commit instead
// of the user's uncommitted edits. So it can ask us to restore the files.
const HOW_TO_PUT_BACK = 'To have those put back as they were, end your answer with the line "PUT BACK".';
export const PUT_BACK_LINE = /^[ *_`"]*PUT BACK[ *_`".]*$/m;

/** What to tell an agent that changed files it may not, if it did. */
export function objectToChanges(run: Run<TaskRecord>, changes: Change[]): string | undefined {
  const { spec } = run.record;
  const outside = outsideOwns(spec, changes);
  if (outside.length > 0) {
    return `Changed outside \`owns\`: ${someOf(outside, 30)}.\nChange only: ${spec.rights.owns?.join(', ')}\n${HOW_TO_PUT_BACK}`;
  }

  const denied = deniedAmong(spec, changes);
  if (denied.length > 0)
    return `Changed or moved what the lead's deny rules name: ${someOf(denied, 30)}.\n${HOW_TO_PUT_BACK}`;

  // A sandbox protects the settings that exist, but cannot keep a shell from creating new ones, which a host would run.
  const settings = settingsAmong(spec, changes);
  if (settings.length === 0) return undefined;
  if (spec.isolated)
    return `Changed an agent's settings, which only \`owns\` can allow: ${someOf(settings, 30)}.\n${HOW_TO_PUT_BACK}`;
  run.note(`An agent's settings changed, and a host may run what they say. Read them first: ${someOf(settings)}.`);
  return undefined;
}

/** The first line of what an agent was told to put right, for whoever gave it the task. */
export const summaryOf = (objection: string): Advice =>
  (objection.split('\n')[0] ?? '').split(/(`owns`)/).map((part) => (part === '`owns`' ? field('owns') : part));

/** The prompt's paths lead to the copy, so an agent may write one into a file. Landed, it would lead nowhere. */
export async function objectToCopyPaths(workspace: Workspace): Promise<string | undefined> {
  const paths = (await workspace.filesNamingCopy?.()) ?? [];
  if (paths.length === 0) return undefined;
  const { folder, toProject } = workspace.site;
  return `The path of a temporary copy of the project is in: ${someOf(paths, 30)}.\nUse a relative path there, or write ${toProject(folder)} in place of ${folder}`;
}

/** A copy of a hidden file holds only what showed in its place, and could replace the real one. */
export async function objectToStandIns(workspace: Workspace, changes: Change[]): Promise<string | undefined> {
  const paths = await workspace.filesWithStandIns(changes);
  if (paths.length === 0) return undefined;
  const advice = 'A hidden file or key cannot be copied. Take the placeholder out.';
  return `The placeholder of a hidden file or key is in: ${someOf(paths, 30)}.\n${advice}${workspace.putBack ? ` ${HOW_TO_PUT_BACK}` : ''}`;
}
