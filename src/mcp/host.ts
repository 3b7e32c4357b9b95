import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import * as z from 'zod';
import { longestWaitMs, numberFromEnvironment } from '../config/environment.ts';
import { AGENT_HOSTS, hostOfAgent, hostOfClient, idsOf, settingsFolder, USUAL_LIMITS } from '../config/hosts.ts';
import type { Caller } from '../jobs/index.ts';
import { CrewError } from '../system/errors.ts';
import { isInside, orNothing, realPath } from '../system/files.ts';
import { oneLine } from '../system/text.ts';
import type { CallContext } from './tool.ts';

// Who is calling, from where, and what that host can take.

const MARGIN_MS = 10_000;

const declaredAgent = (): string | undefined => process.env.CREWMESH_PROVIDER?.trim().toLowerCase() || undefined;

export function hostLimits(client: string): Pick<CallContext, 'waitMs' | 'replyBytes'> {
  const declared = declaredAgent();
  if (declared && !hostOfAgent(declared)) {
    throw new CrewError(
      'bad_config',
      `CREWMESH_PROVIDER is "${oneLine(declared, 40)}".`,
      `Use one of ${idsOf(AGENT_HOSTS)}, or unset it.`,
    );
  }
  const host = hostOfClient(client) ?? hostOfAgent(declared) ?? USUAL_LIMITS;
  const timeoutMs = numberFromEnvironment('CREWMESH_HOST_TIMEOUT') ?? host.timeoutMs;
  return {
    waitMs: Math.min(longestWaitMs(), Math.max(timeoutMs - MARGIN_MS, timeoutMs / 2)),
    replyBytes: host.replyBytes,
  };
}

/** An agent of our own has its tool timeout raised, where it can be. */
export const memberLimits = (agent: string | undefined): Pick<CallContext, 'waitMs' | 'replyBytes'> => ({
  waitMs: Math.min(longestWaitMs(), (hostOfAgent(agent)?.timeoutMs ?? Infinity) - MARGIN_MS),
  replyBytes: (hostOfAgent(agent) ?? USUAL_LIMITS).replyBytes,
});

/** Declared as a capability, this makes Codex send its folder and sandbox with each call. */
export const CODEX_SANDBOX_KEY = 'codex/sandbox-state-meta';

const codexMeta = z.object({
  'x-codex-turn-metadata': z.object({ sandbox_mode: z.string().optional() }).optional().catch(undefined),
  [CODEX_SANDBOX_KEY]: z
    .object({
      sandboxCwd: z.string(),
      permissionProfile: z
        .object({
          file_system: z.object({
            entries: z.array(z.object({ access: z.string(), path: z.object({ path: z.string().optional() }) })),
          }),
        })
        .optional()
        .catch(undefined),
    })
    .optional()
    .catch(undefined),
});

const toFolder = (uri: string): string => realPath(uri.startsWith('file:') ? fileURLToPath(uri) : uri);

/** Codex does not sandbox its MCP servers, so its own limits have to be kept here. */
function fromCodex(meta: unknown): Pick<Caller, 'project' | 'writableRoots'> {
  const { 'x-codex-turn-metadata': turn, [CODEX_SANDBOX_KEY]: sandbox } = codexMeta.parse(meta ?? {});
  const project = sandbox && toFolder(sandbox.sandboxCwd);
  if (turn?.sandbox_mode === 'read-only') return { project, writableRoots: [] };
  if (turn?.sandbox_mode !== 'workspace-write' || !project) return { project };
  const entries = sandbox.permissionProfile?.file_system.entries ?? [];
  const more = entries.flatMap(({ access, path }) => (access === 'write' && path.path ? [toFolder(path.path)] : []));
  return { project, writableRoots: [project, ...more] };
}

export function currentFolder(): string | undefined {
  return orNothing(() => realPath(process.cwd()));
}

/** Codex starts a plugin's server in its copy of the plugin, and names the project with each call instead. */
function startFolder(): string | undefined {
  const cwd = currentFolder();
  return cwd && isInside(realPath(join(settingsFolder('codex'), 'plugins', 'cache')), cwd) ? undefined : cwd;
}

export function hostCaller(client: string, roots: string[] = [], meta?: unknown): Omit<Caller, 'openCrewLink'> {
  const { project, writableRoots } = fromCodex(meta);
  const cwd = startFolder();
  const folders = roots.filter((uri) => uri.startsWith('file:')).map(toFolder);
  const root = folders.find((folder) => cwd && isInside(folder, cwd)) ?? folders[0];
  return {
    name: oneLine(client, 60),
    agent: declaredAgent() ?? hostOfClient(client)?.id,
    project: project ?? root ?? cwd,
    roots: folders,
    writableRoots,
  };
}
