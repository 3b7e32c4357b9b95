import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, delimiter, dirname, isAbsolute, join, resolve, sep } from 'node:path';
import { entriesOf, orNothing, realPath, resolveTyped } from '../system/files.ts';
import { searchFolders } from '../system/programs.ts';
import { userGitConfigs, valuesIn } from './git-folders.ts';
import { linkedIntoOpt } from './installations.ts';
import { isTooWide, withinAny } from './view.ts';

// What builds need from outside the project: the system, the user's toolchains, their caches and their settings.

const words = (text: string): string[] => text.trim().split(/\s+/);

export const SYSTEM =
  words(`/usr /bin /sbin /lib /lib32 /lib64 /libx32 /etc ${process.platform === 'darwin' ? '/opt' : ''} /sys /nix /gnu /snap /home/linuxbrew
  /run/current-system /var/lib/dpkg /var/lib/rpm /var/lib/texmf /var/lib/gems /var/lib/ghc /var/cache/fontconfig`);

/** A path that starts with a variable, or with that variable's usual place. */
const PLACES: Record<string, string> = {
  CARGO_HOME: '.cargo',
  GRADLE_USER_HOME: '.gradle',
  GOPATH: 'go',
  XDG_CACHE_HOME: '.cache',
  XDG_CONFIG_HOME: '.config',
  XDG_DATA_HOME: '.local/share',
  XDG_STATE_HOME: '.local/state',
};

function placed(path: string): string[] {
  const [variable, usual] = Object.entries(PLACES).find(([, start]) => path.startsWith(`${start}/`)) ?? [];
  const elsewhere = variable && process.env[variable]?.split(delimiter)[0];
  return [join(homedir(), path), ...(usual && elsewhere ? [join(elsewhere, path.slice(usual.length))] : [])];
}

const under = (folder: string, names: string): string[] => words(names).map((name) => `${folder}/${name}`);

const TOOLCHAINS = [
  ...words(`.nvm .fnm .volta .nodenv .pyenv .rbenv .rvm .rubies .goenv .jenv .asdf .sdkman .jdks .rustup .ghcup .opam .elan
    .nix-profile .local/lib .local/pipx .cargo/bin .conda/envs .virtualenvs .gem/ruby .dotnet .swiftly .proto .pixi/envs
    .gradle/jdks .config/mise .local/state/mise .local/state/nix .config/git/ignore .config/git/attributes .tool-versions
    .python-version .nvmrc Library/Python Library/Java Library/Android/sdk Android/Sdk`),
  ...under('.local/share', 'mise fnm uv/python uv/tools pipx virtualenvs pypoetry hatch pdm gem coursier'),
  'Library/Application Support/fnm',
];

const CACHE_NAMES = `pip uv pypoetry pipenv pdm go-build golangci-lint yarn Yarn pnpm node node-gyp typescript deno mise ccache
  sccache ms-playwright puppeteer Cypress electron prisma composer coursier Coursier zig bazelisk pre-commit`;

/** Builds write to these. A job must not poison the real ones, so its writes are thrown away. */
const CACHES = [
  ...words(`.npm/_cacache .npm/_npx .yarn/berry .bun/install .pnpm-store .local/share/pnpm Library/pnpm .cargo/registry
    .cargo/git go/pkg .m2/repository .m2/wrapper .gradle/caches .gradle/wrapper .ivy2/cache .sbt/boot .nuget/packages
    .pub-cache/hosted .hex/packages .mix/archives .cabal/packages .cabal/store .stack/programs .ccache .conan2/p`),
  ...under('.cache', CACHE_NAMES),
  ...under('Library/Caches', CACHE_NAMES),
];
const CACHE_VARIABLES =
  words(`GOCACHE GOMODCACHE PIP_CACHE_DIR UV_CACHE_DIR CCACHE_DIR YARN_CACHE_FOLDER YARN_GLOBAL_FOLDER
  COREPACK_HOME PNPM_HOME DENO_DIR NUGET_PACKAGES npm_config_cache NPM_CONFIG_CACHE CARGO_TARGET_DIR`);

/** These show without their credentials. */
const SETTINGS = [
  ...words(`.npmrc .yarnrc .yarnrc.yml .bunfig.toml .pip/pip.conf .condarc .cargo/config.toml .cargo/config .m2/settings.xml
    .m2/toolchains.xml .gradle/gradle.properties .gemrc .bundle/config .nuget/NuGet/NuGet.Config .mise.toml`),
  ...under(
    '.config',
    'pip/pip.conf uv/uv.toml go/env pnpm/rc pypoetry/config.toml mise.toml mise/config.toml mise/config.local.toml',
  ),
  'Library/Application Support/go/env',
];
/** On macOS a file with a login is hidden whole, and these have no variable that leads to a copy. */
const SYSTEM_SETTINGS = words(
  '/etc/gitconfig /etc/pip.conf /etc/npmrc /usr/etc/npmrc /usr/local/etc/npmrc /etc/maven/settings.xml',
);
const SETTINGS_VARIABLES = words('PIP_CONFIG_FILE UV_CONFIG_FILE NPM_CONFIG_USERCONFIG npm_config_userconfig GOENV');

/** Variables that name a toolchain, its libraries or the certificates that it trusts. */
const NAMES_A_TOOLCHAIN = new RegExp(
  `^(${words(String.raw`(JAVA|JDK|GRAALVM|MAVEN|M2|GRADLE|KOTLIN|SCALA|ANDROID|ANDROID_NDK|RUSTUP|VOLTA|GEM|CUDA|WORKON)_HOME
    (PYENV|RBENV|NODENV|GOENV|DOTNET|ANDROID_SDK|VCPKG|FLUTTER|BOOST)_ROOT (NVM|FNM|SDKMAN|ASDF|ASDF_DATA|MISE_DATA)_DIR
    GOROOT VIRTUAL_ENV CONDA_PREFIX PYTHONHOME PYTHONUSERBASE UV_PYTHON_INSTALL_DIR UV_PROJECT_ENVIRONMENT PIP_FIND_LINKS
    (PYTHON|CLASS|C|NODE_|GEM_|LD_LIBRARY_|LIBRARY_|PKG_CONFIG_|CMAKE_PREFIX_|PLAYWRIGHT_BROWSERS_)PATH
    \w*SSL_CERT_(FILE|DIR) \w+_CA_(BUNDLE|CERTS) PIP_CERT \w+_CAINFO`).join('|')})$`,
);

const pathsIn = (value = ''): string[] => value.split(delimiter).filter(isAbsolute);

/** A folder of programs, with the installation around it. Not with a checkout or a folder that tools keep logins in. */
function installationOf(programs: string): string[] {
  const packages = programs.indexOf(`${sep}node_modules${sep}`);
  if (packages >= 0) return [join(programs.slice(0, packages), 'node_modules')];
  const above = dirname(programs);
  const libraries = ['lib', 'libexec'].map((name) => join(above, name)).filter((path) => existsSync(path));
  if (!/^(s?bin|condabin)$/.test(basename(programs)) || isTooWide(above)) return [programs];
  const isShared = basename(above) === '.local' || existsSync(join(above, '.git'));
  return libraries.length > 0 && !isShared ? [above] : [programs, ...libraries];
}

/** The folders that the links in a folder of programs lead to, as those of pipx, npm or a venv do. */
const linkedFrom = (folder: string): string[] =>
  entriesOf(folder).flatMap((entry) =>
    entry.isSymbolicLink() ? (orNothing(() => dirname(realPath(join(folder, entry.name)))) ?? []) : [],
  );

/** ~/.local is a prefix to install under, but every program also keeps its data there. */
const withoutData = (prefix: string): string[] =>
  basename(prefix) === '.local' ? under(prefix, 'bin include lib lib64 share/cmake share/pkgconfig') : [prefix];

/** `venvs`: Python environments in the project, whose interpreters lie outside it. `closed`: what is hidden of the system. */
export function toolchainPaths(venvs: string[], closed: string[]): string[] {
  const [isInSystem, isClosed] = [withinAny(SYSTEM), withinAny(closed)];
  const isSystem = (path: string): boolean => isInSystem(path) && !isClosed(path);
  const onPath = searchFolders().filter((folder) => existsSync(folder));
  const own = onPath.filter((folder) => !isSystem(folder) || folder === '/usr/local/bin');
  const interpreters = venvs.flatMap((venv) => valuesIn(join(venv, 'pyvenv.cfg'), 'home'));
  const linked = [...own.flatMap(linkedFrom), ...linkedIntoOpt()];
  const programs = new Set([...own, ...own.map(realPath), ...linked, ...interpreters]);
  const named = Object.entries(process.env).flatMap(([name, value]) =>
    NAMES_A_TOOLCHAIN.test(name) ? pathsIn(value).flatMap(withoutData) : [],
  );
  const ofGit = userGitConfigs().flatMap((file) =>
    valuesIn(file, '(?:excludes|attributes)File').map((path) => resolveTyped(homedir(), path)),
  );
  return [...TOOLCHAINS.flatMap(placed), ...[...programs].flatMap(installationOf), ...named, ...ofGit].filter(
    (path) => !isSystem(path) && !isTooWide(path) && path !== '/opt',
  );
}

export const isKnownToolchain = (path: string): boolean => TOOLCHAINS.some((name) => path.endsWith(`/${name}`));

export const cachePaths = (): string[] =>
  [...CACHES.flatMap(placed), ...CACHE_VARIABLES.flatMap((name) => pathsIn(process.env[name]))].filter(
    (path) => !isTooWide(path),
  );

/** Where these caches are, each named as in the lists above. One that is not there yet is where its tool would make it. */
export function downloadCaches(names: string[]): string[] {
  const paths = names.flatMap((name) =>
    CACHE_VARIABLES.includes(name) ? pathsIn(process.env[name]) : placed(name).slice(-1),
  );
  const all = [...new Set(paths.map((path) => resolve(path)))].filter((path) => !isTooWide(path));
  return all.filter((path) => !all.some((other) => path.startsWith(other + sep)));
}

export const settingsFiles = (): string[] => [
  ...SETTINGS.flatMap(placed),
  ...SETTINGS_VARIABLES.flatMap((name) => pathsIn(process.env[name])),
  ...userGitConfigs(),
  ...(process.platform === 'darwin' ? [] : SYSTEM_SETTINGS),
];
