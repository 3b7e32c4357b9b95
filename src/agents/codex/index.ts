import { homedir } from 'node:os';
import { join } from 'node:path';
import * as z from 'zod';
import type { WorkerProfile } from '../../config/schema.ts';
import { SETTINGS_NAMES } from '../../sandbox/private-paths.ts';
import { messageOf } from '../../system/errors.ts';
import { projectFolders } from '../../system/files.ts';
import { type Child, startProcess } from '../../system/processes.ts';
import { findProgram } from '../../system/programs.ts';
import type { Agent, ConversationSetup, Readiness } from '../agent.ts';
import { profileVariables } from '../process/cli.ts';
import { cliConversation } from '../process/conversation.ts';
import { connect } from './connection.ts';
import { CODEX } from './failures.ts';
import { startServer } from './server.ts';
import { INSTRUCTION_NAMES } from './thread.ts';

function startupFiles({ folder, profile }: ConversationSetup): string[] {
  const home = profileVariables(profile).CODEX_HOME || process.env.CODEX_HOME || join(homedir(), '.codex');
  return [
    findProgram(CODEX.program)?.file ?? '',
    ...['config.toml', 'auth.json', '.env', ...INSTRUCTION_NAMES].map((name) => join(home, name)),
    ...projectFolders(folder).flatMap((at) =>
      ['.codex/config.toml', ...INSTRUCTION_NAMES].map((name) => join(at, name)),
    ),
    // The sandbox protects those that exist at the start. Codex itself sees to .git, which changes all the time.
    ...SETTINGS_NAMES.filter((name) => name !== '.git').map((name) => join(folder, name)),
  ];
}

async function readiness(profile?: WorkerProfile): Promise<Readiness> {
  let child: Child | undefined;
  const timer = setTimeout(() => child?.stop(), 10_000);
  try {
    const start: typeof startProcess = (command) => {
      child = startProcess(command);
      return child;
    };
    const { version, account } = await startServer({ folder: homedir(), profile }, start, { onNotification() {} });
    return { ready: true, detail: `${version}, ${account ? 'logged in' : 'its provider needs no login'}` };
  } catch (error) {
    return { ready: false, detail: messageOf(error) };
  } finally {
    clearTimeout(timer);
    await child?.stop();
  }
}

export const codex: Agent = {
  name: 'codex',
  title: CODEX.title,
  strength: 'Code review, precise implementation, tests.',
  ownFields: { reasoning_effort: z.enum(['minimal', 'low', 'medium', 'high', 'xhigh']) },
  open: (setup) => cliConversation(CODEX.title, (launcher) => connect(setup, launcher)),
  startupFiles,
  check: (_config, profile) => readiness(profile),
};
