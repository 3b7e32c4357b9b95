import { relative, resolve } from 'node:path';
import { isInside, realPath } from '../system/files.ts';
import { isSettingsPath } from './private-paths.ts';
import type { Rights } from './rights.ts';

/** Whether a write stays in the working directory, through symlinks too, and out of git's and the agents' settings. */
export function isWritable({ folder, rights }: { folder: string; rights: Rights }, path: string): boolean {
  const real = realPath(resolve(folder, path));
  return rights.write && isInside(folder, real) && !isSettingsPath(relative(folder, real));
}
