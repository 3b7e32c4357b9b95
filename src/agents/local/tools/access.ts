import { existsSync } from 'node:fs';
import { relative, sep } from 'node:path';
import { isSettingsPath, looksSecret, privatePathTest } from '../../../sandbox/private-paths.ts';
import type { Rights } from '../../../sandbox/rights.ts';
import { isInside, resolveTyped } from '../../../system/files.ts';
import { someOf } from '../../../system/text.ts';
import { ownsMatcher } from '../../../workspace/owns.ts';
import { Refusal } from './tool.ts';

// The file tools run in our own process, outside any sandbox, so every path they touch is checked here.

interface Place {
  folder: string;
  rights: Pick<Rights, 'directories' | 'files' | 'owns'>;
}

/** Made once: a listing asks about every file. */
let privateTest: ((path: string) => boolean) | undefined;

function isPrivate(path: string): boolean {
  privateTest ??= privatePathTest();
  return privateTest(path);
}

/** Why the model may not see what is at a real path, if it may not. `name` may be that of a link to it. */
export function whyHidden({ folder, rights }: Place, path: string, name = path): string | undefined {
  if (rights.files.includes(path)) return undefined;
  const root = [folder, ...rights.directories].find((readable) => isInside(readable, path));
  if (!root) return 'it is outside the working directory';
  if (isSettingsPath(relative(root, path))) return "it is part of git's or an agent's settings";
  if (looksSecret(path) || looksSecret(name) || isPrivate(path))
    return 'it may hold secrets, and the task did not name it in `files`';
  return undefined;
}

export function readablePath(place: Place, typed: string): string {
  const path = resolveTyped(place.folder, typed);
  const reason = whyHidden(place, path, typed);
  if (reason) throw new Refusal(reason);
  return path;
}

/** As the model should name it: relative inside the working directory, absolute elsewhere. */
export const shownPath = (folder: string, path: string): string =>
  isInside(folder, path) ? relative(folder, path).split(sep).join('/') : path;

export function writablePath(place: Place, typed: string): string {
  const { folder, rights } = place;
  const path = resolveTyped(folder, typed);
  if (!isInside(folder, path)) throw new Refusal('it is outside the working directory');
  const name = shownPath(folder, path);
  if (isSettingsPath(name) || isPrivate(path)) throw new Refusal("it is part of git's or an agent's settings");
  if (rights.owns && !ownsMatcher(rights.owns)(name)) throw new Refusal(`this task owns only ${someOf(rights.owns)}`);
  // What it may not read it may not replace.
  return existsSync(path) ? readablePath(place, typed) : path;
}
