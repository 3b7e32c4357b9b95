import { NO_SHELL_NOTE } from '../../sandbox/shell.ts';
import type { ConversationSetup, Emit } from '../agent.ts';
import { type Connection, type Launcher, scratchFolder } from '../process/conversation.ts';
import { rateLimited } from './failures.ts';
import type { LentTools, ToolCall } from './lent-tools.ts';
import { expectPlaceholders } from './placeholders.ts';
import { startServer } from './server.ts';
import { hasSandbox, openThread } from './thread.ts';
import { type Notification, Turn } from './turn.ts';

const asInput = (text: string): object[] => [{ type: 'text', text }];

/** Starts Codex's app-server with one thread. */
export async function connect(setup: ConversationSetup, launcher: Launcher): Promise<Connection> {
  let running: { turn: Turn; started(): void; resolve(answer: string): void; reject(error: Error): void } | undefined;
  let lent: LentTools | undefined;
  let answered: Promise<string> | undefined;
  let whenStarted: Promise<void> | undefined;
  let removePlaceholders: (() => void) | undefined;
  launcher.afterEnd(() => removePlaceholders?.());

  const starting = startServer(setup, launcher.start, {
    onRequest: (method, params) =>
      method === 'item/tool/call' && running ? lent?.call(params as ToolCall, running.turn.emit) : undefined,
    onNotification(method, params) {
      const answer = running?.turn.read({ method, params } as Notification);
      if (method === 'turn/started') running?.started();
      if (answer !== undefined) running?.resolve(answer);
    },
    onRetryWait(seconds) {
      if (running && seconds > running.turn.longestWaitSeconds) running.reject(rateLimited(seconds));
    },
  });
  const sandboxed = setup.rights.shell && (await hasSandbox(starting));
  const server = await starting;
  if (!sandboxed) lent = await (await import('./lent-tools.ts')).lendTools(setup, launcher);
  // Resuming runs its sandbox already.
  if (setup.rights.write && setup.resume) removePlaceholders = expectPlaceholders(setup.folder);
  const thread = await openThread(setup, server, {
    scratch: scratchFolder(launcher),
    lentTools: lent?.specs,
  });
  const threadId = thread.id;
  const environments = [{ environmentId: 'local', cwd: setup.folder }];

  async function run(turn: Turn, input: object[]): Promise<string> {
    answered = new Promise<string>((resolve, reject) => {
      whenStarted = new Promise((started) => {
        running = { turn, started, resolve, reject };
        server.ended.then(reject).then(started);
      });
    });
    const [answer] = await Promise.all([answered, server.request('turn/start', { threadId, input, environments })]);
    return answer;
  }

  return {
    async turn(prompt: string, emit: Emit) {
      emit({ type: 'session', id: threadId });
      emit({ type: 'model', name: thread.model });
      if (setup.rights.shell && lent && !lent.hasShell) emit({ type: 'note', text: NO_SHELL_NOTE });
      if (setup.rights.write) removePlaceholders ??= expectPlaceholders(setup.folder);
      const turn = new Turn(emit);
      let answer = await run(turn, asInput(prompt));
      // A message that arrives as the turn ends is put in the history, but not yet before the model.
      if (turn.endsOnMessage) answer = await run(turn, []);
      // A command left running would go on changing files after they have been measured.
      if (turn.ranCommand) await server.request('thread/backgroundTerminals/clean', { threadId });
      removePlaceholders?.();
      removePlaceholders = undefined;
      return answer;
    },
    async steer(message) {
      await whenStarted;
      const turn = running?.turn;
      if (!turn?.id) return false;
      const read = new Promise<boolean>((settle) => {
        turn.unread.push({ text: message, onRead: () => settle(true) });
        answered?.then(
          () => settle(true),
          () => settle(false),
        );
      });
      return server.request('turn/steer', { threadId, expectedTurnId: turn.id, input: asInput(message) }).then(
        () => read,
        () => false,
      );
    },
  };
}
