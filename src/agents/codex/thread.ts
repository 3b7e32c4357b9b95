import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { sandboxWorks } from '../../sandbox/sandbox.ts';
import { projectFolders } from '../../system/files.ts';
import { head } from '../../system/text.ts';
import type { ConversationSetup } from '../agent.ts';
import { CREW_TOOL_TIMEOUT_MS, usesProjectSettings } from '../process/cli.ts';
import { instructionsIn } from '../project-instructions.ts';
import { unsupported } from './failures.ts';
import { permissionProfile, shellEnvironment } from './permissions.ts';
import type { Server, UserConfig } from './server.ts';

/** Codex brings a sandbox of its own, which may work where ours is not installed. */
export async function hasSandbox(starting: Promise<Server>): Promise<boolean> {
  const [oursWorks, { request }] = await Promise.all([sandboxWorks(), starting]);
  if (oursWorks) return true;
  if (process.platform === 'win32')
    return (await request<{ status: string }>('windowsSandbox/readiness')).status === 'ready';
  const trial = { command: ['/bin/sh', '-c', ':'], sandboxPolicy: { type: 'readOnly' } };
  const { exitCode } = await request<{ exitCode: number }>('command/exec', trial).catch(() => ({ exitCode: 1 }));
  return exitCode === 0;
}

/** Tables merge with the user's, so each of their servers has to be turned off by name. */
function mcpServers({ crew, profile }: ConversationSetup, { config, origins }: UserConfig): object {
  const isOptedIn = (name: string): boolean =>
    usesProjectSettings(profile) &&
    name !== 'crewmesh' &&
    ['command', 'url'].some((field) => origins[`mcp_servers.${name}.${field}`]?.name.type === 'project');
  const approved = { default_tools_approval_mode: 'approve', omit_tools_from: ['deferred', 'code_mode'] };
  const theirs = Object.keys(config.mcp_servers ?? {}).map((name) => [
    name,
    isOptedIn(name) ? approved : { enabled: false },
  ]);
  const crewmesh = crew && {
    ...approved,
    command: crew.command,
    args: crew.args,
    enabled: true,
    enabled_tools: crew.tools.map(({ name }) => name),
    required: true,
    tool_timeout_sec: CREW_TOOL_TIMEOUT_MS / 1000,
  };
  return { ...Object.fromEntries(theirs), ...(crewmesh && { crewmesh }) };
}

/**
 * With the network plainly off, a build can neither listen on localhost nor, in Node, start a process. Behind Codex's
 * proxy it can do both. All that the user or the repo lets through that proxy has to be denied by name.
 */
function closedProxy({ config }: UserConfig): object | false {
  const { domains = {}, unix_sockets = {} } = config.features?.network_proxy ?? {};
  // This one cannot be denied.
  if ('*' in domains) return false;
  const denied = (allowed: object): object => Object.fromEntries(Object.keys(allowed).map((name) => [name, 'deny']));
  return {
    enabled: true,
    domains: denied(domains),
    unix_sockets: denied(unix_sockets),
    allow_local_binding: false,
    dangerously_allow_all_unix_sockets: false,
  };
}

export const INSTRUCTION_NAMES = ['AGENTS.override.md', 'AGENTS.md'];

/** Codex would start a sandbox for each look at these files, so they are read here, by its rules. */
function instructions(folder: string, { config }: UserConfig): string {
  const folders = projectFolders(folder);
  const names = [...INSTRUCTION_NAMES, ...(config.project_doc_fallback_filenames ?? [])];
  const found = folders.flatMap((at) =>
    instructionsIn(
      folders[0] ?? folder,
      names.map((name) => join(at, name)),
    ).slice(0, 1),
  );
  const project = head(found.join('\n\n'), config.project_doc_max_bytes ?? 32_768);
  return [config.developer_instructions, project].filter(Boolean).join('\n\n');
}

interface ThreadResponse {
  thread: { id: string };
  model: string;
  activePermissionProfile?: { id: string };
}

/**
 * Starts or resumes the thread; a resumed one takes the user's settings for whatever is not given again. A new one has
 * no environment until a turn names it. That saves a sandboxed look for skills, and the placeholders that come with it.
 */
export async function openThread(
  setup: ConversationSetup,
  server: Server,
  { scratch, lentTools }: { scratch: string; lentTools?: object[] },
): Promise<{ id: string; model: string }> {
  const { folder, rights, profile, resume } = setup;
  const { userConfig } = server;
  // A profile of the same name in the user's or the repo's config would be merged into ours.
  const permissions = `crewmesh-${randomUUID()}`;
  const proxy = rights.write && !rights.allow.network && !lentTools && closedProxy(userConfig);
  const sandbox = { server, scratch, hasProxy: proxy !== false };
  const config = {
    permissions: {
      [permissions]: lentTools ? { extends: ':read-only' } : permissionProfile({ folder, rights }, sandbox),
    },
    shell_environment_policy: shellEnvironment(setup, sandbox),
    // A login shell would export the user's keys again.
    allow_login_shell: false,
    // Its own patches take its sandbox too, so the profile stays read-only where tools are lent.
    include_permissions_instructions: !lentTools,
    mcp_servers: mcpServers(setup, userConfig),
    developer_instructions: instructions(folder, userConfig) || undefined,
    project_doc_max_bytes: 0,
    agents: { enabled: false },
    skills: { include_instructions: usesProjectSettings(profile) },
    // One by one: a whole `features` table would replace the switches on the command line.
    'features.shell_tool': !lentTools,
    'features.network_proxy': proxy,
    model_reasoning_effort: setup.own.reasoning_effort,
  };
  const params = { model: setup.model ?? profile?.model, approvalPolicy: 'never', permissions, config };
  // Given a `cwd`, a new thread would mark the project as trusted in the user's config.
  const { thread, model, activePermissionProfile } = await (resume
    ? server.request<ThreadResponse>('thread/resume', { ...params, threadId: resume, cwd: folder, excludeTurns: true })
    : server.request<ThreadResponse>('thread/start', {
        ...params,
        environments: [],
        dynamicTools: lentTools,
        experimentalRawEvents: true,
      }));
  if (activePermissionProfile?.id !== permissions)
    throw unsupported(server.version, 'it ignored the permission profile');
  return { id: thread.id, model };
}
