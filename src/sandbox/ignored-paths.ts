import { existsSync, readdirSync, statSync } from 'node:fs';
import { basename, join } from 'node:path';
import { looksSecret } from './private-paths.ts';

// Which of the paths that git ignores a build needs. All others are taken for the user's own data.

const oneOf = (names: string): RegExp => new RegExp(`^(${names.trim().split(/\s+/).join('|')})$`);

const DEPENDENCIES = oneOf(String.raw`node_modules bower_components jspm_packages \.yarn \.pnpm-store vendor
  third[-_]party \.?deps _deps Pods Carthage \.?venv \.tox \.nox \.pixi \.eggs __pypackages__ site-packages elm-stuff
  vcpkg_installed lua_modules _opam \.lake \.mvn`);
const DEPENDENCY_MARKS = ['pyvenv.cfg', 'conda-meta'];

const BUILD_OUTPUT = oneOf(String.raw`[._]?(build|dist|out|output|target)([-_.].+)? .+[-_](build|dist) builddir
  cmake-build-.+ CMakeFiles bazel-.+ zig-out \.?zig-cache bin obj libs? esm? cjs umd types typings pkg classes Debug
  Release DerivedData _*(gen|generated|codegen)_* .+[-_.](gen|generated) \.generated .+\.(egg|dist)-info __pycache__
  \.(gradle|kotlin|cxx|libs|next|nuxt|svelte-kit|astro|angular|vite|turbo|nx|parcel-cache|docusaurus|react-router|swc)
  \.(contentlayer|dart_tool|stack-work|swiftpm|bloop|wireit|mypy_cache|ruff_cache|pytest_cache)`);
const BUILD_MARKS = ['CACHEDIR.TAG', 'CMakeCache.txt', 'build.ninja'];

const SOURCE_OR_BUILT = oneOf(String.raw`.+\.([cm]?[jt]sx?|vue|svelte|s?css|map|wasm|node|tsbuildinfo|py[cdix]?|go|rs)
  .+\.(java|kt|scala|class|jar|cs|swift|dart|rb|php|exs?|erl|beam|hs|ml|zig|lua|proto|graphql|gql|mo|qm|lock|lockb)
  .+\.([ch](c|h|pp|xx)?|inc|mm?|[oad]|l[oa]|obj|lib|so(\.\d+)*|dylib|dll|exe|pc|cmake|ninja|mk|m4)
  .+[.-](gen|generated|lock)\.\w+ \.pnp\..+ go\.(sum|work|work\.sum) Makefile(\.in)? CMakeCache\.txt \.ninja_(deps|log)
  configure config\.status libtool stamp-h1 compile_commands\.json VERSION py\.typed \.(python|node|ruby)-version
  (AGENTS|CLAUDE|GEMINI)(\.\w+)?\.md`);

/** What tools write and builds read, as against what people write. */
const BUILD_FILE =
  oneOf(String.raw`.+\.(lock|lockb|lockfile|tsbuildinfo|min\.(js|css)|(js|css)\.map|py[cd]|class|jar|wasm|node)
  .+\.([oad]|l[oa]|so(\.\d+)*|dylib|dll) .+[.-](gen|generated|lock)\.\w+ .+(\.pb|_pb2|\.g|\.freezed)\.\w+ \.pnp\..+
  npm-shrinkwrap\.json go\.(work\.)?sum Package\.resolved`);

/** Source that is ignored because it holds one person's settings, such as local_settings.py or wp-config.php. */
const PERSONAL_SOURCE =
  /(^|[._-])(secrets?|credentials?|creds|(api_?)?keys?|tokens?|passwords?|private|local|settings|config|env|environment)([._-].*)?(?<!\.d)\.([cm]?[jt]s|py|rb|php|exs|lua|dart|swift|kt)$|secret|credential/i;
const PERSONAL_FOLDER = /^\.|secret|credential|private|personal|scratch|backup|^(te?mp|data|notes|local|old|keys)$/i;
const DATA = /\.(sqlite3?|sqlite-wal|dump|rdb|har)$/i;
const BESIDE_SOURCE = /^(\.gitignore|\.gitkeep|package\.json|tsconfig.*\.json|README.*)$/;

const MOST_SAMPLED = 200;

export const isSourceName = (name: string): boolean => SOURCE_OR_BUILT.test(name);

export const isBuildFile = (name: string): boolean => BUILD_FILE.test(name);

const isSourceOrBuilt = (name: string): boolean => isSourceName(name) && !PERSONAL_SOURCE.test(name);

const hasAny = (folder: string, names: string[]): boolean => names.some((name) => existsSync(join(folder, name)));

/** Generators write to folders of any name. */
function holdsOnlySource(folder: string): boolean {
  const [folders, files] = [[folder], [] as string[]];
  for (const path of folders) {
    if (files.length + folders.length > MOST_SAMPLED) break;
    for (const entry of readdirSync(path, { withFileTypes: true })) {
      if (entry.name === '.git') return false;
      if (entry.isDirectory()) folders.push(join(path, entry.name));
      else if (!BESIDE_SOURCE.test(entry.name)) files.push(entry.name);
    }
  }
  return files.length > 0 && files.every(isSourceOrBuilt);
}

export const isDependencyName = (name: string): boolean => DEPENDENCIES.test(name);

/** A folder in which a build system, such as Cargo or CMake, keeps its state from one build to the next. */
export const isBuildTree = (path: string): boolean => hasAny(path, BUILD_MARKS);

/** What an ignored folder holds, if a build needs it. `source` is a guess that a generator wrote it. */
export function kindOfFolder(path: string): 'dependencies' | 'output' | 'source' | undefined {
  const name = basename(path);
  if (isDependencyName(name) || hasAny(path, DEPENDENCY_MARKS)) return 'dependencies';
  if (BUILD_OUTPUT.test(name) || isBuildTree(path)) return 'output';
  return !PERSONAL_FOLDER.test(name) && holdsOnlySource(path) ? 'source' : undefined;
}

export function isNeededFile(path: string): boolean {
  const name = basename(path);
  if (looksSecret(name)) return false;
  const isProgram = (): boolean => !name.includes('.') && (statSync(path).mode & 0o111) !== 0;
  return isSourceOrBuilt(name) || isProgram();
}

/** What stays hidden even inside a folder that is shown. */
export const isSecretOrData = (name: string): boolean => looksSecret(name) || DATA.test(name);
