import type { LoadedConfig } from '../config/load.ts';
import { allowancesSchema, type WorkerProfile } from '../config/schema.ts';
import { messageOf } from '../system/errors.ts';
import { makePrivateFolder, realPath } from '../system/files.ts';
import { stateFolder } from '../system/locations.ts';
import type { Conversation, ConversationSetup, Readiness } from './agent.ts';

/** Opens a session in an empty folder and sends no prompt: only the agent knows all the places its login may be. */
export async function checkByOpening(
  open: (setup: ConversationSetup) => Conversation & { ready: Promise<unknown>; version?: string },
  config: LoadedConfig,
  profile?: WorkerProfile,
): Promise<Readiness> {
  try {
    const folder = realPath(makePrivateFolder(stateFolder('empty')));
    const rights = { write: false, shell: false, directories: [], files: [], allow: allowancesSchema.parse({}) };
    const conversation = open({ folder, project: folder, rights, own: {}, config, profile, lane: '' });
    await conversation.ready;
    await conversation.close();
    return { ready: true, detail: `${conversation.version ?? 'installed'}, opens a session` };
  } catch (error) {
    return { ready: false, detail: messageOf(error) };
  }
}
