import { createHash } from 'node:crypto';
import {
  chmodSync,
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  realpathSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { rm } from 'node:fs/promises';
import { homedir } from 'node:os';
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from 'node:path';
import { errnoOf } from './errors.ts';

/** Gives undefined where the path does not exist; any other failure is thrown. */
export function ifPresent<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (errnoOf(error) === 'ENOENT' || errnoOf(error) === 'ENOTDIR') return undefined;
    throw error;
  }
}

/** A text file without its byte order mark, or undefined where there is none. */
export const readText = (path: string): string | undefined =>
  ifPresent(() => new TextDecoder().decode(readFileSync(path)));

export const listFolder = (path: string): string[] => ifPresent(() => readdirSync(path)) ?? [];

export function makePrivateFolder(path: string): string {
  mkdirSync(path, { recursive: true, mode: 0o700 });
  return path;
}

/** Readers see the old content or the new, never a part. A symlink at `path` is replaced, not followed. */
export function writeAtomic(path: string, content: string | Uint8Array, mode = 0o600): void {
  const temporary = `${path}.${process.pid}.tmp`;
  try {
    rmSync(temporary, { force: true });
    writeFileSync(temporary, content, { mode, flag: 'wx' });
    renameSync(temporary, path);
  } catch (error) {
    rmSync(temporary, { force: true });
    throw error;
  }
}

/** Lets the owner empty every folder under `path`. Follows no symlink, and leaves files alone: they may be hard links. */
function unlockFolders(path: string): void {
  if (!ifPresent(() => lstatSync(path))?.isDirectory()) return;
  ifPresent(() => chmodSync(path, 0o700));
  for (const name of listFolder(path)) unlockFolders(join(path, name));
}

/** Removes a file or folder of ours, if it is there. Commands leave read-only folders behind, as Go's module cache is. */
export function removeTree(path: string): void {
  try {
    rmSync(path, { recursive: true, force: true });
  } catch {
    unlockFolders(path);
    rmSync(path, { recursive: true, force: true });
  }
}

/** As `removeTree`, for a tree so large that removing it would hold up other work. */
export const removeLargeTree = (path: string): Promise<void> =>
  rm(path, { recursive: true, force: true }).catch(() => {
    unlockFolders(path);
    return rm(path, { recursive: true, force: true });
  });

/** Whether `path` is `folder` or lies under it. Both must be absolute, with symlinks already resolved. */
export function isInside(folder: string, path: string): boolean {
  const rest = relative(folder, path);
  return rest !== '..' && !rest.startsWith(`..${sep}`) && !isAbsolute(rest);
}

/** The nearest folder with a `.git`, from `folder` upwards. */
export function repoTop(folder: string): string | undefined {
  if (existsSync(join(folder, '.git'))) return folder;
  return dirname(folder) === folder ? undefined : repoTop(dirname(folder));
}

/** `folder` and those above it up to the top of its repo, outermost first. */
export function projectFolders(folder: string, top = repoTop(folder) ?? folder): string[] {
  return folder === top ? [folder] : [...projectFolders(dirname(folder), top), folder];
}

/** Resolves the symlinks of a path whose last parts may not exist yet. */
export function realPath(path: string): string {
  // Looking first is several times faster than an exception, and each call resolves dozens of absent paths.
  const found = ifPresent(() => statSync(path, { throwIfNoEntry: false }) && realpathSync.native(path));
  return found ?? (dirname(path) === path ? path : join(realPath(dirname(path)), basename(path)));
}

/** A path as a person types it, `~` included, made absolute and real. */
export const resolveTyped = (base: string, path: string): string =>
  realPath(
    resolve(
      base,
      path.replace(/^~(?=$|[/\\])/, () => homedir()),
    ),
  );

export const digest = (content: string | Uint8Array): string =>
  createHash('sha256').update(content).digest('hex').slice(0, 32);

/** Changes whenever one of these files or folders is written, replaced, created or removed. */
export function stampOf(paths: string[]): string {
  const stamp = (path: string): string => {
    try {
      const stats = statSync(path, { throwIfNoEntry: false });
      return stats ? `${stats.ino}:${stats.size}:${stats.ctimeMs}` : '';
    } catch (error) {
      return String(errnoOf(error));
    }
  };
  return paths.map(stamp).join();
}
