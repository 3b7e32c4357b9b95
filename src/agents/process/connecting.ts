import { allowancesSchema } from '../../config/schema.ts';
import { ASK_USER, advice } from '../../system/advice.ts';
import { CrewError, messageOf } from '../../system/errors.ts';
import { makePrivateFolder, realPath } from '../../system/files.ts';
import { stateFolder } from '../../system/locations.ts';
import type { Agent, ConversationSetup, Readiness } from '../agent.ts';
import { type Connection, cliConversation, type Launcher } from './conversation.ts';

type Connect = (launcher: Launcher, setup: ConversationSetup) => Promise<Connection>;

/** A program that does not speak the protocol never answers. One that does may first have to install parts of itself. */
const START_LIMIT_S = 60;

function withinStartLimit(title: string, connecting: Promise<Connection>): Promise<Connection> {
  return new Promise((resolve, reject) => {
    const happened = `${title} started, but had opened no session after ${START_LIMIT_S} s.`;
    const next = advice`${ASK_USER} check its command and to run it once by hand, or use another agent.`;
    const limit = setTimeout(() => reject(new CrewError('agent_failed', happened, next)), START_LIMIT_S * 1000);
    connecting.then(resolve, reject).finally(() => clearTimeout(limit));
  });
}

/**
 * For a CLI that finds out whether it has a login as it connects. Its check connects in an empty folder and sends no
 * prompt: only the CLI knows all the places where its login may be.
 */
export function openAndCheck(title: string, connectOrHang: Connect): Pick<Agent, 'open' | 'check'> {
  const connect: Connect = (launcher, setup) => withinStartLimit(title, connectOrHang(launcher, setup));
  return {
    open: (setup) => cliConversation(title, (launcher) => connect(launcher, setup)),
    async check(config, profile): Promise<Readiness> {
      const rights = { write: false, shell: false, directories: [], files: [], allow: allowancesSchema.parse({}) };
      const connectAlone = async (launcher: Launcher): Promise<Connection> => {
        const folder = realPath(makePrivateFolder(stateFolder('empty')));
        return connect(launcher, { folder, project: folder, rights, own: {}, config, profile, backend: '' });
      };
      let connected: Promise<Connection> | undefined;
      const conversation = cliConversation(title, (launcher) => {
        connected = connectAlone(launcher);
        return connected;
      });
      try {
        return { ready: true, detail: `${(await connected)?.version ?? 'installed'}, opens a session` };
      } catch (error) {
        return { ready: false, detail: messageOf(error) };
      } finally {
        await conversation.close();
      }
    },
  };
}
