import { isDeepStrictEqual } from 'node:util';
import * as z from 'zod';
import { messageOf } from '../../system/errors.ts';
import { findProgram } from '../../system/programs.ts';
import type { Agent, Conversation, ConversationSetup } from '../agent.ts';
import { effortSchema } from '../effort.ts';
import { cliConversation } from '../process/conversation.ts';
import { connect } from './connection.ts';
import { CLAUDE } from './failures.ts';
import { instructionFiles } from './instructions.ts';
import { readiness } from './readiness.ts';
import { accountOf, settingsFiles } from './settings.ts';
import { rightsOfTools } from './tools.ts';

/** A process keeps the login that it started with, so after another login it takes no further turn. */
function open(setup: ConversationSetup): Conversation {
  let isSameAccount = (): boolean => true;
  const conversation = cliConversation(CLAUDE.title, async (launcher) => {
    const account = accountOf(setup.profile);
    isSameAccount = () => isDeepStrictEqual(accountOf(setup.profile), account);
    return connect(setup, launcher);
  });
  return { ...conversation, isOpen: () => conversation.isOpen() && isSameAccount() };
}

export const claude: Agent = {
  name: 'claude',
  title: CLAUDE.title,
  strength: 'Design, hard debugging, changes across many files, writing.',
  ownFields: {
    allowed_tools: z.array(z.string()).describe('Only these, e.g. Read, Grep, Bash, Edit'),
    reasoning_effort: effortSchema,
  },
  impliedRights: ({ allowed_tools }) => rightsOfTools(allowed_tools),
  open,
  startupFiles: (setup) => [
    findProgram(CLAUDE.program)?.file ?? '',
    ...settingsFiles(setup),
    ...instructionFiles(setup),
  ],
  check: (_config, profile) => readiness(profile).catch((error) => ({ ready: false, detail: messageOf(error) })),
};
