import { type GetPromptResult, type Prompt, ProtocolError, ProtocolErrorCode } from '@modelcontextprotocol/server';
import { hostOfClient } from '../config/hosts.ts';
import { oneLine } from '../system/text.ts';

// Hosts show these as slash commands. Each has one argument: what the user typed after the command.

interface SlashCommand {
  name: string;
  title: string;
  description: string;
  argument: { name: string; description: string; required: boolean };
  /** What the host's model is asked to do. */
  request: string;
}

const COMMANDS: SlashCommand[] = [
  {
    name: 'review',
    title: 'Review',
    description: 'Have other agents review your changes and prove what they find',
    argument: { name: 'target', description: 'What to review; HEAD is the uncommitted changes', required: false },
    request:
      "Call crewmesh's `review` tool on the diff or the files that I name, or else on the uncommitted changes " +
      '(`diff: "HEAD"`). Pass anything else that I say as its `focus`. Tell me the reproduced findings first, then ' +
      'the unproved ones that you think are real. Change nothing yet.',
  },
  {
    name: 'second-opinion',
    title: 'Second opinion',
    description: 'Ask other agents what they think',
    argument: { name: 'question', description: 'What to ask them', required: true },
    request:
      "Get a second opinion on my question from the other agents, with crewmesh's `ask_batch` and one read-only task " +
      'for each. They cannot see our conversation, so give them the question, the background and the relevant ' +
      '`files`, but not your own view. Then tell me where they agree with you and where they do not.',
  },
  {
    name: 'delegate',
    title: 'Delegate',
    description: 'Hand a task to another agent, whose work lands once it passes its check',
    argument: { name: 'task', description: 'What should be done', required: true },
    request:
      "Hand my task to another agent with one of crewmesh's `ask_` tools, instead of doing it yourself. The agent " +
      'cannot see our conversation, so write it a full brief. If it has to change files, name them in `owns` and ' +
      'give a `verify` command that passes only once the task is done. Then tell me its status and what changed.',
  },
];

export function listPrompts(client: string): Prompt[] {
  const mustRequire = hostOfClient(client)?.promptArgument === 'only-if-required';
  return COMMANDS.map(({ name, title, description, argument }) => ({
    name,
    title,
    description,
    arguments: [{ ...argument, required: argument.required || mustRequire }],
  }));
}

export function getPrompt(client: string, name: string, values: Record<string, string> = {}): GetPromptResult {
  const command = COMMANDS.find((candidate) => candidate.name === name);
  if (!command) {
    const known = COMMANDS.map((each) => each.name).join(', ');
    throw new ProtocolError(
      ProtocolErrorCode.InvalidParams,
      `"${oneLine(name, 40)}" is no prompt. Use one of: ${known}.`,
    );
  }
  const { argument, request, description } = command;
  const typed = values[argument.name]?.trim();
  if (!typed && argument.required) {
    throw new ProtocolError(ProtocolErrorCode.InvalidParams, `Give the ${argument.name} after the command.`);
  }
  // Such a host shows its model the whole command itself.
  const isCut = hostOfClient(client)?.promptArgument === 'first-word-only';
  const text = typed ? `${request}\n\nThe ${argument.name}: ${isCut ? "this command's arguments." : typed}` : request;
  return { description, messages: [{ role: 'user', content: { type: 'text', text } }] };
}
