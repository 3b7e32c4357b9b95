import { randomUUID } from 'node:crypto';
import { homedir } from 'node:os';
import type { LoadedConfig } from '../../config/load.ts';
import type { WorkerProfile } from '../../config/schema.ts';
import { openSandbox, sandboxWorks } from '../../sandbox/sandbox.ts';
import { messageOf } from '../../system/errors.ts';
import { stampOf } from '../../system/files.ts';
import { type Child, startProcess } from '../../system/processes.ts';
import type { Agent, Conversation, ConversationSetup, Readiness } from '../agent.ts';
import { effortSchema } from '../effort.ts';
import { projectInstructions } from '../instructions.ts';
import { profileVariables, usesProjectSettings } from '../process/cli.ts';
import { type Launcher, scratchFolder } from '../process/conversation.ts';
import { SharedCli } from '../process/shared.ts';
import { INSTRUCTION_NAMES, serverFiles, startsMcpServers, userFiles } from './command.ts';
import { connect } from './connection.ts';
import type { ExecutorSocket } from './executor-socket.ts';
import { CODEX } from './failures.ts';
import { readinessOf } from './readiness.ts';
import { Server } from './server.ts';

const CHECK_LIMIT_MS = 10_000;

/** Tells apart the logins that profiles have, and a login from the one that replaces it. */
const loginKey = (profile?: WorkerProfile): string =>
  JSON.stringify([profileVariables(profile), stampOf(userFiles(profile))]);

/** The project's MCP servers run outside the sandbox, but they too have to find the copy at the project's path. */
async function inCopy({ folder, copy, rights }: ConversationSetup, launcher: Launcher): Promise<Launcher> {
  if (!copy?.mounted) return launcher;
  // The commands' sandbox mounts the copy's own upper folders, and each can be mounted only once.
  const overlays = copy.overlays.map((overlay) => ({
    ...overlay,
    upper: scratchFolder(launcher),
    work: scratchFolder(launcher),
  }));
  const sandbox = await openSandbox({ folder, rights, copy: { ...copy, overlays, caches: [] } });
  return { ...launcher, start: (command) => launcher.start(sandbox.cli(command)) };
}

class Codex implements Agent {
  readonly name = 'codex';
  readonly title = CODEX.title;
  readonly strength = 'Code review, precise implementation, tests.';
  readonly ownFields = { reasoning_effort: effortSchema };
  readonly #processes = new SharedCli<{ server: Server; socket: ExecutorSocket }>(CODEX.title);
  /** The latest server that ran jobs, for each login. */
  readonly #latest = new Map<string, Server>();

  open(setup: ConversationSetup): Conversation {
    return this.#processes.open({
      key: this.#processKey(setup),
      start: (launcher) => this.#start(setup, launcher),
      connect: (running, onClose) => connect(setup, running, onClose),
    });
  }

  startupFiles(setup: ConversationSetup): string[] {
    return [...serverFiles(setup), ...projectInstructions(setup.folder, INSTRUCTION_NAMES).map(({ path }) => path)];
  }

  async check(_config: LoadedConfig, profile?: WorkerProfile): Promise<Readiness> {
    let child: Child | undefined;
    const start: Launcher['start'] = (command) => {
      child = startProcess(command);
      return child;
    };
    const timer = setTimeout(() => child?.stop(), CHECK_LIMIT_MS);
    try {
      const latest = this.#latest.get(loginKey(profile));
      const server = latest?.child.isRunning()
        ? latest
        : await Server.start({ folder: homedir(), profile }, { start, afterEnd() {} });
      return await readinessOf(server, profile, latest?.rateLimits);
    } catch (error) {
      return { ready: false, detail: messageOf(error) };
    } finally {
      clearTimeout(timer);
      await child?.stop();
    }
  }

  #processKey(setup: ConversationSetup): string {
    // Its MCP servers run outside the sandbox, and ending the process is the one sure way to end them.
    if (startsMcpServers(setup)) return randomUUID();
    return JSON.stringify([setup.folder, profileVariables(setup.profile), stampOf(serverFiles(setup))]);
  }

  async #start(setup: ConversationSetup, launcher: Launcher): Promise<{ server: Server; socket: ExecutorSocket }> {
    const login = loginKey(setup.profile);
    const starting = Server.start(setup, usesProjectSettings(setup.profile) ? await inCopy(setup, launcher) : launcher);
    const listening = import('./executor-socket.ts').then(({ ExecutorSocket }) => ExecutorSocket.listen());
    launcher.afterEnd(() => void listening.then((socket) => socket.close(), messageOf));
    const [server, socket] = await Promise.all([starting, listening, sandboxWorks()]);
    this.#latest.set(login, server);
    return { server, socket };
  }
}

export const codex: Agent = new Codex();
