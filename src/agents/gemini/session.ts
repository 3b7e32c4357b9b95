import { join } from 'node:path';
import type { ToolCallUpdate } from '@agentclientprotocol/sdk';
import { settingsFolder } from '../../config/hosts.ts';
import { briefing } from '../../sandbox/briefing.ts';
import { looksSecret } from '../../sandbox/private-paths.ts';
import type { Sandbox } from '../../sandbox/sandbox.ts';
import { NO_SHELL_NOTE } from '../../sandbox/shell.ts';
import { isEdit, mayTouch } from '../acp/permissions.ts';
import { AcpSession, type SessionRules } from '../acp/session.ts';
import type { ConversationSetup } from '../agent.ts';
import { asSections } from '../instructions.ts';
import { Patience } from '../patience.ts';
import { isSavedOutput, viewOf } from '../process/view.ts';
import { retryIn } from './failures.ts';
import { type GeminiProcess, trustsFolder } from './launch.ts';
import { rememberModels } from './models.ts';
import { withoutAbandonedLock } from './project-lock.ts';
import { instructionFiles } from './settings.ts';

/** Gemini pauses for up to 7 s before its first retry. */
const FIRST_REQUEST_MS = 9000;

const SHELL_BRIEFING = 'What a command starts ends with that command, and `is_background` is refused.';

/** A search reads every file, so with no sandbox to run in, it is allowed only where there is no secret to find. */
const maySearch = ({ confines, withheld }: Sandbox): boolean =>
  confines || !withheld.some(({ why, path }) => ['secret', 'key', 'denied'].includes(why) || looksSecret(path));

function readsOwnOutput({ kind, locations }: ToolCallUpdate, sessionId: string, { env }: GeminiProcess): boolean {
  const projects = join(settingsFolder('gemini', env), 'tmp');
  return (
    kind === 'read' && isSavedOutput(locations?.[0]?.path ?? '', projects, join('tool-outputs', `session-${sessionId}`))
  );
}

function permits(call: ToolCallUpdate, sandbox: Sandbox, { wrappers, hasShell }: GeminiProcess): boolean {
  if (isEdit(call) || call.kind === 'read') return mayTouch(call, sandbox);
  wrappers.use(sandbox);
  return call.kind === 'search' ? maySearch(sandbox) : call.kind === 'execute' && hasShell;
}

function preambleOf(setup: ConversationSetup, hasShell: boolean): string {
  const unread = instructionFiles(setup.folder).filter(({ isBorrowed }) => isBorrowed || !trustsFolder(setup));
  return [
    `<your_rights>\n${briefing(viewOf(setup), hasShell)}${hasShell ? `\n${SHELL_BRIEFING}` : ''}\n</your_rights>\n\n`,
    ...asSections(unread).map((section) => `<project_instructions>\n${section}\n</project_instructions>\n\n`),
  ].join('');
}

export async function openSession(running: GeminiProcess, setup: ConversationSetup): Promise<AcpSession> {
  const { crew, rights, resume } = setup;
  const { client, responses, hasShell } = running;
  const patience = new Patience(Boolean(resume), FIRST_REQUEST_MS);
  const rules: SessionRules = {
    mcpServers: crew && [{ name: 'crewmesh', command: crew.command, args: crew.args, env: [] }],
    note: rights.shell && !hasShell ? NO_SHELL_NOTE : undefined,
    patience,
    permits: (call, sandbox, sessionId) => readsOwnOutput(call, sessionId, running) || permits(call, sandbox, running),
    preamble: () => preambleOf(setup, hasShell),
    watch(update, turn) {
      if (update.sessionUpdate === 'usage_update') turn.countTokens(update.used);
      const retry = retryIn(update);
      if (retry) patience.waitOut(retry.fault, retry.pauseMs, turn.emit);
    },
    checked: (...turn) => responses.requireWhole(...turn),
  };
  const session = new AcpSession(client, rules, setup);
  // Two that open at once meet at the lock on Gemini's list of projects, where the loser pauses for longer each time.
  const opened = running.opening.then(() => withoutAbandonedLock(running.env, session.open()));
  running.opening = opened.catch(() => {});
  await opened;
  rememberModels(session.about?.models);
  return session;
}
