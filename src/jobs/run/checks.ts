import { someOf } from '../../system/text.ts';
import { type Change, unnamedSettings, type Workspace } from '../../workspace/index.ts';
import { ownsMatcher } from '../../workspace/owns.ts';
import type { TaskRecord, TaskSpec } from '../record.ts';
import type { Run } from './run.ts';

export const settingsAmong = ({ rights }: TaskSpec, changes: Change[]): string[] =>
  unnamedSettings(
    changes.map(({ path }) => path),
    rights.owns,
  );

/** What to tell an agent that changed files it may not, if it did. */
export function objectToChanges(run: Run<TaskRecord>, changes: Change[]): string | undefined {
  const { spec } = run.record;
  const { owns } = spec.rights;
  const isOwned = owns && ownsMatcher(owns);
  const outside = isOwned ? changes.map(({ path }) => path).filter((path) => !isOwned(path)) : [];
  if (outside.length > 0) {
    return `Changed outside \`owns\`: ${someOf(outside, 30)}.\nPut those back as they were, and change only: ${owns?.join(', ')}`;
  }

  // A sandbox protects the settings that exist, but cannot keep a shell from creating new ones, which a host would run.
  const settings = settingsAmong(spec, changes);
  if (settings.length === 0) return undefined;
  if (spec.isolated)
    return `Changed an agent's settings, which only \`owns\` can allow: ${someOf(settings, 30)}.\nPut those back as they were.`;
  run.note(`An agent's settings changed, and a host may run what they say. Read them first: ${someOf(settings)}.`);
  return undefined;
}

/** The prompt's paths lead to the copy, so an agent may write one into a file. Landed, it would lead nowhere. */
export async function objectToCopyPaths(workspace: Workspace): Promise<string | undefined> {
  const paths = (await workspace.filesNamingCopy?.()) ?? [];
  if (paths.length === 0) return undefined;
  const { folder, toProject } = workspace.site;
  return `The path of a temporary copy of the project is in: ${someOf(paths, 30)}.\nUse a relative path there, or write ${toProject(folder)} in place of ${folder}`;
}
