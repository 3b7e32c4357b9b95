import { relative, resolve } from 'node:path';
import type { RequestPermissionRequest, RequestPermissionResponse, ToolCallUpdate } from '@agentclientprotocol/sdk';
import type { Sandbox } from '../../sandbox/sandbox.ts';
import { oneLine } from '../../system/text.ts';

export const isEdit = ({ kind }: ToolCallUpdate): boolean => kind === 'edit' || kind === 'delete' || kind === 'move';

const pathsOf = ({ locations, content }: ToolCallUpdate): string[] =>
  [...(locations ?? []), ...(content ?? [])].flatMap((part) => ('path' in part ? part.path : []));

/** Whether the view lets a call read or write every path that it names. One that names none cannot be judged. */
export function mayTouch(call: ToolCallUpdate, sandbox: Sandbox): boolean {
  const paths = pathsOf(call);
  return paths.length > 0 && paths.every((path) => !(isEdit(call) ? sandbox.write(path) : sandbox.read(path)).refusal);
}

/** A refused call, in a few words for the lead. */
export function describeCall(call: ToolCallUpdate, folder: string): string {
  const [path] = pathsOf(call);
  const shown = path && relative(folder, resolve(folder, path));
  if (isEdit(call)) return `write ${shown ?? 'a file'}`;
  return call.kind === 'read' && shown ? `read ${shown}` : oneLine(call.title ?? 'a tool call');
}

export function permissionAnswer({ options }: RequestPermissionRequest, granted: boolean): RequestPermissionResponse {
  const option = options.find(({ kind }) => kind === (granted ? 'allow_once' : 'reject_once'));
  return { outcome: option ? { outcome: 'selected', optionId: option.optionId } : { outcome: 'cancelled' } };
}
