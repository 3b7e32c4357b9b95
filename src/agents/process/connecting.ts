import type { LoadedConfig } from '../../config/load.ts';
import { allowancesSchema, type WorkerProfile } from '../../config/schema.ts';
import { ASK_USER, advice } from '../../system/advice.ts';
import { CrewError, messageOf } from '../../system/errors.ts';
import { makePrivateFolder, realPath } from '../../system/files.ts';
import { stateFolder } from '../../system/locations.ts';
import type { Agent, ConversationSetup, Readiness } from '../agent.ts';
import { type Connection, cliConversation, type Launcher } from './conversation.ts';

type Connect = (launcher: Launcher, setup: ConversationSetup) => Promise<Connection>;

/** A program that does not speak the protocol never answers. One that does may first have to install parts of itself. */
const START_LIMIT_S = 60;

export function withinStartLimit<Started>(title: string, starting: Promise<Started>): Promise<Started> {
  return new Promise((resolve, reject) => {
    const happened = `${title} started, but had opened no session after ${START_LIMIT_S} s.`;
    const next = advice`${ASK_USER} check its command and to run it once by hand, or use another agent.`;
    const limit = setTimeout(() => reject(new CrewError('agent_failed', happened, next)), START_LIMIT_S * 1000);
    starting.then(resolve, reject).finally(() => clearTimeout(limit));
  });
}

/** Connects in an empty folder and sends no prompt: only the CLI knows all the places where its login may be. */
export async function checkByConnecting(
  title: string,
  connect: Connect,
  { config, profile }: { config: LoadedConfig; profile?: WorkerProfile },
): Promise<Readiness> {
  const rights = { write: false, shell: false, directories: [], files: [], allow: allowancesSchema.parse({}) };
  const connectAlone = async (launcher: Launcher): Promise<Connection> => {
    const folder = realPath(makePrivateFolder(stateFolder('empty')));
    return connect(launcher, { folder, project: folder, rights, own: {}, config, profile, backend: '' });
  };
  let connected: Promise<Connection> | undefined;
  const conversation = cliConversation(title, (launcher) => {
    connected = withinStartLimit(title, connectAlone(launcher));
    return connected;
  });
  try {
    const { version = 'installed', models } = (await connected)?.about ?? {};
    return { ready: true, detail: `${version}, opens a session`, models };
  } catch (error) {
    return { ready: false, detail: messageOf(error) };
  } finally {
    await conversation.close();
  }
}

/** For a CLI that has a process for each conversation, and finds out whether it has a login as it connects. */
export const openAndCheck = (title: string, connect: Connect): Pick<Agent, 'open' | 'check'> => ({
  open: (setup) => cliConversation(title, (launcher) => withinStartLimit(title, connect(launcher, setup))),
  check: (config, profile) => checkByConnecting(title, connect, { config, profile }),
});
