import type { ToolCallUpdate } from '@agentclientprotocol/sdk';
import type { CustomAgent } from '../../config/schema.ts';
import type { Sandbox } from '../../sandbox/sandbox.ts';
import type { Agent, ConversationSetup } from '../agent.ts';
import { Patience } from '../patience.ts';
import { confineConfigured, mayRunCommands, wholeAgentBriefing } from '../process/confined.ts';
import { openAndCheck } from '../process/connecting.ts';
import type { Connection, Launcher } from '../process/conversation.ts';
import { AcpClient } from './client.ts';
import { isEdit, mayTouch } from './permissions.ts';
import { AcpSession, type SessionRules } from './session.ts';

/** The agent decides what it asks about; the sandbox holds whether it asks or not. */
function permits(call: ToolCallUpdate, sandbox: Sandbox, setup: ConversationSetup): boolean {
  if (isEdit(call) || (call.kind === 'read' && call.locations?.length)) return mayTouch(call, sandbox);
  if (call.kind === 'execute') return mayRunCommands(setup);
  return call.kind !== 'fetch' || setup.rights.allow.network;
}

/** Any agent that speaks the Agent Client Protocol, from its entry in the config. */
export function acpAgent(name: string, entry: CustomAgent): Agent {
  const vendor = { title: name, login: `log in to it, or give its key in agents.${name}.env` };
  const connect = async (launcher: Launcher, setup: ConversationSetup): Promise<Connection> => {
    const child = launcher.start(await confineConfigured(name, entry, setup));
    const client = await new AcpClient(child, { vendor, folder: setup.folder }).initialize();
    const rules: SessionRules = {
      model: setup.model,
      patience: new Patience(Boolean(setup.resume)),
      permits: (call, sandbox) => permits(call, sandbox, setup),
      preamble: () => `${wholeAgentBriefing(setup)}\n\n`,
    };
    const session = await new AcpSession(client, rules, setup).open();
    return {
      about: session.about,
      turn: (...args) => session.turn(...args),
      // One that cannot load a session would forget the conversation, so it lives until the run ends.
      mustEnd: () => session.ranCommand && Boolean(client.handshake.agentCapabilities?.loadSession),
    };
  };
  return {
    name,
    title: name,
    strength: 'An agent that the user added.',
    ownFields: {},
    ...openAndCheck(name, connect),
  };
}
