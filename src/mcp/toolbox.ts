import type { Agent } from '../agents/agent.ts';
import { agentsOf, isListed } from '../agents/registry.ts';
import { configSchema } from '../config/schema.ts';
import { type Caller, configFor, projectOf } from '../jobs/index.ts';
import { mapText } from '../system/advice.ts';
import { CrewError, toCrewError } from '../system/errors.ts';
import { redact } from '../system/secrets.ts';
import { oneLine } from '../system/text.ts';
import { type CallContext, listedSchema, type Reply, type Tool } from './tool.ts';
import { askTool } from './tools/ask.ts';
import { askBatchTool } from './tools/ask-batch.ts';
import { checkJobTool, killJobTool, listJobsTool, waitJobTool } from './tools/jobs.ts';
import { messageJobTool } from './tools/message-job.ts';
import { reviewTool } from './tools/review.ts';
import { applyJobTool, diffJobTool, undoJobTool } from './tools/work.ts';
import { listWorkersTool, setupTool } from './tools/workers.ts';

// Which tools a caller has, and the one way in which they are called.

/** A broken config must not take the tools away: a call is where its error can be shown. */
function knownAgents(caller: Caller): Agent[] {
  try {
    return agentsOf(configFor(projectOf(caller), caller));
  } catch {
    return agentsOf(configSchema.parse({}));
  }
}

const built = new Map<string, Tool[]>();

/** Building schemas takes milliseconds, so the tools for each set of agents are built once. */
function askTools(agents: Agent[], own: string | undefined): Tool[] {
  const key = JSON.stringify([own, agents.map(({ name }) => name)]);
  const others = agents.filter(({ name }) => name !== own);
  const describedBy = others[0] as Agent;
  const tools = built.get(key) ?? [
    ...others.map((agent) => askTool(agent, describedBy)),
    askBatchTool(agents, describedBy),
    reviewTool,
  ];
  built.set(key, tools);
  return tools;
}

const WORK_TOOLS = [diffJobTool, applyJobTool, undoJobTool];

const HOST_TOOLS = [
  waitJobTool,
  checkJobTool,
  killJobTool,
  listJobsTool,
  messageJobTool(false),
  ...WORK_TOOLS,
  listWorkersTool,
  setupTool,
];

export function toolsFor(caller: Caller, agents: Agent[]): Tool[] {
  if (!caller.member) return [...askTools(agents, caller.agent), ...HOST_TOOLS];
  const jobTools = [waitJobTool, checkJobTool, killJobTool, listJobsTool, messageJobTool(true)];
  return caller.member.mayDelegate
    ? [...askTools(agents, caller.agent), ...jobTools, ...WORK_TOOLS, listWorkersTool]
    : jobTools;
}

interface ListedTool {
  name: string;
  description: string;
  inputSchema: { type: 'object' };
  annotations?: { readOnlyHint: true };
  _meta?: Record<string, unknown>;
}

/** Without this, Claude Code's model has to search for a tool before it sees it. The model never gets this field. */
const SHOWN_UP_FRONT = { 'anthropic/alwaysLoad': true };

export const listTools = (caller: Caller): ListedTool[] =>
  toolsFor(caller, knownAgents(caller).filter(isListed)).map((tool) => ({
    name: tool.name,
    description: tool.description,
    inputSchema: listedSchema(tool),
    annotations: tool.readOnly ? { readOnlyHint: true } : undefined,
    _meta: caller.agent === 'claude' ? SHOWN_UP_FRONT : undefined,
  }));

function findTool(name: string, caller: Caller): Tool {
  // Agents that are not listed can still be asked, and then say how to install them.
  const tool = toolsFor(caller, knownAgents(caller)).find((candidate) => candidate.name === name);
  if (tool) return tool;
  // The tool may be missing only because the config that declares its agent is broken. That error is the one to give.
  if (name.startsWith('ask_')) agentsOf(configFor(projectOf(caller), caller));
  if (name === `ask_${caller.agent}`) {
    throw new CrewError('refused', `You are ${caller.agent} yourself.`, 'Ask another agent, or do the work yourself.');
  }
  const names = listTools(caller).map((listed) => listed.name);
  throw new CrewError('bad_input', `You have no tool "${oneLine(name, 40)}".`, `Use one of: ${names.join(', ')}.`);
}

export async function callTool(name: string, input: unknown, context: CallContext): Promise<Reply> {
  try {
    return await findTool(name, context.caller).call(input, context);
  } catch (error) {
    return errorReply(error);
  }
}

export const errorReply = (error: unknown): Reply => {
  const { message, code, advice } = toCrewError(error);
  return { text: redact(message), isError: true, meta: { code, advice: mapText(advice, redact) } };
};
