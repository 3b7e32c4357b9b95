import type { CustomAgent } from '../../config/schema.ts';
import type { Agent, ConversationSetup } from '../agent.ts';
import { confineConfigured, mayRunCommands } from '../process/confined.ts';
import { openAndCheck } from '../process/connecting.ts';
import type { Connection, Launcher } from '../process/conversation.ts';
import { type AcpLaunch, connectAcp } from './connection.ts';
import { isEdit, mayEdit } from './permissions.ts';
import type { ToolCall } from './protocol.ts';

/** The agent decides what it asks about; the sandbox holds whether it asks or not. */
function permits(call: ToolCall, setup: ConversationSetup): boolean {
  if (isEdit(call)) return mayEdit(call, setup);
  if (call.kind === 'execute') return mayRunCommands(setup);
  return call.kind !== 'fetch' || setup.rights.allow.network;
}

/** Any agent that speaks the Agent Client Protocol, from its entry in the config. */
export function acpAgent(name: string, entry: CustomAgent): Agent {
  const vendor = { title: name, login: `log in to it, or give its key in agents.${name}.env` };
  const connect = async (launcher: Launcher, setup: ConversationSetup): Promise<Connection> => {
    const launch: AcpLaunch = {
      vendor,
      command: await confineConfigured(name, entry, setup),
      model: setup.model,
      permits: (call) => permits(call, setup),
      // ACP agents take a prompt that opens with a slash for a command of their own.
      prepareTurn: (prompt) => (/^\s*\//.test(prompt) ? 'Task:\n' : ''),
    };
    return connectAcp(launcher, launch, setup);
  };
  return {
    name,
    title: name,
    strength: 'An agent that the user added.',
    ownFields: {},
    ...openAndCheck(name, connect),
  };
}
