import {
  constants,
  copyFileSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  rmSync,
  type Stats,
  statSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { dirname, isAbsolute, join, relative, resolve } from 'node:path';
import { setImmediate as letOthersRun } from 'node:timers/promises';
import { errnoOf } from '../../system/errors.ts';
import { isInside } from '../../system/files.ts';

// Files are cloned, never hard-linked: an agent may write anywhere in its copy, and a write goes through a link.

/** For each cloned file, how it and its original stood. While neither has changed, it is not cloned again. */
type Stamps = Map<string, string>;

/** Launchers and editable installs name the project by its absolute path. */
const NAMES_THE_PROJECT = /\/(\.bin|bin|Scripts)\/[^/]+$|\.(pth|egg-link)$|\/(__editable__|_editable_)[^/]*\.py$/;
const MAX_SCRIPT_BYTES = 2 ** 20;

/** These would lead back to the project's code. */
const STALE_CACHE = /node_modules\/\.(cache|vite|vite-temp)$|\/_+editable_[^/]*\.pyc$/;

const SLICE_MS = 10;

/** Replaces a folder's path wherever it stands whole: /app, but not /app2 or /srv/app. */
export function replaceFolder(text: string, from: string, to: string): string {
  const escaped = from.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
  return text.replace(new RegExp(`(?<![\\w.-])${escaped}(?![\\w-]|\\.\\w)`, 'g'), () => to);
}

const stamp = (stats: Stats): string => `${stats.ino} ${stats.size} ${stats.ctimeMs}`;

/** Makes `paths` under `copy` the same as under `root`, but pointing at the copy. Gives the stamps for the next time. */
export async function mirror(root: string, copy: string, paths: string[], known: Stamps): Promise<Stamps> {
  const stamps: Stamps = new Map();

  function linkTarget(source: string): string {
    const written = readlinkSync(source);
    const target = resolve(dirname(source), written);
    if (!isInside(root, target)) return target;
    return isAbsolute(written) ? join(copy, relative(root, target)) : written;
  }

  /** Says whether the clone holds the copy's path, which changes with each job. */
  function clone(path: string, source: string, target: string, stats: Stats): boolean {
    if (stats.isSymbolicLink()) {
      const link = linkTarget(source);
      symlinkSync(link, target, 'junction');
      return link.startsWith(copy);
    }
    const script = NAMES_THE_PROJECT.test(path) && stats.size < MAX_SCRIPT_BYTES ? readFileSync(source) : undefined;
    if (script?.includes(root) && !script.includes(0)) {
      writeFileSync(target, replaceFolder(script.toString(), root, copy), { mode: stats.mode });
      return true;
    }
    copyFileSync(source, target, constants.COPYFILE_FICLONE);
    // Python keeps its compiled files only while the sources keep their times.
    if (path.endsWith('.py')) utimesSync(target, stats.atime, stats.mtimeMs / 1000);
    return false;
  }

  /** Gives the paths under it that are still to do. */
  function visit(path: string, isTop: boolean): string[] {
    const [source, target] = [`${root}/${path}`, `${copy}/${path}`];
    // A linked node_modules must not become a way out of the copy.
    const stats = isTop ? statSync(source) : lstatSync(source);
    const present = lstatSync(target, { throwIfNoEntry: false });
    if (stats.isDirectory()) {
      const names = new Set(readdirSync(source).filter((name) => !STALE_CACHE.test(`${path}/${name}`)));
      if (present && !present.isDirectory()) rmSync(target);
      if (!present?.isDirectory()) mkdirSync(target);
      else for (const name of readdirSync(target)) if (!names.has(name)) remove(`${path}/${name}`);
      return [...names].map((name) => `${path}/${name}`);
    }
    const before = known.get(path);
    const now = present && `${stamp(stats)} ${stamp(present)}`;
    if (before && now && (before === now || before === now + copy)) stamps.set(path, before);
    else if (stats.isFile() || stats.isSymbolicLink()) {
      if (present) remove(path);
      const suffix = clone(path, source, target, stats) ? copy : '';
      stamps.set(path, `${stamp(stats)} ${stamp(lstatSync(target))}${suffix}`);
    }
    return [];
  }

  const remove = (path: string): void => rmSync(join(copy, path), { recursive: true, force: true });

  const tops = new Set(paths);
  const pending = [...tops];
  let sliceEnd = performance.now() + SLICE_MS;
  for (let path = pending.pop(); path !== undefined; path = pending.pop()) {
    try {
      for (const child of visit(path, tops.has(path))) pending.push(child);
    } catch (error) {
      // What vanished meanwhile, or is not ours to read, is left out.
      if (!['ENOENT', 'EACCES'].includes(errnoOf(error) ?? '')) throw error;
      remove(path);
    }
    if (performance.now() < sliceEnd) continue;
    await letOthersRun();
    sliceEnd = performance.now() + SLICE_MS;
  }
  return stamps;
}
