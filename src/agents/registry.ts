import type { Config } from '../config/schema.ts';
import { CrewError } from '../system/errors.ts';
import { acpAgent } from './acp/configured.ts';
import type { Agent } from './agent.ts';
import { claude } from './claude/index.ts';
import { codex } from './codex/index.ts';
import { commandAgent } from './command.ts';
import { gemini } from './gemini/index.ts';
import { local } from './local/index.ts';
import { pi } from './pi/index.ts';

export const BUILT_IN_AGENTS: Agent[] = [claude, codex, gemini, local, pi];

export function agentsOf({ agents }: Config): Agent[] {
  const configured = Object.entries(agents).map(([name, entry]) => {
    if (name === 'batch' || BUILT_IN_AGENTS.some((agent) => agent.name === name)) {
      throw new CrewError('bad_config', `agents.${name} has the name of a built-in tool.`, 'Give it another name.');
    }
    return entry.protocol === 'acp' ? acpAgent(name, entry) : commandAgent(name, entry);
  });
  return [...BUILT_IN_AGENTS, ...configured];
}

export const isListed = (agent: Agent): boolean => agent.isListed?.() ?? true;
