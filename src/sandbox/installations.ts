import { existsSync, readlinkSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { entriesOf, listIfReadable, orNothing, realPath, stampOf } from '../system/files.ts';

// On servers and in containers, people keep projects in folders of the system, beside the software installed there.

const SHARED = ['/opt', '/usr/src', '/usr/local/src'];
const WEB_ROOTS = ['/usr/share/nginx/html', '/usr/local/www'];
const OF_THE_SYSTEM = /^(s?bin|lib.*|include|share|etc|games|man|src|local|ssl)$/;

const PROJECT_MARK =
  /^(\.(git|hg|svn|env)|package\.json|pyproject\.toml|(setup|manage)\.py|requirements\.txt|Gemfile|go\.mod|Cargo\.toml|pom\.xml|build\.gradle(\.kts)?|composer\.json|mix\.exs|CMakeLists\.txt|(Make|Docker)file|(docker-)?compose\.ya?ml)$/;
const INSTALLATION_MARK = /^(s?bin|lib(32|64|exec)?|include|.+\.(so(\.\d+)*|whl))$/;
/** Toolchains that come as a checkout, or are laid out in a way of their own, and the sources that packages install. */
const KNOWN =
  /^(node_modules|flutter|homebrew|vcpkg|emsdk|esp|spack|depot_tools|(py|rb|nod|go)env|nvm|asdf|sdkman|yarn|(ana|mini)?conda\d?|(mini|mamba)forge\d?|rh|ros|intel|nvidia|android|hostedtoolcache|linux|kernels|googletest|gtest|rustc|python[\d.]+)($|-(v?\d|sdk|ndk|idf|headers|kbuild|source|hwe))/i;

const MOST_FOLDERS = 200;
const MOST_DEPTH = 3;

const hasAny = (names: string[], mark: RegExp): boolean => names.some((name) => mark.test(name));

/** Vendors nest theirs, as in /opt/google/chrome. A service's home may be there too, and has rules of its own. */
function installedUnder(shared: string): string[] {
  const homes = [homedir(), realPath(homedir())];
  const [folders, found] = [[{ folder: shared, depth: 1 }], [] as string[]];
  let looked = 0;
  for (const { folder, depth } of folders) {
    for (const entry of entriesOf(folder).filter((each) => each.isDirectory() || each.isSymbolicLink())) {
      const path = join(folder, entry.name);
      if (depth > 1 && ++looked > MOST_FOLDERS) return found;
      if (homes.includes(path)) continue;
      const names = listIfReadable(path);
      if (depth === 1 && KNOWN.test(entry.name)) found.push(path);
      else if (hasAny(names, PROJECT_MARK)) continue;
      else if (hasAny(names, INSTALLATION_MARK)) found.push(path);
      else if (depth < MOST_DEPTH) folders.push({ folder: path, depth: depth + 1 });
    }
  }
  return found;
}

/** /usr/bin has hundreds of links, so they are read again only after a change. */
let links: { stamp: string; folders: string[] } | undefined;

/** The folders under /opt whose programs a package has linked from /usr/bin. */
export function linkedIntoOpt(): string[] {
  if (process.platform !== 'linux' || listIfReadable('/opt').length === 0) return [];
  const stamp = stampOf(['/usr/bin', '/etc/alternatives']);
  if (links?.stamp === stamp) return links.folders;
  const folders = ['/usr/bin', '/etc/alternatives'].flatMap((folder) =>
    entriesOf(folder).flatMap((entry) => {
      const path = `${folder}/${entry.name}`;
      const leadsToOpt = entry.isSymbolicLink() && orNothing(() => readlinkSync(path))?.includes('/opt/');
      return (leadsToOpt && orNothing(() => dirname(realPath(path)))) || [];
    }),
  );
  links = { stamp, folders };
  return folders;
}

/** Such as /usr/local/app. */
const projectsIn = (folder: string): string[] =>
  entriesOf(folder)
    .filter((entry) => entry.isDirectory() && !OF_THE_SYSTEM.test(entry.name) && !KNOWN.test(entry.name))
    .map(({ name }) => join(folder, name))
    .filter((path) => hasAny(listIfReadable(path), PROJECT_MARK));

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
