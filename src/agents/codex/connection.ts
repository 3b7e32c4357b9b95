import { briefing } from '../../sandbox/briefing.ts';
import { sandboxWorks } from '../../sandbox/sandbox.ts';
import { NO_SHELL_NOTE } from '../../sandbox/shell.ts';
import { CrewError } from '../../system/errors.ts';
import type { ConversationSetup, Emit, Image } from '../agent.ts';
import { Patience } from '../patience.ts';
import { usesProjectSettings } from '../process/cli.ts';
import type { Connection } from '../process/conversation.ts';
import type { OnClose } from '../process/shared.ts';
import { Executor } from './executor.ts';
import type { ExecutorAddress, ExecutorSocket } from './executor-socket.ts';
import type { LentTools, ToolCall } from './lent-tools.ts';
import type { RetryWait, Server, ThreadListener } from './server.ts';
import { checkEffort, confineThread, type Equipment, openThread, type Thread } from './thread.ts';
import { type Notification, Turn } from './turn.ts';

const CONNECT_LIMIT_MS = 20_000;

const NOBODY_ANSWERS =
  'Nobody can answer during your turn. Go on with a safe assumption, or end your turn and the question is passed on.';

interface Questions {
  questions: { id: string; question: string; options?: { label: string }[] | null }[];
}

const asInput = (text: string, images: Image[] = []): object[] => [
  { type: 'text', text },
  ...images.map(({ mediaType, bytes }) => ({
    type: 'image',
    url: `data:${mediaType};base64,${bytes.toString('base64')}`,
  })),
];

interface Tools {
  executor?: Executor;
  lent?: LentTools;
}

/** One thread in an app-server that may hold others. */
class ThreadConnection implements Connection, ThreadListener {
  readonly #setup: ConversationSetup;
  readonly #server: Server;
  readonly #thread: Thread;
  readonly #tools: Tools;
  readonly #patience: Patience;
  #running?: { turn: Turn; started(): void; resolve(answer: string): void; reject(error: unknown): void };
  #answered?: Promise<string>;
  #whenStarted?: Promise<void>;
  #onUnloaded?: () => void;
  #isClosing = false;

  constructor(setup: ConversationSetup, server: Server, thread: Thread, tools: Tools) {
    this.#setup = setup;
    this.#server = server;
    this.#thread = thread;
    this.#tools = tools;
    this.#patience = new Patience(setup.resume !== undefined);
    server.listeners.set(thread.id, this);
  }

  get turnId(): string | undefined {
    return this.#running?.turn.id;
  }

  async turn(prompt: string, emit: Emit, images?: Image[]): Promise<string> {
    const { executor, lent } = this.#tools;
    const threadId = this.#thread.id;
    emit({ type: 'session', id: threadId });
    emit({ type: 'model', name: this.#thread.model });
    if (this.#setup.rights.shell && lent && !lent.hasShell) emit({ type: 'note', text: NO_SHELL_NOTE });
    const turn = new Turn(emit, this.#patience, this.#running?.turn.inputTokens ?? 0);
    executor?.beginTurn((error) => this.#running?.reject(error));
    let answer = await this.#run(turn, asInput(prompt, images));
    // A message that arrives as the turn ends is put in the history, but not yet before the model.
    if (turn.endsOnMessage) answer = await this.#run(turn, []);
    // Codex would go on telling its model about commands that have ended.
    if (executor?.isRunning) await this.#server.request('thread/backgroundTerminals/clean', { threadId });
    await executor?.endTurn();
    return answer;
  }

  async steer(message: string): Promise<boolean> {
    await this.#whenStarted;
    const turn = this.#running?.turn;
    if (!turn?.id) return false;
    const read = new Promise<boolean>((settle) => {
      turn.unread.push({ text: message, onRead: () => settle(true) });
      this.#answered?.then(
        () => settle(true),
        () => settle(false),
      );
    });
    const params = { threadId: this.#thread.id, expectedTurnId: turn.id, input: asInput(message) };
    return this.#server.request('turn/steer', params).then(
      () => read,
      () => false,
    );
  }

  /** Stops this thread alone, and waits until another process could continue it. */
  async unload(): Promise<void> {
    const threadId = this.#thread.id;
    this.#isClosing = true;
    await this.#whenStarted;
    const { turnId } = this;
    // It may have ended by itself meanwhile.
    if (turnId) await this.#server.request('turn/interrupt', { threadId, turnId }).catch(() => {});
    const unloaded = new Promise<void>((resolve) => {
      this.#onUnloaded = resolve;
    });
    await this.#server.request('thread/unsubscribe', { threadId });
    await unloaded;
    this.#server.listeners.delete(threadId);
  }

  onNotification(method: string, params: unknown): void {
    if (method === 'thread/closed') this.#onUnloaded?.();
    this.#tell((turn) => turn.read({ method, params } as Notification));
    if (method === 'turn/started') this.#running?.started();
  }

  onRequest(method: string, params: unknown): unknown {
    const turn = this.#running?.turn;
    if (!turn?.id || this.#isClosing) return undefined;
    if (method === 'item/tool/call') return this.#tools.lent?.call(params as ToolCall, turn.emit);
    if (method !== 'item/tool/requestUserInput') return undefined;
    const { questions } = params as Questions;
    for (const { question, options } of questions)
      turn.asked([question, ...(options ?? []).map(({ label }) => `- ${label}`)].join('\n'));
    return { answers: Object.fromEntries(questions.map(({ id }) => [id, { answers: [NOBODY_ANSWERS] }])) };
  }

  onRetryWait(wait: RetryWait): void {
    this.#tell((turn) => void turn.readWait(wait));
  }

  onEnd(reason: Error): void {
    this.#running?.reject(reason);
    this.#running?.started();
    this.#onUnloaded?.();
  }

  /** What one turn throws fails only its own job, never the process that other jobs use. */
  #tell(read: (turn: Turn) => string | undefined): void {
    const running = this.#running;
    try {
      const answer = running && read(running.turn);
      if (answer !== undefined) running?.resolve(answer);
    } catch (error) {
      running?.reject(error);
    }
  }

  #run(turn: Turn, input: object[]): Promise<string> {
    if (this.#isClosing) throw new CrewError('agent_failed', 'Codex was stopped.', 'Ask again.');
    const { id: threadId, environments } = this.#thread;
    this.#answered = new Promise<string>((resolve, reject) => {
      this.#whenStarted = new Promise((started) => {
        this.#running = { turn, started, resolve, reject };
        this.#server.request('turn/start', { threadId, input, environments }).catch((error) => {
          reject(error);
          started();
        });
      });
    });
    return this.#answered;
  }
}

/** Without this, a thread that cannot reach its executor would answer with no tools at all. */
function untilConnected({ connected }: ExecutorAddress, server: Server): Promise<void> {
  return new Promise((resolve, reject) => {
    const next = "Check that no proxy or firewall setting, such as one in Codex's .env, covers 127.0.0.1.";
    const fail = (): void => reject(new CrewError('machine', 'Codex did not connect to its sandbox.', next));
    const limit = setTimeout(fail, CONNECT_LIMIT_MS).unref();
    // If Codex has ended, the next request says why.
    void Promise.race([connected, server.child.exited]).then(() => resolve(clearTimeout(limit)));
  });
}

/** Opens a thread whose commands run in the job's sandbox or, where it can have no shell, that borrows file tools. */
export async function connect(
  setup: ConversationSetup,
  { server, socket }: { server: Server; socket: ExecutorSocket },
  onClose: OnClose,
): Promise<Connection> {
  const { folder, copy, rights, profile, own } = setup;
  const view = { folder, copy, rights };
  const tools: Tools = {};
  let equipment: Equipment;
  let reached: Promise<void> | undefined;
  if (rights.shell && (await sandboxWorks())) {
    const executor = new Executor({
      view,
      binary: () => server.binary(),
      hasSkills: usesProjectSettings(profile),
      isSpare: !setup.jobFolder,
    });
    const address = socket.serve(executor);
    onClose(() => executor.close().finally(address.close));
    await server.request('environment/add', { environmentId: address.environmentId, execServerUrl: address.url });
    reached = untilConnected(address, server);
    reached.catch(() => {});
    tools.executor = executor;
    equipment = { environmentId: address.environmentId };
  } else {
    tools.lent = await (await import('./lent-tools.ts')).lendTools(setup, onClose);
    equipment = { lentTools: tools.lent.specs };
  }
  const thread = await openThread(setup, server, equipment, briefing(view, tools.lent?.hasShell ?? true));
  const connection = new ThreadConnection(setup, server, thread, tools);
  onClose((processEnded) => processEnded || connection.unload());
  await Promise.all([
    reached,
    confineThread(setup, server, thread),
    own.reasoning_effort && checkEffort(server, thread.model, own.reasoning_effort),
  ]);
  return connection;
}
