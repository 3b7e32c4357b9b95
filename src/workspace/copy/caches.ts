import { existsSync, mkdirSync } from 'node:fs';
import { basename, isAbsolute, join } from 'node:path';
import { downloadCaches } from '../../sandbox/toolchains.ts';
import type { CopyLayout, Overlay } from '../../sandbox/view.ts';
import { isInside, realPath } from '../../system/files.ts';
import type { Layer } from './mirror.ts';
import type { Version } from './version.ts';

// Some tools keep a project's packages in the home. A copy lays a folder of its own over each such cache, so that what
// a job downloads can be kept like the packages in its node_modules. The user's cache is never written.

const KINDS = [
  { lists: ['go.mod', 'go.sum', 'go.work'], caches: 'go/pkg GOMODCACHE' },
  { lists: ['Cargo.toml', 'Cargo.lock'], caches: '.cargo/registry .cargo/git' },
  { lists: ['pom.xml'], caches: '.m2/repository' },
  { lists: ['build.gradle', 'build.gradle.kts', 'libs.versions.toml'], caches: '.gradle/caches/modules-2' },
  { lists: ['.yarnrc.yml', 'yarn.lock'], caches: '.yarn/berry YARN_GLOBAL_FOLDER' },
  { lists: ['uv.lock'], caches: '.cache/uv UV_CACHE_DIR' },
  { lists: ['.csproj', '.fsproj', 'Directory.Packages.props'], caches: '.nuget/packages NUGET_PACKAGES' },
  { lists: ['pubspec.yaml', 'pubspec.lock'], caches: '.pub-cache/hosted' },
];

const cachesFor = (has: (ending: string) => boolean): string[] =>
  downloadCaches(KINDS.filter(({ lists }) => lists.some(has)).flatMap(({ caches }) => caches.split(' ')));

/** The caches into which a job that changed these files may have downloaded packages. */
export const cachesFilledFor = (changed: string[]): string[] =>
  cachesFor((ending) => changed.some((path) => basename(path).endsWith(ending)));

/** A cache's `path` is absolute, and lies whole under the root of each of its layers. */
export const isCache = isAbsolute;

export const layersOfCache = ({ path, lower, upper }: Overlay): Layer[] =>
  [...lower, upper].map((folder) => ({ root: folder.slice(0, -path.length) || '/', seenAt: '/' }));

/** Makes the folders for the caches that the project uses. `outer` is the copy that the project itself is, if any. */
export function overlayCaches({ store, project, packages }: Version, folder: string, outer?: CopyLayout): Overlay[] {
  // In an index each path ends with a zero byte.
  const paths = cachesFor((ending) => project.files.includes(`${ending}\0`));
  return paths
    .filter((path) => !isInside(outer?.project ?? store.root, realPath(path)))
    .map((path) => {
      const above = outer?.caches?.find((cache) => cache.path === path);
      const layers = packages[path] ?? (above ? layersOfCache(above) : [{ root: '/' }]);
      const present = [...new Set(layers.map(({ root }) => join(root, path)))].filter((each) => existsSync(each));
      const at = (name: string): string => join(folder, name, path);
      for (const name of ['empty', 'upper', 'work']) mkdirSync(at(name), { recursive: true });
      return { path, lower: present.length > 0 ? present : [at('empty')], upper: at('upper'), work: at('work') };
    });
}
