import { relative, resolve } from 'node:path';
import { isWritable } from '../../sandbox/file-access.ts';
import { oneLine } from '../../system/text.ts';
import type { ConversationSetup } from '../agent.ts';
import type { PermissionRequest, ToolCall } from './protocol.ts';

export const isEdit = ({ kind = '' }: ToolCall): boolean => ['edit', 'delete', 'move'].includes(kind);

const pathsOf = ({ locations, content }: ToolCall): string[] =>
  [...(locations ?? []), ...(content ?? [])].flatMap(({ path }) => path ?? []);

export function mayEdit(call: ToolCall, setup: ConversationSetup): boolean {
  const paths = pathsOf(call);
  return paths.length > 0 && paths.every((path) => isWritable(setup, path));
}

/** A refused call, in a few words for the lead. */
export function describeCall(call: ToolCall, folder: string): string {
  const [path] = pathsOf(call);
  if (!isEdit(call)) return oneLine(call.title ?? 'a tool call');
  return path ? `write ${relative(folder, resolve(folder, path))}` : 'write a file';
}

export function permissionAnswer({ options }: PermissionRequest, granted: boolean): object {
  const option = options.find(({ kind }) => kind === (granted ? 'allow_once' : 'reject_once'));
  return { outcome: option ? { outcome: 'selected', optionId: option.optionId } : { outcome: 'cancelled' } };
}
