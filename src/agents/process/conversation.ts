import { randomUUID } from 'node:crypto';
import { CrewError, toCrewError } from '../../system/errors.ts';
import { removeTree } from '../../system/files.ts';
import { ownFolder } from '../../system/owner.ts';
import { type Child, type Command, startProcess } from '../../system/processes.ts';
import { plain } from '../../system/text.ts';
import type { Conversation, Emit } from '../agent.ts';

export interface Connection extends Pick<Conversation, 'turn' | 'steer'> {
  /** What the CLI told of itself as it connected. */
  about?: { version?: string; models?: string[] };
  /** True once its process has to end with the turn, so that what its commands left running ends too. */
  mustEnd?(): boolean;
}

export interface Launcher {
  start(command: Command): Child;
  /** Runs once the CLI and all it started have ended. */
  afterEnd(cleanUp: () => void): void;
}

const stopped = (title: string): CrewError => new CrewError('agent_failed', `${title} was stopped.`, 'Ask again.');

/** A conversation that lives in one CLI process. `connect` may throw, and may still be at work when it is closed. */
export function cliConversation(title: string, connect: (launcher: Launcher) => Promise<Connection>): Conversation {
  const cleanUps: (() => void)[] = [];
  let child: Child | undefined;
  let connection: Connection | undefined;
  let closing: Promise<void> | undefined;

  const connected = connect({
    start(command) {
      if (closing) throw stopped(title);
      child = startProcess(command);
      return child;
    },
    afterEnd: (cleanUp) => cleanUps.push(cleanUp),
  });

  async function end(): Promise<void> {
    // Claude Code sits out a signal for as long as its input is open.
    child?.stdin.end();
    await child?.stop();
    await connected.catch(() => {});
    for (const cleanUp of cleanUps) cleanUp();
  }
  const close = (): Promise<void> => {
    closing ??= end();
    return closing;
  };
  connected.catch(close);

  return {
    async turn(prompt, emit, images) {
      try {
        connection = await connected;
        if (closing) throw stopped(title);
        const answer = await connection.turn(prompt, emit, images);
        if (connection.mustEnd?.()) await close();
        return answer;
      } catch (error) {
        const stderr = plain(child?.stderrTail() ?? '').trim();
        if (stderr) emit({ type: 'stderr', text: stderr });
        // It may still be retrying, or hold a message that would start a turn nobody waits for.
        await close();
        throw toCrewError(error);
      }
    },
    steer: async (message) => connection?.steer?.(message) ?? false,
    isOpen: () => !closing && (child?.isRunning() ?? true),
    close,
  };
}

/** A private folder that lasts as long as the CLI does. */
export function scratchFolder(launcher: Launcher): string {
  const folder = ownFolder('scratch', randomUUID().slice(0, 8));
  launcher.afterEnd(() => removeTree(folder));
  return folder;
}

/** Emits each message once, whether it comes in pieces first or only whole, with a blank line between two. */
export function messageWriter(emit: Emit): { piece(text: string): void; whole(text: string): void } {
  let gap = '';
  let cameInPieces = false;
  const piece = (text: string): void => {
    emit({ type: 'text', text: gap + text });
    gap = '';
    cameInPieces = true;
  };
  return {
    piece,
    whole(text) {
      if (!cameInPieces) piece(text);
      gap = '\n\n';
      cameInPieces = false;
    },
  };
}
