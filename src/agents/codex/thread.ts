import { join } from 'node:path';
import { head } from '../../system/text.ts';
import type { ConversationSetup } from '../agent.ts';
import { requireEffort } from '../effort.ts';
import { asSections, projectInstructions } from '../instructions.ts';
import { CREW_TOOL_TIMEOUT_MS, unsupportedVersion, usesProjectSettings } from '../process/cli.ts';
import { INSTRUCTION_NAMES } from './command.ts';
import { CODEX } from './failures.ts';
import type { Server, UserConfig } from './server.ts';

export interface Thread {
  id: string;
  model: string;
  /** Where its commands run: our executor, or nowhere. */
  environments: { environmentId: string; cwd: string }[];
}

/** What a thread works with: the executor that runs its commands, or tools of ours in place of its own. */
export type Equipment = { environmentId: string; lentTools?: never } | { environmentId?: never; lentTools: object[] };

/** Tables merge with the user's, so each of their servers has to be turned off by name. */
function mcpServers({ crew, profile }: ConversationSetup, { config, origins }: UserConfig): object {
  const isOptedIn = (name: string): boolean =>
    usesProjectSettings(profile) &&
    name !== 'crewmesh' &&
    ['command', 'url'].some((key) => origins[`mcp_servers.${name}.${key}`]?.name.type === 'project');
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

/** Of its own names, Codex takes only the first that a folder has. */
function instructions(setup: ConversationSetup, { config }: UserConfig, rights: string): string {
  const names = [...INSTRUCTION_NAMES, ...(config.project_doc_fallback_filenames ?? [])];
  const files = projectInstructions(setup.folder, names).filter(({ content }) => content?.trim());
  const own = files.filter(({ folder, path }) => names.some((name) => path === join(folder, name)));
  const overridden = own.filter((file) => own.find(({ folder }) => folder === file.folder) !== file);
  const sections = asSections(files.filter((file) => !overridden.includes(file)));
  const project = head(sections.join('\n\n'), config.project_doc_max_bytes ?? 32_768);
  // What differs most between jobs comes last, so that their requests start alike and are cached.
  return [config.developer_instructions, project, rights].filter(Boolean).join('\n\n');
}

function threadConfig(setup: ConversationSetup, userConfig: UserConfig, rights: string): object {
  return {
    mcp_servers: mcpServers(setup, userConfig),
    developer_instructions: instructions(setup, userConfig, rights),
    // Codex would start the sandbox to read the project's instructions, and would say that there is no sandbox.
    project_doc_max_bytes: 0,
    include_permissions_instructions: false,
    // A login shell would export the user's keys again.
    allow_login_shell: false,
    agents: { enabled: false },
    skills: { include_instructions: usesProjectSettings(setup.profile) },
    // With this, a model that has asked a question may wait 12 hours for the answer.
    'features.sleep_tool': false,
    // Without this, it offers a tool for questions and then refuses it, and the question is lost.
    'features.default_mode_request_user_input': true,
    model_reasoning_effort: setup.own.reasoning_effort,
  };
}

/** Starts or resumes the thread. A resumed one takes the user's settings for whatever is not given again. */
export async function openThread(
  setup: ConversationSetup,
  server: Server,
  { environmentId, lentTools }: Equipment,
  rights: string,
): Promise<Thread> {
  const params = {
    model: setup.model ?? setup.profile?.model,
    approvalPolicy: 'never',
    sandbox: 'read-only',
    config: threadConfig(setup, server.userConfig, rights),
  };
  const environments = environmentId ? [{ environmentId, cwd: setup.folder }] : [];
  const { thread, model } = await server.request<{ thread: { id: string }; model: string }>(
    setup.resume ? 'thread/resume' : 'thread/start',
    setup.resume
      ? { ...params, threadId: setup.resume, cwd: setup.folder, excludeTurns: true }
      : { ...params, environments, dynamicTools: lentTools },
  );
  return { id: thread.id, model, environments };
}

/**
 * Makes our executor the only place where the thread runs anything, and turns Codex's own sandbox off for it. A resumed
 * thread would otherwise have every environment that the process knows.
 */
export async function confineThread(
  setup: ConversationSetup,
  server: Server,
  { id: threadId, environments }: Thread,
): Promise<void> {
  const environmentId = environments[0]?.environmentId;
  const networkAccess = setup.rights.allow.network ? 'enabled' : 'restricted';
  await server.request('thread/settings/update', {
    threadId,
    environments,
    sandboxPolicy: environmentId && { type: 'externalSandbox', networkAccess },
  });
  // Before 0.177, a resumed thread moves only with its first turn.
  if (setup.resume && /^0\.1(6\d|7[0-6])\./.test(server.version)) return;
  const { thread } = await server.request<{ thread: { environments?: { environmentId: string }[] | null } }>(
    'thread/read',
    { threadId },
  );
  if (thread.environments?.map((environment) => environment.environmentId).join() !== (environmentId ?? ''))
    throw unsupportedVersion(CODEX, server.version, 'it would run commands outside the sandbox');
}

export async function checkEffort(server: Server, model: string, effort: string): Promise<void> {
  const listed = (await server.models()).find((candidate) => candidate.model === model);
  const efforts = listed?.supportedReasoningEfforts.map(({ reasoningEffort }) => reasoningEffort) ?? [];
  requireEffort(model, effort, efforts);
}
