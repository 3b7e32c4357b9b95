import { delimiter, join } from 'node:path';
import * as z from 'zod';
import { sandboxWorks } from '../../sandbox/sandbox.ts';
import { NO_SHELL_NOTE, shellIsAvailable } from '../../sandbox/shell.ts';
import { advice, field } from '../../system/advice.ts';
import { CrewError } from '../../system/errors.ts';
import { isInside, makePrivateFolder } from '../../system/files.ts';
import { findProgram } from '../../system/programs.ts';
import { type AcpLaunch, connectAcp } from '../acp/connection.ts';
import { isEdit, mayEdit } from '../acp/permissions.ts';
import type { Agent, ConversationSetup } from '../agent.ts';
import { requireProgram, usesProjectSettings } from '../process/cli.ts';
import { openAndCheck } from '../process/connecting.ts';
import { type Launcher, scratchFolder } from '../process/conversation.ts';
import { explainFailure, GEMINI, requireWholeAnswer, watchForDeadEnds } from './failures.ts';
import { writeBashWrapper, writePolicy } from './policy.ts';
import {
  endpointForResume,
  geminiEnvironment,
  instructionFiles,
  listedFolders,
  projectInstructions,
  projectServers,
  userFile,
  userTrusts,
  usesKey,
} from './settings.ts';

const CLI = { title: GEMINI.title, program: 'gemini', installCommand: 'npm install -g @google/gemini-cli' };

const RIGHTS_OF_MODE: Record<string, { write: boolean; shell?: boolean }> = {
  plan: { write: false },
  auto_edit: { write: true, shell: false },
  yolo: { write: true },
};

/** Gemini splits these arguments at commas, and passes over a policy that it then cannot find in silence. */
function withoutComma(path: string): string {
  if (!path.includes(',')) return path;
  throw new CrewError('refused', `Gemini CLI cannot take ${path}, which has a comma.`, 'Use another agent.');
}

/** The MCP servers that it may load. The user's own `crewmesh` entry is never one: it could call back unchecked. */
function serversOf(setup: ConversationSetup): string[] {
  if (setup.crew && !userTrusts(setup.project)) {
    throw new CrewError(
      'refused',
      `Gemini CLI loads MCP servers only in a folder that the user has trusted in it, and ${setup.project} is not one.`,
      advice`Leave out ${field('crew_tools')}, or ask the user to run \`gemini\` there and trust the folder.`,
    );
  }
  const ofProject = usesProjectSettings(setup.profile) ? projectServers(setup.folder) : [];
  return [...ofProject.filter((name) => name !== 'crewmesh'), ...(setup.crew ? ['crewmesh'] : [])];
}

function flags({ model, folder, rights }: ConversationSetup, policy: string, servers: string[]): string[] {
  const directories = rights.directories.filter((path) => !isInside(folder, path)).map(withoutComma);
  return [
    ...['--acp', '--approval-mode', 'default', '--extensions', 'none'],
    // A machine's own policies void the second flag.
    ...['--policy', withoutComma(policy), '--admin-policy', policy],
    ...(servers.length > 0 ? servers : ['crewmesh-none']).map((name) => `--allowed-mcp-server-names=${name}`),
    ...directories.map((path) => `--include-directories=${path}`),
    ...(model ? [`--model=${model}`] : []),
  ];
}

async function prepare(launcher: Launcher, setup: ConversationSetup): Promise<AcpLaunch> {
  const { folder, rights, crew } = setup;
  const program = requireProgram(CLI);
  const servers = serversOf(setup);
  const inherited = geminiEnvironment(setup.profile);
  const [sandboxed, shell] = await Promise.all([sandboxWorks(), shellIsAvailable(rights)]);
  const isTrusted = Boolean(crew) || usesProjectSettings(setup.profile);

  const own = scratchFolder(launcher);
  const policy = join(own, 'policy.toml');
  // After an API error Gemini leaves the prompt in its temporary folder, for all to read.
  const temporary = makePrivateFolder(join(own, 'tmp'));
  // Hooks run through bash too, so there is a wrapper even where the model has no shell.
  const wrapBash = (): void => {
    if (process.platform !== 'win32')
      writeBashWrapper(own, { folder, rights, own: { writable: [temporary] } }, sandboxed);
  };
  writePolicy(policy, setup, { shell, servers: servers.length > 0 });
  wrapBash();

  const env = {
    ...inherited,
    ...(setup.resume && endpointForResume(inherited)),
    PATH: [own, inherited.PATH].join(delimiter),
    TMPDIR: temporary,
    GEMINI_CLI_TRUST_WORKSPACE: String(isTrusted),
    GEMINI_CLI_NO_RELAUNCH: 'true',
    // Its own sandbox hangs under ACP.
    GEMINI_SANDBOX: 'false',
    NO_BROWSER: 'true',
  };
  // With a Google login, recording would also keep Gemini from fetching its administrator's controls.
  const recording = join(own, 'responses.jsonl');
  const args = [
    ...program.args,
    ...flags(setup, policy, servers),
    ...(usesKey(env) ? [`--record-responses=${recording}`] : []),
  ];
  return {
    vendor: GEMINI,
    command: { file: program.file, args, cwd: folder, env },
    mcpServers: crew && [{ name: 'crewmesh', command: crew.command, args: crew.args, env: [] }],
    note: rights.shell && !shell ? NO_SHELL_NOTE : undefined,
    // Gemini asks again about some commands that the policy allows, such as a build after a build file changed.
    permits: (call) => (isEdit(call) ? mayEdit(call, setup) : call.kind === 'execute' && shell),
    prepareTurn(prompt: string, isFirst: boolean): string {
      // What there is to hide and protect may have changed since it was opened.
      wrapBash();
      const instructions = isFirst && !isTrusted ? projectInstructions(folder) : '';
      // Gemini runs a prompt that opens with one of these as a command of its own.
      return instructions || (/^\s*[/$]/.test(prompt) ? 'Task:\n' : '');
    },
    checkTurn: () => requireWholeAnswer(recording),
    watch: watchForDeadEnds(),
    explain: (error, stderr) => explainFailure(error, { stderr, temporary, program }),
  };
}

export const gemini: Agent = {
  name: 'gemini',
  title: GEMINI.title,
  strength: 'Very long context, research and docs.',
  ownFields: {
    approval_mode: z
      .enum(['plan', 'auto_edit', 'yolo'])
      .describe('plan: read-only; auto_edit: edits, no shell; yolo: writable'),
  },
  impliedRights: ({ approval_mode = '' }) => RIGHTS_OF_MODE[approval_mode] ?? {},
  ...openAndCheck(GEMINI.title, async (launcher, setup) => connectAcp(launcher, await prepare(launcher, setup), setup)),
  startupFiles: ({ folder }) => [
    findProgram(CLI.program)?.file ?? CLI.program,
    ...['settings.json', '.env', 'oauth_creds.json', 'gemini-credentials.json', 'trustedFolders.json'].map(userFile),
    ...['GEMINI.md', 'policies'].map(userFile),
    ...instructionFiles(folder),
    ...['.gemini/settings.json', '.geminiignore', '.gitignore', '.env'].map((name) => join(folder, name)),
    ...listedFolders(folder),
  ],
};
