import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';

// Builds write to caches in the home folder. A job must not poison the real ones, so its writes are thrown away.

/** Each cache, with the variables that move it. Cargo, Maven and Go's modules can do with a read-only one. */
const CACHES: Record<string, string[]> = {
  '.npm': ['npm_config_cache'],
  '.cache': ['GOCACHE', 'PIP_CACHE_DIR', 'UV_CACHE_DIR', 'CCACHE_DIR'],
  '.cargo': [],
  'go/pkg': [],
  '.m2': [],
  '.gradle': [],
  '.local/share/pnpm': [],
  '.yarn': [],
  '.bun/install': [],
};

interface Caches {
  /** To be covered with a layer that takes the writes. */
  overlaid: string[];
  /** Moves the others to `temporary`, where they start empty. */
  variables: Record<string, string>;
}

export function throwAwayCaches(canOverlay: boolean, temporary: string): Caches {
  const caches: Caches = { overlaid: [], variables: {} };
  for (const [name, variables] of Object.entries(CACHES)) {
    const path = join(homedir(), name);
    const isOverlaid = canOverlay && existsSync(path);
    if (isOverlaid) caches.overlaid.push(path);
    for (const variable of variables) {
      if (!isOverlaid || process.env[variable]) caches.variables[variable] = join(temporary, 'cache', variable);
    }
  }
  // An existing ~/.cache stays in place: it also holds what cannot be made again offline, such as browsers.
  if (!existsSync(join(homedir(), '.cache'))) caches.variables.XDG_CACHE_HOME = join(temporary, 'cache');
  return caches;
}
