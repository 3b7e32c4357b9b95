import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { digest, isInside, listFolder, readText } from '../system/files.ts';
import { withoutCredentials } from './credentials.ts';
import type { Rule } from './rules.ts';
import { fileHolding } from './stand-ins.ts';
import { shortFolder } from './temporary.ts';
import { topOf, type View } from './view.ts';

// Without overlays a cache can only be read. Cargo, Maven and Go's modules can do with that. The others write elsewhere.

const EMPTIED = [
  ...['npm_config_cache', 'GOLANGCI_LINT_CACHE', 'PIP_CACHE_DIR', 'UV_CACHE_DIR', 'CCACHE_DIR'],
  ...['ZIG_GLOBAL_CACHE_DIR', 'CLANG_MODULE_CACHE_PATH'],
];

const gradleHome = (...parts: string[]): string =>
  join(process.env.GRADLE_USER_HOME ?? join(homedir(), '.gradle'), ...parts);

/** The caches that a project's jobs share while this process lives. From an empty one, Go compiles its standard library. */
export const sharedCachesFor = (view: View): string =>
  shortFolder(`caches-${digest(view.copy?.project ?? topOf(view.folder)).slice(0, 8)}`);

export function cacheVariables(view: View, temporary: string): Record<string, string> {
  const writable = view.rights.write ? view.rights.allow.write : [];
  const names = [...EMPTIED, ...(process.env.CARGO_TARGET_DIR ? ['CARGO_TARGET_DIR'] : [])];
  const movesGradle = existsSync(gradleHome('caches')) && !writable.some((path) => isInside(path, gradleHome()));
  return {
    ...Object.fromEntries(names.map((name) => [name, join(temporary, 'cache', name)])),
    GOCACHE: join(sharedCachesFor(view), 'go'),
    ...(movesGradle && { GRADLE_USER_HOME: join(temporary, 'gradle'), GRADLE_RO_DEP_CACHE: gradleHome('caches') }),
  };
}

/** Gives Gradle's new home the settings and the wrapper's downloads, in folders where it can still make its lock files. */
export function gradleRules(temporary: string): Rule[] {
  const below = (folder: string): string[] => listFolder(gradleHome(folder)).map((name) => join(folder, name));
  const downloads = below('wrapper/dists')
    .flatMap(below)
    .flatMap(below)
    .filter((path) => !path.endsWith('.lck'));
  const rule = (path: string, source = gradleHome(path)): Rule => ({
    path: join(temporary, 'gradle', path),
    access: 'read',
    source,
  });
  const settings = readText(gradleHome('gradle.properties'));
  return [
    ...downloads.map((path) => rule(path)),
    ...(settings ? [rule('gradle.properties', fileHolding(withoutCredentials(settings)))] : []),
  ];
}
