import { homedir } from 'node:os';
import { delimiter } from 'node:path';
import { expandVariables } from '../../config/environment.ts';
import type { CustomAgent } from '../../config/schema.ts';
import { confineIf, sandboxProblem, type View } from '../../sandbox/sandbox.ts';
import { ASK_USER, advice, field } from '../../system/advice.ts';
import { CrewError } from '../../system/errors.ts';
import { makePrivateFolder, resolveTyped } from '../../system/files.ts';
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
  const online = { ...rights, allow: { ...rights.allow, network: true } };
  const command = confineIf(!problem, [program.file, ...program.args], { folder, rights: online, own });
  return { ...command, env: { ...command.env, ...agent.env, ...profileVariables(profile) } };
}

/** The command of an agent from the config's `agents`. */
export function confineConfigured(name: string, entry: CustomAgent, setup: ConversationSetup): Promise<Command> {
  const program = configuredProgram(name, entry);
  const writable = entry.stateFolders.map((path) => makePrivateFolder(resolveTyped(homedir(), path)));
  const own = { writable, readable: [resolveTyped('/', program.file)] };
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
