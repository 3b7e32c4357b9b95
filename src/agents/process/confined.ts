import { existsSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, isAbsolute, join, parse } from 'node:path';
import { expandVariables } from '../../config/environment.ts';
import type { CustomAgent } from '../../config/schema.ts';
import { briefing } from '../../sandbox/briefing.ts';
import { privatePathTest } from '../../sandbox/private-paths.ts';
import { openSandbox, sandboxProblem, type View } from '../../sandbox/sandbox.ts';
import { ASK_USER, advice, field } from '../../system/advice.ts';
import { CrewError } from '../../system/errors.ts';
import { listFolder, makePrivateFolder, realPath, resolveTyped } from '../../system/files.ts';
import type { Command } from '../../system/processes.ts';
import { findProgram, type Program, searchFolders } from '../../system/programs.ts';
import type { ConversationSetup } from '../agent.ts';
import { profileVariables } from './cli.ts';

// An agent with no sandbox of its own runs inside ours, whole. Its writes are confined, but it needs the network and
// its own key to reach its model, so whatever it runs has those too.

interface WholeAgent {
  title: string;
  program: Program;
  /** Its own key among them. It gets no other secret. */
  env: NodeJS.ProcessEnv;
  own: View['own'];
  /** It has no tool that writes or runs, so it can do without a sandbox. */
  onlyReads?: boolean;
}

const onlineView = ({ folder, copy, rights }: ConversationSetup): View => ({
  folder,
  copy,
  rights: { ...rights, allow: { ...rights.allow, network: true } },
});

export const wholeAgentBriefing = (setup: ConversationSetup): string =>
  briefing(onlineView(setup), mayRunCommands(setup));

export async function confineAgent(agent: WholeAgent, setup: ConversationSetup): Promise<Command> {
  const { folder, rights, profile } = setup;
  const { title, program, own } = agent;
  if (setup.crew) {
    throw new CrewError(
      'refused',
      `${title} runs in a sandbox from which crewmesh cannot be reached.`,
      advice`Leave out ${field('crew_tools')}, or use another agent.`,
    );
  }
  const problem = await sandboxProblem();
  if (problem && !agent.onlyReads && !(rights.write && rights.allow.shell)) {
    throw new CrewError(
      'refused',
      `Only a sandbox can hold ${title} to its rights, and none works here (${problem}).`,
      'Use another agent, or ask the user to run `crewmesh doctor`.',
    );
  }
  const sandbox = await openSandbox({ ...onlineView(setup), own });
  const command = problem
    ? { ...program, cwd: folder, env: sandbox.environment() }
    : sandbox.command([program.file, ...program.args]);
  return { ...command, env: { ...command.env, ...agent.env, ...profileVariables(profile) } };
}

/** The files that its command names, and its settings: without them it might send the project to its default vendor. */
function ownFiles(name: string, { command: [typed = ''] }: CustomAgent, { file, args }: Program): string[] {
  const { XDG_CONFIG_HOME = join(homedir(), '.config'), XDG_CACHE_HOME = join(homedir(), '.cache') } = process.env;
  const settings = [name, parse(typed).name]
    .flatMap((called) => [join(homedir(), `.${called}`), join(XDG_CONFIG_HOME, called), join(XDG_CACHE_HOME, called)])
    .filter((path) => listFolder(path).length > 0);
  const named = args.filter((path) => isAbsolute(path) && existsSync(path) && statSync(path).isFile());
  const isPrivate = privatePathTest();
  return [
    ...new Set([resolveTyped('/', file), ...[...settings, ...named].filter((path) => !isPrivate(realPath(path)))]),
  ];
}

/** The command of an agent from the config's `agents`. */
export function confineConfigured(name: string, entry: CustomAgent, setup: ConversationSetup): Promise<Command> {
  const program = configuredProgram(name, entry);
  const writable = entry.stateFolders.map((path) => makePrivateFolder(resolveTyped(homedir(), path)));
  const own = { writable, readable: ownFiles(name, entry, program) };
  return confineAgent({ title: name, program, env: expandVariables(entry.env), own }, setup);
}

export function configuredProgram(name: string, { command: [typed = '', ...args] }: CustomAgent): Program {
  // A relative path would name a program that came with whichever repo crewmesh was started in.
  const found = findProgram(/[/\\]/.test(typed) ? resolveTyped(homedir(), typed) : typed);
  if (found) return { file: found.file, args: [...found.args, ...args] };
  throw new CrewError(
    'not_installed',
    `${name} is not installed: no \`${typed}\` in ${searchFolders().join(delimiter)}.`,
    advice`${ASK_USER} install it or correct agents.${name}.command, or use another agent.`,
  );
}

/** With the network and a key in reach, a shell takes the user's word. */
export const mayRunCommands = ({ rights }: ConversationSetup): boolean => rights.shell && rights.allow.shell;

export const SHELL_NEEDS_ALLOWING = 'It had no shell; the user can give it one with `crewmesh allow shell`.';
