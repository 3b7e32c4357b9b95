import {
  constants,
  copyFileSync,
  existsSync,
  lstatSync,
  lutimesSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  rmSync,
  type Stats,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { dirname, isAbsolute, join, relative, resolve } from 'node:path';
import { errnoOf } from '../../system/errors.ts';
import { ifPresent, isInside, realPath, removeTree } from '../../system/files.ts';
import { pacer } from '../../system/pacer.ts';
import { runProcess } from '../../system/processes.ts';
import { mayNeedRelocating, relocate } from './relocate.ts';
import { resetMode } from './tree-files.ts';

// Files are cloned, never hard-linked: an agent may write anywhere in its copy, and a write goes through a link.

/** A folder that is laid out like the project, and holds some of its ignored paths. */
export interface Layer {
  root: string;
  /** The path by which its files name the project. */
  seenAt: string;
}

/** An ignored path, and where its content comes from. A later layer covers an earlier one. */
export interface Source {
  path: string;
  layers: Layer[];
  /** It is a link, and stays one even if it leads out of the project. */
  staysLink?: boolean;
}

/** For each cloned file, how it and its original stood. While neither has changed, it is not cloned again. */
export type Stamps = Map<string, string>;

const MAX_REWRITTEN_BYTES = 8 * 2 ** 20;

/** In a moved copy these would lead back to the project's code. */
const STALE_CACHE = /node_modules\/\.(cache|vite|vite-temp)$|\/_+editable_[^/]*\.pyc$/;

const stamp = (stats: Stats): string => `${stats.ino} ${stats.size} ${stats.ctimeMs}`;

/** A cloned file that was written or removed in the copy. */
export interface ChangedClone {
  path: string;
  /** Whether the file that it was cloned from is still as it was then. */
  hasOriginal: boolean;
}

/** Sorts those of `paths` that are clones. `from` is where they came from. */
export function compareClones(
  { from, copy }: { from: string; copy: string },
  stamps: Stamps,
  paths: string[],
): { changed: ChangedClone[]; unchanged: string[] } {
  const stampAt = (root: string, path: string): string => ifPresent(() => stamp(lstatSync(join(root, path)))) ?? 'gone';
  const clones = paths.filter((path) => stamps.has(path));
  const unchanged = clones.filter((path) => stamps.get(path)?.endsWith(` ${stampAt(copy, path)}`));
  const changed = clones
    .filter((path) => !unchanged.includes(path))
    .map((path) => ({ path, hasOriginal: stamps.get(path)?.startsWith(`${stampAt(from, path)} `) ?? false }));
  return { changed, unchanged };
}

/** A link out of the project, such as a shared node_modules, stands for its content. Any other stays a link. */
export function statsOfTop({ root }: Layer, path: string): Stats | undefined {
  const source = join(root, path);
  const stats = ifPresent(() => lstatSync(source));
  return stats?.isSymbolicLink() && !isInside(root, realPath(source)) ? statSync(source) : stats;
}

class Mirror {
  readonly stamps: Stamps = new Map();
  readonly #copy: Layer;
  readonly #known: Stamps;

  constructor(copy: Layer, known: Stamps) {
    this.#copy = copy;
    this.#known = known;
  }

  async run(sources: Source[]): Promise<void> {
    const pace = pacer();
    for (const top of sources) {
      const isCloned = !top.staysLink && (await this.#cloneWhole(top));
      const pending = [top];
      for (let source = pending.pop(); source; source = pending.pop()) {
        try {
          for (const child of this.#visit(source, source === top && !top.staysLink, isCloned)) pending.push(child);
        } catch (error) {
          // What vanished meanwhile, or is not ours to read, is left out.
          if (!['ENOENT', 'EACCES'].includes(errnoOf(error) ?? '')) throw error;
          this.#remove(source.path);
        }
        await pace();
      }
    }
  }

  /** On macOS, Node copies where `cp -c` clones. Says whether that made the folder. */
  async #cloneWhole({ path, layers: [layer, ...more] }: Source): Promise<boolean> {
    const target = join(this.#copy.root, path);
    if (process.platform !== 'darwin' || !layer || more.length > 0 || existsSync(target)) return false;
    if (!statsOfTop(layer, path)?.isDirectory()) return false;
    const { code } = await runProcess({ file: '/bin/cp', args: ['-cRp', realPath(join(layer.root, path)), target] });
    return code === 0;
  }

  #remove = (path: string): void => removeTree(join(this.#copy.root, path));

  /** Gives the paths under it that are still to do. */
  #visit({ path, layers }: Source, followsLink: boolean, isCloned: boolean): Source[] {
    const layer = layers.at(-1) as Layer;
    const [source, target] = [`${layer.root}/${path}`, `${this.#copy.root}/${path}`];
    const stats = (followsLink && statsOfTop(layer, path)) || lstatSync(source);
    const present = lstatSync(target, { throwIfNoEntry: false });
    if (stats.isDirectory()) {
      const children = this.#childrenOf({ path, layers });
      if (present && !present.isDirectory()) rmSync(target);
      else if (present) resetMode(target, present);
      if (!present?.isDirectory()) mkdirSync(target);
      else for (const name of readdirSync(target)) if (!children.has(name)) this.#remove(`${path}/${name}`);
      return [...children.values()];
    }
    const before = this.#known.get(path);
    const now = present && `${stamp(stats)} ${stamp(present)}`;
    if (before && now && (before === now || before === now + this.#copy.seenAt)) this.stamps.set(path, before);
    else if (isCloned && now && stats.isFile() && !mayNeedRelocating(path)) this.stamps.set(path, now);
    else {
      if (present) this.#remove(path);
      if (!stats.isFile() && !stats.isSymbolicLink()) return [];
      const suffix = this.#clone(path, layer, stats) ? this.#copy.seenAt : '';
      lutimesSync(target, stats.atimeMs / 1000, stats.mtimeMs / 1000);
      this.stamps.set(path, `${stamp(stats)} ${stamp(lstatSync(target))}${suffix}`);
    }
    return [];
  }

  #childrenOf({ path, layers }: Source): Map<string, Source> {
    const children = new Map<string, Source>();
    for (const layer of layers) {
      for (const name of ifPresent(() => readdirSync(`${layer.root}/${path}`)) ?? []) {
        const child = children.get(name) ?? { path: `${path}/${name}`, layers: [] };
        if (layer.seenAt !== this.#copy.seenAt && STALE_CACHE.test(child.path)) continue;
        child.layers.push(layer);
        children.set(name, child);
      }
    }
    return children;
  }

  /** Says whether the clone holds the path at which the copy is seen, which may change with each job. */
  #clone(path: string, from: Layer, stats: Stats): boolean {
    const { root, seenAt } = this.#copy;
    const [source, target] = [join(from.root, path), join(root, path)];
    if (stats.isSymbolicLink()) {
      const written = readlinkSync(source);
      const meant = resolve(from.seenAt, dirname(path), written);
      const isInProject = isInside(from.seenAt, meant);
      const link = isInProject ? (isAbsolute(written) ? join(seenAt, relative(from.seenAt, meant)) : written) : meant;
      symlinkSync(link, target, 'junction');
      return isInProject && isAbsolute(written);
    }
    const isRead = mayNeedRelocating(path) && stats.size < MAX_REWRITTEN_BYTES;
    const text = isRead ? relocate(path, readFileSync(source), from.seenAt, seenAt) : undefined;
    if (text !== undefined) {
      writeFileSync(target, text, { mode: stats.mode });
      return true;
    }
    copyFileSync(source, target, constants.COPYFILE_FICLONE);
    return false;
  }
}

/** Makes these paths of a copy the same as their sources, but pointing at the copy. Gives the stamps for the next time. */
export async function mirror(copy: Layer, sources: Source[], known: Stamps): Promise<Stamps> {
  const run = new Mirror(copy, known);
  await run.run(sources);
  return run.stamps;
}
