import { relative, resolve } from 'node:path';
import { isInside, realPath } from '../../system/files.ts';
import { oneLine } from '../../system/text.ts';
import { isSettingsPath } from '../../workspace/private-paths.ts';
import type { ConversationSetup } from '../agent.ts';
import type { PermissionRequest, ToolCall } from './protocol.ts';

export const isEdit = ({ kind = '' }: ToolCall): boolean => ['edit', 'delete', 'move'].includes(kind);

const pathsOf = ({ locations, content }: ToolCall): string[] =>
  [...(locations ?? []), ...(content ?? [])].flatMap(({ path }) => path ?? []);

/** Whether an edit stays in the working directory, through symlinks too, and out of git's and the agents' settings. */
export function mayEdit(call: ToolCall, { folder, rights }: ConversationSetup): boolean {
  const paths = pathsOf(call).map((path) => realPath(resolve(folder, path)));
  const isOpen = (path: string): boolean => isInside(folder, path) && !isSettingsPath(relative(folder, path));
  return rights.write && paths.length > 0 && paths.every(isOpen);
}

/** A refused call, in a few words for the lead. */
export function describeCall(call: ToolCall, folder: string): string {
  const [path] = pathsOf(call);
  if (!isEdit(call)) return oneLine(call.title ?? call.kind ?? 'a tool call');
  return path ? `write ${relative(folder, resolve(folder, path))}` : 'write a file';
}

export function permissionAnswer({ options }: PermissionRequest, granted: boolean): object {
  const option = options.find(({ kind }) => kind === (granted ? 'allow_once' : 'reject_once'));
  return { outcome: option ? { outcome: 'selected', optionId: option.optionId } : { outcome: 'cancelled' } };
}
