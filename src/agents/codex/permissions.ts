import { existsSync, rmdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { isInside, listFolder, realPath } from '../../system/files.ts';
import { privatePaths } from '../../workspace/private-paths.ts';
import { throwAwayCaches } from '../../workspace/sandbox-caches.ts';
import { pathRules } from '../../workspace/sandbox-view.ts';
import { withoutSecrets } from '../../workspace/secret-variables.ts';
import type { ConversationSetup } from '../agent.ts';
import type { Server } from './server.ts';

// A task's rights in the terms of Codex's own sandbox.

/** Codex cannot show a read-only path inside a denied one, so what lies around such a path is denied instead. */
function around(hidden: string, shown: string[]): string[] {
  if (shown.includes(hidden)) return [];
  if (!shown.some((path) => isInside(hidden, path))) return [hidden];
  return listFolder(hidden).flatMap((name) => around(join(hidden, name), shown));
}

/**
 * The denied paths do more than hide. While a profile has any, Codex runs no command outside its sandbox, not even one
 * that an allow rule of the user or the repo covers.
 */
export function permissionProfile({ folder, rights }: ConversationSetup, server: Server, scratch: string): object {
  const codexPackage = dirname(dirname(server.program));
  const rules = pathRules({ folder, rights, own: { writable: rights.write ? [scratch] : [] } }, []);
  const shown = [codexPackage, ...rules.filter(({ access }) => access === 'read').map(({ path }) => path)];
  // Without the network no socket can be opened, so the folders of sockets need no hiding.
  const sockets = rights.allow.network ? rules.filter(({ access }) => access === 'hidden').map(({ path }) => path) : [];
  const hidden = [...privatePaths(), server.env.CODEX_HOME ?? []].flat().map(realPath).concat(sockets);
  const filesystem = Object.fromEntries([
    [':root', 'read'],
    ...hidden.flatMap((path) => around(path, shown)).map((path) => [path, 'deny']),
    ...rules.filter(({ access }) => access !== 'hidden').map(({ path, access }) => [path, access]),
  ]);
  // With the network plainly off, a build can neither listen on localhost nor, in Node, start a process. Behind Codex's
  // proxy it can do both, and the proxy lets nothing through as no domain is allowed.
  return { filesystem, network: { enabled: rights.write || rights.allow.network } };
}

export function shellEnvironment({ rights }: ConversationSetup, server: Server, scratch: string): object {
  const set = rights.write ? { ...throwAwayCaches(false, scratch).variables, TMPDIR: scratch } : {};
  // Naming what may pass also keeps out what Codex loads from its own .env.
  const include_only = Object.keys({ ...withoutSecrets(server.env, rights.allow), ...set });
  return { inherit: 'all', ignore_default_excludes: true, include_only, set };
}

/** Codex makes these while a command runs, to mount them read-only, and leaves them if the command is cut short. */
export function placeholderRemover(folder: string): () => void {
  const missing = ['.agents', '.aws', '.codex', '.git']
    .map((name) => join(folder, name))
    .filter((path) => !existsSync(path));
  return () => {
    for (const path of missing) {
      try {
        rmdirSync(path);
      } catch {
        // It is not there, or someone has put it to use.
      }
    }
  };
}
