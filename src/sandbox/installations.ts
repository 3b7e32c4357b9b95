import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { entriesOf, listFolder, orNothing } from '../system/files.ts';

// On servers and in containers, people keep projects in folders of the system, beside the software installed there.

const SHARED = ['/opt', '/usr/src', '/usr/local/src'];
const WEB_ROOTS = ['/usr/share/nginx/html', '/usr/local/www'];
const OF_THE_SYSTEM = /^(s?bin|lib.*|include|share|etc|games|man|src|local|ssl)$/;

const PROJECT_MARK =
  /^(\.(git|hg|svn|env)|package\.json|pyproject\.toml|(setup|manage)\.py|requirements\.txt|Gemfile|go\.mod|Cargo\.toml|pom\.xml|build\.gradle(\.kts)?|composer\.json|mix\.exs|CMakeLists\.txt|(Make|Docker)file|(docker-)?compose\.ya?ml)$/;
const INSTALLATION_MARK = /^(s?bin|lib(32|64|exec)?|include|.+\.(so(\.\d+)*|whl))$/;
/** Toolchains that come as a checkout, or are laid out in a way of their own, and the sources that packages install. */
const KNOWN =
  /^(node_modules|flutter|homebrew|vcpkg|emsdk|esp|spack|depot_tools|(py|rb|nod|go)env|nvm|asdf|sdkman|yarn|intel|nvidia|android|hostedtoolcache|linux|kernels|googletest|gtest|rustc|python[\d.]+)($|-(v?\d|sdk|ndk|idf|headers|kbuild|source|hwe))/i;

const MOST_FOLDERS = 200;
const MOST_DEPTH = 3;

const namesIn = (folder: string): string[] => orNothing(() => listFolder(folder)) ?? [];

const hasAny = (names: string[], mark: RegExp): boolean => names.some((name) => mark.test(name));

/** Vendors nest theirs, as in /opt/google/chrome. */
function installedUnder(shared: string): string[] {
  const [folders, found] = [[{ folder: shared, depth: 1 }], [] as string[]];
  let looked = 0;
  for (const { folder, depth } of folders) {
    for (const entry of entriesOf(folder).filter((each) => each.isDirectory() || each.isSymbolicLink())) {
      const path = join(folder, entry.name);
      if (depth > 1 && ++looked > MOST_FOLDERS) return found;
      const names = namesIn(path);
      if (depth === 1 && KNOWN.test(entry.name)) found.push(path);
      else if (hasAny(names, PROJECT_MARK)) continue;
      else if (hasAny(names, INSTALLATION_MARK)) found.push(path);
      else if (depth < MOST_DEPTH) folders.push({ folder: path, depth: depth + 1 });
    }
  }
  return found;
}

/** Such as /usr/local/app. */
const projectsIn = (folder: string): string[] =>
  entriesOf(folder)
    .filter((entry) => entry.isDirectory() && !OF_THE_SYSTEM.test(entry.name) && !KNOWN.test(entry.name))
    .map(({ name }) => join(folder, name))
    .filter((path) => hasAny(namesIn(path), PROJECT_MARK));

/** The folders of the system that are hidden, and the installations in them that show all the same. */
export function sortSystem(): { closed: string[]; installed: string[] } {
  // Homebrew and MacPorts fill /opt there, and projects are kept in the home.
  if (process.platform !== 'linux') return { closed: [], installed: [] };
  const places = [...SHARED, ...WEB_ROOTS].filter((path) => existsSync(path));
  return {
    closed: [...places, ...['/usr', '/usr/local'].flatMap(projectsIn)],
    installed: SHARED.flatMap(installedUnder),
  };
}
