import { homedir } from 'node:os';
import * as z from 'zod';
import type { WorkerProfile } from '../../config/schema.ts';
import { messageOf } from '../../system/errors.ts';
import { runProcess } from '../../system/processes.ts';
import { findProgram } from '../../system/programs.ts';
import type { Agent, Conversation, ConversationSetup, Readiness } from '../agent.ts';
import { failure } from '../failures.ts';
import { requireProgram, versionOf } from '../process/cli.ts';
import { cliConversation } from '../process/conversation.ts';
import { connect } from './connection.ts';
import { CLAUDE } from './failures.ts';
import { instructionFiles } from './instructions.ts';
import { accountOf, loginOf, settingsFiles } from './settings.ts';
import { rightsOfTools } from './tools.ts';

async function readiness(profile?: WorkerProfile): Promise<Readiness> {
  const program = requireProgram(CLAUDE);
  const command = { file: program.file, args: [...program.args, 'auth', 'status'], cwd: homedir() };
  const [version, { code }] = await Promise.all([
    versionOf(program),
    runProcess({ ...command, env: loginOf(profile).env }, { timeoutMs: 10_000 }),
  ]);
  if (code !== 0) throw failure('not_logged_in', CLAUDE, `version ${version}`);
  return { ready: true, detail: `${version}, logged in` };
}

/** A process keeps the login that it started with, so after another login it takes no further turn. */
function open(setup: ConversationSetup): Conversation {
  let isSameAccount = (): boolean => true;
  const conversation = cliConversation(CLAUDE.title, async (launcher) => {
    const account = accountOf(setup.profile);
    isSameAccount = () => accountOf(setup.profile) === account;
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
    reasoning_effort: z.enum(['low', 'medium', 'high', 'xhigh', 'max']),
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
