import { lstatSync, type Stats } from 'node:fs';
import { dirname, join } from 'node:path';
import { listFolder, orNothing, readText } from '../../system/files.ts';
import { isCache } from './caches.ts';
import type { Layer } from './mirror.ts';

/** A clone's time is its original's, to the microsecond. */
const TIME_PRECISION_MS = 0.01;

const statsOf = (path: string): Stats | undefined => orNothing(() => lstatSync(path, { throwIfNoEntry: false }));

const namesIn = (roots: string[], folder: string): string[] =>
  [...new Set(roots.flatMap((root) => orNothing(() => listFolder(join(root, folder))) ?? []))].sort();

function topOf(roots: string[], path: string): { file: string; stats: Stats } | undefined {
  for (const file of roots.map((root) => join(root, path))) {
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
    return !!stats && !stats.isCharacterDevice() && (path.length <= this.#path.length || this.has(dirname(path)));
  }

  isNew = (path: string): boolean =>
    (this.written(path)?.mtimeMs ?? 0) > (this.users(path)?.mtimeMs ?? 0) + TIME_PRECISION_MS;

  /** Empty for anything but a file. */
  read(path: string): string {
    const top = topOf(this.#roots, path);
    return (top?.stats.isFile() && orNothing(() => readText(top.file))) || '';
  }

  isAsUsers = (path: string): boolean =>
    !this.isNew(path) && this.read(path) === (orNothing(() => readText(join(this.#original, path))) ?? '');
}
