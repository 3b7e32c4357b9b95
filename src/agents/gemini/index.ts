import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import * as z from 'zod';
import { listFolder, stampOf } from '../../system/files.ts';
import { findProgram } from '../../system/programs.ts';
import type { Agent, Conversation, ConversationSetup } from '../agent.ts';
import { withinStartLimit } from '../process/connecting.ts';
import { SharedCli } from '../process/shared.ts';
import { GEMINI } from './failures.ts';
import { type GeminiProcess, startGemini, trustsFolder } from './launch.ts';
import { readiness } from './readiness.ts';
import { openSession } from './session.ts';
import { instructionFiles, listedFolders, userFile } from './settings.ts';

const RIGHTS_OF_MODE: Record<string, { write: boolean; shell?: boolean }> = {
  plan: { write: false },
  auto_edit: { write: true, shell: false },
  yolo: { write: true },
};

/** What a process reads once, for all of its sessions. */
const processFiles = (): string[] => [
  findProgram(GEMINI.program)?.file ?? GEMINI.program,
  ...['settings.json', '.env', 'oauth_creds.json', 'gemini-credentials.json', 'trustedFolders.json', 'policies'].map(
    userFile,
  ),
  ...listFolder(userFile('policies')).map((name) => join(userFile('policies'), name)),
];

/** Gemini cannot close a session, so a process that took new ones for ever would never stop growing. */
const SESSIONS_IN_A_PROCESS = 40;

/** Readers with the same view share a process. A writer, and a job with MCP servers, has one to itself. */
function sharedOpener(): Agent['open'] {
  const processes = new SharedCli<GeminiProcess>(GEMINI.title);
  let opened = 0;

  function keyOf(setup: ConversationSetup): string {
    const { folder, copy, rights, model, profile, resume } = setup;
    if (rights.write || trustsFolder(setup)) return randomUUID();
    const round = Math.floor(opened++ / SESSIONS_IN_A_PROCESS);
    return JSON.stringify([folder, copy, rights, model, profile, Boolean(resume), round, stampOf(processFiles())]);
  }

  return (setup): Conversation =>
    processes.open({
      key: keyOf(setup),
      start: (launcher) => withinStartLimit(GEMINI.title, startGemini(launcher, setup)),
      async connect(running, onClose) {
        const session = await withinStartLimit(GEMINI.title, openSession(running, setup));
        onClose((processEnded) => processEnded || session.cancel());
        return session;
      },
    });
}

export const gemini: Agent = {
  name: 'gemini',
  title: GEMINI.title,
  strength: 'Very long context, research and docs.',
  ownFields: {
    approval_mode: z
      .enum(['plan', 'auto_edit', 'yolo'])
      .describe('plan: read-only; auto_edit: edits, no shell; yolo: writable'),
  },
  impliedRights: ({ approval_mode = '' }) => RIGHTS_OF_MODE[approval_mode] ?? {},
  open: sharedOpener(),
  check: readiness,
  startupFiles: ({ folder }) => [
    ...processFiles(),
    userFile('GEMINI.md'),
    ...instructionFiles(folder).map(({ path }) => path),
    ...['.gemini/settings.json', '.geminiignore', '.gitignore', '.env'].map((name) => join(folder, name)),
    ...listedFolders(folder),
  ],
};
