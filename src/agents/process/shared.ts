import { CrewError, toCrewError } from '../../system/errors.ts';
import type { Child } from '../../system/processes.ts';
import { startProcess } from '../../system/processes.ts';
import { plain } from '../../system/text.ts';
import type { Conversation } from '../agent.ts';
import type { Connection, Launcher } from './conversation.ts';

// A further conversation in a running CLI costs a fraction of a new process. So conversations that would start the
// same process share one, which ends with the last of them.

export interface Sharing<Server> {
  /** All that the process is started with, and the state of the files that it reads only then. */
  key: string;
  /** Starts the process. Runs only for the first conversation with this key. */
  start(launcher: Launcher): Promise<Server>;
  /**
   * Opens one conversation in it. `onClose` takes whatever ends that conversation's work and leaves the others alone.
   * If that fails or hangs, the process takes no new conversations.
   */
  connect(server: Server, onClose: OnClose): Promise<Connection>;
}

/** `processEnded` says that there is nobody left to ask: only what lives outside the process remains to be ended. */
export type OnClose = (cleanUp: (processEnded: boolean) => unknown) => void;

const CLEAN_UP_LIMIT_MS = 5000;
/** No file shows a change to a login in the system's keyring, so a busy process must not go on for ever. */
const JOINABLE_MS = 5 * 60 * 1000;

const stopped = (title: string): CrewError => new CrewError('agent_failed', `${title} was stopped.`, 'Ask again.');

class SharedProcess<Server> {
  readonly server: Promise<Server>;
  readonly startedAt = Date.now();
  users = 0;
  child: Child | undefined;
  isEnding = false;
  readonly #cleanUps: (() => void)[] = [];

  constructor(title: string, start: Sharing<Server>['start']) {
    this.server = start({
      start: (command) => {
        if (this.isEnding) throw stopped(title);
        this.child = startProcess(command);
        return this.child;
      },
      afterEnd: (cleanUp) => this.#cleanUps.push(cleanUp),
    });
  }

  isRunning(): boolean {
    return !this.isEnding && (this.child?.isRunning() ?? true);
  }

  async end(): Promise<void> {
    this.isEnding = true;
    this.child?.stdin.end();
    await this.child?.stop();
    await this.server.catch(() => {});
    for (const cleanUp of this.#cleanUps) cleanUp();
  }
}

function succeedsInTime(work: Promise<unknown>): Promise<boolean> {
  return new Promise((resolve) => {
    const limit = setTimeout(resolve, CLEAN_UP_LIMIT_MS, false);
    work
      .then(
        () => resolve(true),
        () => resolve(false),
      )
      .finally(() => clearTimeout(limit));
  });
}

/** The running processes of one CLI. */
export class SharedCli<Server> {
  readonly #title: string;
  readonly #joinable = new Map<string, SharedProcess<Server>>();

  constructor(title: string) {
    this.#title = title;
  }

  open({ key, start, connect }: Sharing<Server>): Conversation {
    const found = this.#joinable.get(key);
    const isCurrent = found?.isRunning() && Date.now() - found.startedAt < JOINABLE_MS;
    const shared = found && isCurrent ? found : new SharedProcess(this.#title, start);
    this.#joinable.set(key, shared);
    shared.users++;
    const retire = (): void => {
      if (this.#joinable.get(key) === shared) this.#joinable.delete(key);
    };

    const cleanUps: Parameters<OnClose>[0][] = [];
    let connection: Connection | undefined;
    let closing: Promise<void> | undefined;
    let abandonTurn: ((error: Error) => void) | undefined;
    const connected = shared.server.then((server) => {
      if (closing) throw stopped(this.#title);
      return connect(server, (cleanUp) => cleanUps.push(cleanUp));
    });

    async function cleanUpAll(): Promise<void> {
      await connected.catch(() => {});
      const results = await Promise.allSettled(cleanUps.splice(0).map(async (cleanUp) => cleanUp(!shared.isRunning())));
      if (results.some(({ status }) => status === 'rejected')) retire();
    }

    async function end(): Promise<void> {
      // It counts as a user until it is cleaned up, so that the process does not end unnoticed beneath it.
      if (shared.users > 1 && !(await succeedsInTime(cleanUpAll()))) retire();
      if (--shared.users > 0) return;
      retire();
      await shared.end();
      await cleanUpAll();
    }

    const close = (): Promise<void> => {
      closing ??= end().finally(() => abandonTurn?.(stopped(this.#title)));
      return closing;
    };
    connected.catch(close);
    shared.server.catch(retire);

    return {
      turn: async (...args) => {
        try {
          connection = await connected;
          if (closing) throw stopped(this.#title);
          const answered = connection.turn(...args);
          return await new Promise((resolve, reject) => {
            abandonTurn = reject;
            answered.then(resolve, reject);
          });
        } catch (error) {
          // While the process lives, what it logged may be about another job.
          const stderr =
            shared.users === 1 || !shared.isRunning() ? plain(shared.child?.stderrTail() ?? '').trim() : '';
          if (stderr) args[1]({ type: 'stderr', text: stderr });
          await close();
          throw toCrewError(error);
        }
      },
      steer: async (message) => connection?.steer?.(message) ?? false,
      isOpen: () => !closing && shared.isRunning(),
      close,
    };
  }
}
