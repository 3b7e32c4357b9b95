import { lstatSync, type Stats } from 'node:fs';
import { dirname, join } from 'node:path';
import { listIfReadable, orNothing, readText } from '../../system/files.ts';
import { isCache } from './caches.ts';
import type { Layer } from './mirror.ts';

/** A clone's time is its original's, to the microsecond. */
const TIME_PRECISION_MS = 0.01;

/** The folder that describes a Python package. Before version 23.1, pip may install from source with an `.egg-info`. */
export const isPythonInfo = (name: string): boolean => /\.(dist|egg)-info$/.test(name);

const statsOf = (path: string): Stats | undefined => orNothing(() => lstatSync(path, { throwIfNoEntry: false }));

const namesIn = (roots: string[], folder: string): string[] =>
  [...new Set(roots.flatMap((root) => listIfReadable(join(root, folder))))].sort();

function topOf(roots: string[], path: string): { file: string; stats: Stats } | undefined {
  for (const root of roots) {
    const file = `${root}/${path}`;
    const stats = statsOf(file);
    if (stats) return { file, stats };
  }
  return undefined;
}

/** One folder of packages, as jobs left it and as the user has it. It reads the layers without mounting them. */
export class Installed {
  readonly #path: string;
  readonly #original: string;
  /** The top one first. */
  readonly #roots: string[];
  /** Those that jobs wrote. */
  readonly #written: string[];
  readonly #folders = new Map<string, boolean>();

  constructor(project: string, path: string, layers: Layer[]) {
    this.#path = path;
    this.#original = isCache(path) ? '/' : project;
    this.#roots = layers.map(({ root }) => root).reverse();
    this.#written = this.#roots.filter((root) => root !== this.#original);
  }

  written = (path: string): Stats | undefined => topOf(this.#written, path)?.stats;

  users = (path: string): Stats | undefined => statsOf(join(this.#original, path));

  writtenIn = (folder: string): string[] => namesIn(this.#written, folder);

  usersIn = (folder: string): string[] => namesIn([this.#original], folder);

  namesIn = (folder: string): string[] => namesIn(this.#roots, folder).filter((name) => this.has(`${folder}/${name}`));

  /** An overlay puts a device in the place of what was removed. */
  has(path: string): boolean {
    const stats = topOf(this.#roots, path)?.stats;
    return (
      !!stats && !stats.isCharacterDevice() && (path.length <= this.#path.length || this.#hasFolder(dirname(path)))
    );
  }

  #hasFolder(path: string): boolean {
    const has = this.#folders.get(path) ?? this.has(path);
    this.#folders.set(path, has);
    return has;
  }

  isFolder = (path: string): boolean => topOf(this.#roots, path)?.stats.isDirectory() ?? false;

  isNew = (path: string): boolean =>
    (this.written(path)?.mtimeMs ?? 0) > (this.users(path)?.mtimeMs ?? 0) + TIME_PRECISION_MS;

  /** Empty for anything but a file. */
  read(path: string): string {
    const top = topOf(this.#roots, path);
    return (top?.stats.isFile() && orNothing(() => readText(top.file))) || '';
  }

  readUsers = (path: string): string => orNothing(() => readText(join(this.#original, path))) ?? '';

  isAsUsers = (path: string): boolean => !this.isNew(path) && this.read(path) === this.readUsers(path);
}
