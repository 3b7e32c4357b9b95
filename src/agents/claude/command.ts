import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { isInside } from '../../system/files.ts';
import type { Command } from '../../system/processes.ts';
import type { Program } from '../../system/programs.ts';
import type { ConversationSetup } from '../agent.ts';
import { CREW_TOOL_TIMEOUT_MS, usesProjectSettings, withoutOwnGit } from '../process/cli.ts';
import { ASKED_TOOLS } from './approvals.ts';
import { hidingRules } from './rules.ts';
import { denyRules, loginOf } from './settings.ts';

export const FLAGS = [
  ...['--print', '--verbose', '--input-format=stream-json', '--output-format=stream-json'],
  '--include-partial-messages',
  // No settings, hooks, plugins or MCP servers of the user or the repo; file tools stay in the task's folders.
  ...['--restricted', '--strict-mcp-config'],
  ...['--permission-mode=manual', '--permission-prompt-tool=stdio'],
];

const VARIABLES = {
  CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD: '1',
  // Its snapshot of `git status` would be stale in a process started ahead.
  CLAUDE_CODE_DISABLE_GIT_INSTRUCTIONS: '1',
  // These would go on writing, and start turns of their own, after the answer.
  CLAUDE_CODE_DISABLE_BACKGROUND_TASKS: '1',
  CLAUDE_CODE_DISABLE_AUTO_MEMORY: '1',
};

/** A job's commits never land, so the model need not be told how to sign them. */
const NO_ATTRIBUTION = { commit: '', pr: '' };

const option = (name: string, value: string | undefined): string[] => (value ? [`--${name}=${value}`] : []);

/** Every value is joined to its flag, so none can be taken for one. Resuming forgets these, so all are always given. */
export function claudeCommand(program: Program, setup: ConversationSetup, tools: string[], scratch: string): Command {
  const { folder, rights, profile, crew } = setup;
  const login = loginOf(profile, setup.project);
  // These may hold a key or a token, and arguments show in the list of processes.
  const asFile = (name: string, value: object): string => {
    writeFileSync(join(scratch, name), JSON.stringify(value), { mode: 0o600 });
    return join(scratch, name);
  };
  const withProject = usesProjectSettings(profile);
  const projectPath = (name: string): string | undefined =>
    withProject && existsSync(join(folder, name)) ? join(folder, name) : undefined;
  const offered = withProject ? [...tools, 'Skill'] : tools;
  const permissions = {
    allow: offered.filter((name) => /^(Web|Skill)/.test(name)),
    ask: ASKED_TOOLS,
    deny: [...denyRules(setup), ...hidingRules(setup)],
  };
  const settings = { ...login.settings, permissions, attribution: NO_ATTRIBUTION, disableSkillShellExecution: true };
  const crewmesh = crew && { command: crew.command, args: crew.args, alwaysLoad: true, timeout: CREW_TOOL_TIMEOUT_MS };
  const args = [
    ...program.args,
    ...FLAGS,
    `--tools=${offered.join()}`,
    `--settings=${asFile('settings.json', settings)}`,
    ...[folder, ...rights.directories.filter((path) => !isInside(folder, path))].map((path) => `--add-dir=${path}`),
    ...option('plugin-dir', projectPath('.claude')),
    ...option('mcp-config', projectPath('.mcp.json')),
    ...option('mcp-config', crewmesh && asFile('mcp.json', { mcpServers: { crewmesh } })),
    ...option('model', setup.model ?? profile?.model),
    ...option('effort', setup.own.reasoning_effort),
    ...option('resume', setup.resume),
  ];
  return { file: program.file, args, cwd: folder, env: { ...login.env, ...VARIABLES, ...withoutOwnGit(profile) } };
}
