import { relative } from 'node:path';
import type { Sandbox } from '../../../sandbox/sandbox.ts';
import { isInside, withSlashes } from '../../../system/files.ts';
import { someOf } from '../../../system/text.ts';
import { ownsMatcher } from '../../../workspace/owns.ts';
import { Refusal } from './tool.ts';

// The file tools run in our own process, where a private copy is not mounted. So the path that the model names is never
// opened: the sandbox says whether it may be, and where its content really is.

export function readable(sandbox: Sandbox, typed: string): { path: string; real: string } {
  const access = sandbox.read(typed);
  if (access.refusal !== undefined) throw new Refusal(access.refusal, 'read');
  return access;
}

/** As the model should name it: relative inside the working directory, absolute elsewhere. */
export const shownPath = (folder: string, path: string): string =>
  isInside(folder, path) ? withSlashes(relative(folder, path)) : path;

/** Where a file's present content is, and where its new content goes. These differ in a copy's dependencies. */
export function writable(sandbox: Sandbox, typed: string): { source: string; target: string } {
  const { folder, rights } = sandbox.view;
  const access = sandbox.write(typed);
  if (access.refusal !== undefined) throw new Refusal(access.refusal, 'write');
  if (rights.owns && !ownsMatcher(rights.owns)(shownPath(folder, access.path))) {
    throw new Refusal(`this task owns only ${someOf(rights.owns)}`, 'write');
  }
  return { source: readable(sandbox, typed).real, target: access.real };
}
