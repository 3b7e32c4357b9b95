import { writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { throwAwayCaches } from '../../sandbox/caches.ts';
import { privatePaths } from '../../sandbox/private-paths.ts';
import { withoutSecrets } from '../../sandbox/secret-variables.ts';
import { pathRules, type View } from '../../sandbox/view.ts';
import { isInside, listFolder, realPath } from '../../system/files.ts';
import type { ConversationSetup } from '../agent.ts';
import type { Server } from './server.ts';

// A task's rights in the terms of Codex's own sandbox.

interface Sandbox {
  server: Server;
  /** A private folder for a writer's temporary files and caches. */
  scratch: string;
  hasProxy: boolean;
}

/** Codex cannot show a path inside a denied one, so what lies around such a path is denied instead. */
function around(hidden: string, shown: string[]): string[] {
  if (shown.includes(hidden)) return [];
  if (!shown.some((path) => isInside(hidden, path))) return [hidden];
  return listFolder(hidden).flatMap((name) => around(join(hidden, name), shown));
}

/**
 * The denied paths do more than hide. While a profile has any, Codex runs no command outside its sandbox, not even one
 * that an allow rule of the user or the repo covers.
 */
export function permissionProfile({ folder, rights }: View, { server, scratch, hasProxy }: Sandbox): object {
  const codexPackage = dirname(dirname(server.program));
  const rules = pathRules({ folder, rights, own: { writable: rights.write ? [scratch] : [] } }, []);
  const shown = [codexPackage, folder, ...rules.filter(({ access }) => access === 'read').map(({ path }) => path)];
  // Without the network no socket can be opened, so the folders of sockets need no hiding.
  const sockets = rights.allow.network ? rules.filter(({ access }) => access === 'hidden').map(({ path }) => path) : [];
  const hidden = [...privatePaths(), server.env.CODEX_HOME ?? []].flat().map(realPath).concat(sockets);
  const filesystem = Object.fromEntries([
    [':root', 'read'],
    ...hidden.flatMap((path) => around(path, shown)).map((path) => [path, 'deny']),
    ...rules.filter(({ access }) => access !== 'hidden').map(({ path, access }) => [path, access]),
  ]);
  return { filesystem, network: { enabled: hasProxy || rights.allow.network } };
}

/**
 * Codex ends a whole command that asks its proxy for anything, as npm does to look for an update. So the shell starts
 * by forgetting the proxy, and such a request fails by itself, as it does offline.
 */
function forgetProxy(scratch: string): Record<string, string> {
  const startUp = join(scratch, '.zshenv');
  writeFileSync(startUp, "unset BASH_ENV ZDOTDIR $(env | grep -ioE '^[a-z_]*proxy[a-z_]*=' | tr -d =)\n");
  return { BASH_ENV: startUp, ZDOTDIR: scratch };
}

export function shellEnvironment({ rights }: ConversationSetup, { server, scratch, hasProxy }: Sandbox): object {
  const set = {
    // Codex itself runs with a value of ours.
    ...(server.env.RUST_LOG !== undefined && { RUST_LOG: server.env.RUST_LOG }),
    ...(rights.write && { ...throwAwayCaches(false, scratch).variables, TMPDIR: scratch }),
    ...(hasProxy && forgetProxy(scratch)),
  };
  // Naming what may pass also keeps out what Codex loads from its own .env.
  const include_only = Object.keys({ ...withoutSecrets(server.env, rights.allow), ...set });
  return { inherit: 'all', ignore_default_excludes: true, include_only, set };
}
