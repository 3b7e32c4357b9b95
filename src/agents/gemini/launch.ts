import { delimiter, join } from 'node:path';
import { shellIsAvailable } from '../../sandbox/shell.ts';
import { advice, field } from '../../system/advice.ts';
import { CrewError } from '../../system/errors.ts';
import { isInside, makePrivateFolder } from '../../system/files.ts';
import { AcpClient } from '../acp/client.ts';
import type { ConversationSetup } from '../agent.ts';
import { requireProgram, SHARED_LINE_LENGTH, usesProjectSettings, withoutOwnGit } from '../process/cli.ts';
import { type Launcher, scratchFolder } from '../process/conversation.ts';
import { inCopy, sandboxOf } from '../process/view.ts';
import { ResponseLog } from './endings.ts';
import { explainFailure, GEMINI, refuseBrowserLogin } from './failures.ts';
import { writePolicies } from './policy.ts';
import { withoutAbandonedLock } from './project-lock.ts';
import { endpointForResume, geminiEnvironment, projectServers, userTrusts } from './settings.ts';
import { Wrappers } from './wrappers.ts';

/** A running Gemini CLI, in which sessions can be opened. */
export interface GeminiProcess {
  client: AcpClient;
  env: NodeJS.ProcessEnv;
  wrappers: Wrappers;
  responses: ResponseLog;
  hasShell: boolean;
  /** Settles when the sessions asked for so far have opened or failed to. */
  opening: Promise<unknown>;
}

/** It then loads the repo's settings and its own instruction files. */
export const trustsFolder = ({ crew, profile }: ConversationSetup): boolean =>
  Boolean(crew) || usesProjectSettings(profile);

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

function flags({ model, folder, rights }: ConversationSetup, policies: string[], servers: string[]): string[] {
  const directories = rights.directories.filter((path) => !isInside(folder, path)).map(withoutComma);
  return [
    ...['--acp', '--approval-mode', 'default', '--extensions', 'none'],
    // A machine's own policies void the second flag.
    ...policies.map(withoutComma).flatMap((file) => [`--policy=${file}`, `--admin-policy=${file}`]),
    ...(servers.length > 0 ? servers : ['crewmesh-none']).map((name) => `--allowed-mcp-server-names=${name}`),
    ...directories.map((path) => `--include-directories=${path}`),
    ...(model ? [`--model=${model}`] : []),
  ];
}

export async function startGemini(launcher: Launcher, setup: ConversationSetup): Promise<GeminiProcess> {
  const { folder, rights } = setup;
  const program = requireProgram(GEMINI);
  const servers = serversOf(setup);
  const inherited = geminiEnvironment(setup.profile);
  const hasShell = await shellIsAvailable(rights);

  const own = scratchFolder(launcher);
  const policies = await writePolicies(own, setup, { shell: hasShell, servers: servers.length > 0 });
  // After an API error Gemini leaves the prompt in its temporary folder, for all to read.
  const temporary = makePrivateFolder(join(own, 'tmp'));
  const responses = new ResponseLog(join(own, 'responses'), inherited);
  const env = {
    ...inherited,
    ...(setup.resume && endpointForResume(inherited)),
    ...responses.env,
    ...withoutOwnGit(setup.profile),
    PATH: [own, inherited.PATH].join(delimiter),
    TMPDIR: temporary,
    GEMINI_CLI_TRUST_WORKSPACE: String(trustsFolder(setup)),
    GEMINI_CLI_NO_RELAUNCH: 'true',
    // Its own sandbox hangs under ACP.
    GEMINI_SANDBOX: 'false',
    NO_BROWSER: 'true',
    // Otherwise its first edit runs `ps` on each process above it, in search of an editor.
    GEMINI_CLI_IDE_PID: String(process.pid),
    // Its prompt would list skills that it has no tool to load.
    ...(!usesProjectSettings(setup.profile) && { GEMINI_PROMPT_AGENTSKILLS: 'false' }),
  };
  const args = [...program.args, ...flags(setup, policies, servers), ...responses.args];
  const child = launcher.start(await inCopy({ file: program.file, args, cwd: folder, env }, setup));
  const client = new AcpClient(child, {
    vendor: GEMINI,
    folder,
    maxLineLength: SHARED_LINE_LENGTH,
    onText: refuseBrowserLogin,
    explain: (error, stderr) => explainFailure(error, { stderr, temporary, program }),
  });
  const [sandbox] = await Promise.all([sandboxOf(setup), withoutAbandonedLock(env, client.initialize())]);
  // Hooks run through bash too, so there are wrappers even where the model has no shell.
  const wrappers = new Wrappers(own, temporary);
  wrappers.use(sandbox);
  return { client, env, wrappers, responses, hasShell, opening: Promise.resolve() };
}
