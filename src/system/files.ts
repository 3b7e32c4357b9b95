import { isUtf8 } from 'node:buffer';
import { createHash } from 'node:crypto';
import {
  chmodSync,
  type Dirent,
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
import { CrewError, errnoOf } from './errors.ts';

/** Gives undefined where the path does not exist; any other failure is thrown. */
export function ifPresent<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (errnoOf(error) === 'ENOENT' || errnoOf(error) === 'ENOTDIR') return undefined;
    throw error;
  }
}

/**
 * A text file without its byte order mark, or undefined where there is none. Bytes that are not UTF-8 become U+FFFD, so
 * that a log cut short in mid-character still opens. What a person saved is read with `readSavedText`.
 */
export const readText = (path: string): string | undefined =>
  ifPresent(() => new TextDecoder().decode(readFileSync(path)));

/** For a look at files that may be anyone's: what this process cannot read, its commands cannot either. */
export function orNothing<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

export const entriesOf = (folder: string): Dirent[] =>
  orNothing(() => readdirSync(folder, { withFileTypes: true })) ?? [];

/** Text that a person saved or piped in, without its byte order mark. The error calls it `name`. */
export function decodeText(bytes: Uint8Array, name: string): string {
  // UTF-16 without a mark can pass for UTF-8, but has a zero in every other byte.
  if (isUtf8(bytes) && !bytes.includes(0)) return new TextDecoder().decode(bytes);
  throw new CrewError(
    'bad_input',
    `${name} is not UTF-8 text; it may be in another encoding, such as Windows-1252 or UTF-16.`,
    'Save it as UTF-8 and try again.',
  );
}

/** A file that a person saved, such as a config, or undefined where there is none. Throws unless it is UTF-8. */
export function readSavedText(path: string): string | undefined {
  const bytes = ifPresent(() => readFileSync(path));
  return bytes && decodeText(bytes, path);
}

export const listFolder = (path: string): string[] => ifPresent(() => readdirSync(path)) ?? [];

/** As `listFolder`, but a folder that cannot be read counts as empty. */
export const listIfReadable = (path: string): string[] => orNothing(() => readdirSync(path)) ?? [];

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

/** A relative path as git and globs spell it. */
export const withSlashes = (path: string): string => path.replaceAll(sep, '/');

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

/** As `realPath`, for many paths that are mostly absent and share their folders. Each folder is looked at once. */
export function realPaths(paths: string[]): string[] {
  const known = new Map<string, string>();
  const resolved = (path: string): string => {
    const real =
      known.get(path) ??
      (dirname(path) === path || existsSync(path) ? realPath(path) : join(resolved(dirname(path)), basename(path)));
    known.set(path, real);
    return real;
  };
  return paths.map(resolved);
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
