import { cpSync, existsSync, mkdirSync, readlinkSync, renameSync, statSync, symlinkSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { listIfReadable, orNothing, readText, realPath, removeTree } from '../system/files.ts';
import { placeOf } from './locate.ts';
import { sharedCachesFor } from './read-only-caches.ts';
import { downloadCaches } from './toolchains.ts';
import { moved, seenTop, type View } from './view.ts';

// `uv run` builds the project again in every copy, whose files are new to it. Offline, that takes the user's downloads,
// in a cache that can be written. Without overlays it gets one with links to their listings and copies of the build tools.

/** Backends ask for these only as they run. A project that names no backend is built by setuptools. */
const IMPLIED: Record<string, string[]> = { hatchling: ['editables'], setuptools: ['wheel'] };

const textOf = (path: string): string => orNothing(() => statSync(path).isFile() && readText(path)) || '';

const packagesIn = (text: string, pattern: RegExp): string[] =>
  [...text.matchAll(pattern)].map(([, name = '']) => name.toLowerCase().replace(/[._]+/g, '-'));

/** Of the project and of the members of its workspace. */
function buildToolsOf(view: View, projects: string[]): string[] {
  const read = (folder: string, name: string): string => textOf(placeOf(view, join(folder, name)));
  const membersOf = (folder: string): string[] =>
    [...read(folder, 'uv.lock').matchAll(/^source = \{ (?:editable|directory) = "(.+)"/gm)].map(([, path = '']) =>
      join(folder, path),
    );
  const members = projects.flatMap(membersOf);
  return [...new Set([...projects, ...members])].flatMap((folder) => {
    const requires = /^requires *= *\[((?:"[^"]*"|'[^']*'|[^\]"'])*)/m.exec(read(folder, 'pyproject.toml'))?.[1];
    if (requires === undefined) return members.includes(folder) ? ['setuptools'] : [];
    return packagesIn(requires, /["']([A-Za-z][\w.-]*)/g);
  });
}

/** The unpacked wheels of some packages and of all that they need, in each version that the cache has. */
function archivesOf(cache: string, packages: string[]): Set<string> {
  const under = (folder: string): string[] => listIfReadable(folder).map((name) => join(folder, name));
  const indexes = under(cache)
    .filter((path) => /^wheels-v\d+$/.test(basename(path)))
    .flatMap((wheels) => [join(wheels, 'pypi'), ...under(join(wheels, 'index'))]);
  const [wanted, archives] = [new Set(packages), new Set<string>()];
  for (const name of wanted) {
    for (const link of indexes.flatMap((index) => under(join(index, name)))) {
      // In a cache that was moved, the link still names the old place.
      const [id] = /archive-v\d+\/[\w-]+$/.exec(orNothing(() => readlinkSync(link)) ?? '') ?? [];
      if (!id) continue;
      const archive = join(cache, id);
      archives.add(archive);
      const about = under(archive).find((path) => path.endsWith('.dist-info')) ?? archive;
      const needs = packagesIn(textOf(join(about, 'METADATA')), /^Requires-Dist: ([\w.-]+)(?!.*extra ==)/gm);
      for (const other of [...needs, ...(Object.hasOwn(IMPLIED, name) ? (IMPLIED[name] ?? []) : [])]) wanted.add(other);
    }
  }
  return archives;
}

/** A job can write in its cache, and must not lead us out of it with a link. */
function makePlainFolder(path: string): boolean {
  orNothing(() => mkdirSync(path));
  return existsSync(path) && realPath(path) === path;
}

/** The variables that lead uv to such a cache. `venvs` are those in the user's project. */
export function uvCacheVariables(view: View, venvs: string[]): Record<string, string> {
  const top = seenTop(view);
  const besideVenvs = venvs.map((venv) => moved(dirname(venv), view.copy?.project ?? top, top));
  const projects = [...new Set([view.folder, top, ...besideVenvs])].filter((folder) =>
    existsSync(placeOf(view, join(folder, 'pyproject.toml'))),
  );
  const users = projects.length > 0 && downloadCaches(['.cache/uv', 'UV_CACHE_DIR']).at(-1);
  if (!users || !existsSync(users)) return {};
  const own = join(sharedCachesFor(view), 'uv');
  if (!makePlainFolder(own)) return {};
  for (const name of listIfReadable(users).filter((each) => /^(simple|wheels|flat-index)-v\d+$/.test(each)))
    if (!existsSync(join(own, name))) orNothing(() => symlinkSync(join(users, name), join(own, name)));
  for (const archive of archivesOf(users, buildToolsOf(view, projects))) {
    const copy = join(own, basename(dirname(archive)), basename(archive));
    if (existsSync(copy) || !makePlainFolder(dirname(copy))) continue;
    // uv takes no link for an archive, and a command that is running must not find half of one.
    const partial = `${sharedCachesFor(view)}.partial`;
    orNothing(() => {
      cpSync(archive, partial, { recursive: true });
      renameSync(partial, copy);
    });
    removeTree(partial);
  }
  return { UV_CACHE_DIR: own };
}
