import { randomUUID } from 'node:crypto';
import { fileURLToPath } from 'node:url';
import { openSandbox, type Sandbox, type View } from '../../sandbox/sandbox.ts';
import { CrewError, toCrewError } from '../../system/errors.ts';
import { orNothing, removeTree } from '../../system/files.ts';
import { jsonOrUndefined, readLines } from '../../system/lines.ts';
import { ownFolder } from '../../system/owner.ts';
import { type Child, type Command, startProcess } from '../../system/processes.ts';
import { findProgram } from '../../system/programs.ts';
import { oneLine, plain, tail } from '../../system/text.ts';
import type { Binary } from './program.ts';

// Codex sends its commands and file operations to an executor. Ours hands them to `codex exec-server` in the job's
// sandbox, which ends with each turn.

export interface ExecutorMessage {
  id?: number | string;
  method?: string;
  params?: { path?: string; processId?: string; envPolicy?: object | null };
}

export const NOT_FOUND = -32004;
export const INVALID_REQUEST = -32600;

/** The id of our own greeting to the exec-server. Codex's ids are numbers. */
const GREETING = 'crewmesh';
/** Room for a file of 70 MB, in base64. */
const MAX_LINE = 100_000_000;

/** Commands get the sandbox's environment, whatever the user's config adds to or takes from it. */
const ENV_POLICY = { inherit: 'all', ignoreDefaultExcludes: true, exclude: ['CODEX_HOME'], set: {}, includeOnly: [] };

const stoppedEarly = (detail: string): CrewError =>
  new CrewError(
    'agent_failed',
    `The sandbox for Codex's commands ended before its turn was over (${oneLine(tail(detail, 300), 300)}).`,
    'Ask again, or use another agent; `crewmesh doctor` checks the sandbox.',
  );

interface Running {
  child: Child;
  home: string;
  sandbox: Sandbox;
  /** Requests that it has yet to answer. */
  unanswered: Set<ExecutorMessage['id']>;
  /** Whether one that was started now would see the same. */
  isCurrent(): Promise<boolean>;
}

async function startExecServer({ file, installedIn }: Binary, view: View): Promise<Running> {
  // It puts the `apply_patch` command there. The real one holds the login.
  const home = ownFolder('scratch', randomUUID().slice(0, 8));
  const plan = async (): Promise<{ sandbox: Sandbox; command: Command; key: string }> => {
    const sandbox = await openSandbox({ ...view, own: { readable: [installedIn], writable: [home] } });
    const command = sandbox.command([file, 'exec-server', '--listen', 'stdio']);
    return { sandbox, command, key: JSON.stringify([sandbox.stamp, command]) };
  };
  const { sandbox, command, key } = await plan();
  const child = startProcess({ ...command, env: { ...command.env, CODEX_HOME: home }, stopSignal: 'SIGKILL' });
  const greeting = [
    { id: GREETING, method: 'initialize', params: { clientName: 'crewmesh' } },
    { method: 'initialized', params: {} },
  ];
  child.stdin.write(greeting.map((message) => `${JSON.stringify(message)}\n`).join(''));
  const isCurrent = async (): Promise<boolean> => key === (await plan()).key && child.isRunning();
  return { child, home, sandbox, unanswered: new Set(), isCurrent };
}

async function stop({ child, home }: Running): Promise<void> {
  await child.stop();
  removeTree(home);
}

interface Turn {
  fail(error: Error): void;
  /** The exec-server that takes new requests. Earlier ones live on, for the commands that they run. */
  latest?: Promise<Running>;
  started: Running[];
  byProcess: Map<string | undefined, Promise<Running>>;
}

interface Options {
  view: View;
  binary(): Promise<Binary>;
  /** Whether Codex may load the project's skills. */
  hasSkills: boolean;
  /** No task has come yet. */
  isSpare: boolean;
}

/** Runs the commands and patches of one conversation. */
export class Executor {
  /** Sends a line to Codex. Set whenever Codex connects. */
  send: (line: string) => Promise<void> = async () => {};
  readonly #options: Options;
  #stopped: Promise<unknown> = Promise.resolve();
  /** Set during a turn. Outside of one, nothing runs. */
  #turn: Turn | undefined;
  /** For the first turn of a writer whose conversation was opened before its task came. */
  #ahead: Promise<Running | undefined> | undefined;

  constructor(options: Options) {
    this.#options = options;
    // If it fails, the turn starts another and reports why it cannot.
    if (options.isSpare && options.view.copy?.mounted) this.#ahead = this.#startServer().catch(() => undefined);
  }

  get isRunning(): boolean {
    return this.#turn?.latest !== undefined;
  }

  beginTurn(fail: (error: Error) => void): void {
    const turn: Turn = { fail, started: [], byProcess: new Map() };
    this.#turn = turn;
    if (!this.#options.view.rights.write) return;
    // A writer is sure to need it, so it starts while the model thinks. Its first command reports a failure.
    turn.latest = this.#start(turn);
    turn.latest.catch(() => {});
  }

  /** Resolves once every command has ended. */
  async endTurn(): Promise<void> {
    const turn = this.#turn;
    this.#turn = undefined;
    if (turn?.latest) this.#stopped = turn.latest.catch(() => {}).then(() => Promise.all(turn.started.map(stop)));
    await this.#stopped;
  }

  async close(): Promise<void> {
    await Promise.all([this.endTurn(), this.#takeAhead()?.then((ahead) => ahead && stop(ahead))]);
  }

  receive(message: ExecutorMessage): void {
    const { id, method, params } = message;
    if (id === undefined) return;
    if (method === 'initialize') {
      // With no capabilities declared, Codex asks only for processes and plain file operations.
      const bash = findProgram('bash')?.file;
      const shell = bash ? { name: 'bash', path: bash } : { name: 'sh', path: '/bin/sh' };
      void this.send(JSON.stringify({ id, result: { sessionId: 'crewmesh', environmentInfo: { shell } } }));
    } else if (this.#isIdleLook(message)) {
      this.#refuse(id, NOT_FOUND, 'No such file or directory');
    } else if (this.#turn) {
      this.#forward(
        this.#turn,
        params?.envPolicy ? { ...message, params: { ...params, envPolicy: ENV_POLICY } } : message,
      );
    } else {
      this.#refuse(id, INVALID_REQUEST, 'The turn is over.');
    }
  }

  /** Each turn Codex looks for the repo's top and for skills. It has no use for either, so no sandbox starts for that. */
  #isIdleLook({ method = '', params }: ExecutorMessage): boolean {
    if (this.#options.hasSkills || !['fs/getMetadata', 'fs/canonicalize', 'fs/walk'].includes(method)) return false;
    return /\/(\.git|\.(agents|codex)\/skills)$/.test(params?.path ?? '');
  }

  #refuse(id: ExecutorMessage['id'], code: number, message: string): void {
    void this.send(JSON.stringify({ id, error: { code, message } }));
  }

  /** A secret that the user has made meanwhile takes a new sandbox. */
  #serverFor(turn: Turn, { params }: ExecutorMessage): Promise<Running> {
    const known = turn.byProcess.get(params?.processId);
    if (known) return known;
    const current = async (last: Running): Promise<Running> =>
      (await last.sandbox.current()) === last.sandbox ? last : this.#start(turn);
    turn.latest = turn.latest?.then(current) ?? this.#start(turn);
    if (params?.processId) turn.byProcess.set(params.processId, turn.latest);
    return turn.latest;
  }

  #forward(turn: Turn, message: ExecutorMessage): void {
    this.#serverFor(turn, message).then(
      ({ child, sandbox, unanswered }) => {
        if (!child.isRunning()) return this.#refuse(message.id, INVALID_REQUEST, 'The sandbox has ended.');
        // What its patches write is its own, and must not be taken for a secret that the user saved meanwhile.
        const written = message.method === 'fs/writeFile' && !sandbox.view.copy && message.params?.path;
        if (written) orNothing(() => sandbox.write(written.startsWith('file:') ? fileURLToPath(written) : written));
        if (message.method) unanswered.add(message.id);
        child.stdin.write(`${JSON.stringify(message)}\n`);
      },
      (error) => {
        turn.fail(toCrewError(error));
        this.#refuse(message.id, INVALID_REQUEST, 'The sandbox did not start.');
      },
    );
  }

  #takeAhead(): Promise<Running | undefined> | undefined {
    const ahead = this.#ahead;
    this.#ahead = undefined;
    return ahead;
  }

  async #startServer(): Promise<Running> {
    return startExecServer(await this.#options.binary(), this.#options.view);
  }

  async #start(turn: Turn): Promise<Running> {
    const ahead = await this.#takeAhead();
    const isFit = await ahead?.isCurrent().catch(() => false);
    if (ahead && !isFit) await stop(ahead);
    const running = ahead && isFit ? ahead : await this.#startServer();
    turn.started.push(running);
    void this.#relay(turn, running);
    return running;
  }

  async #relay(turn: Turn, { child, unanswered }: Running): Promise<void> {
    let reason: Error;
    try {
      const tooLong = (): Error => stoppedEarly('it sent a file that is too large');
      for await (const line of readLines(child.stdout, { maxLength: MAX_LINE, tooLong })) {
        const message = jsonOrUndefined(line) as ExecutorMessage | undefined;
        if (!message || message.id === GREETING) continue;
        if (!message.method) unanswered.delete(message.id);
        await this.send(line);
      }
      const { code, signal, error } = await child.exited;
      reason = stoppedEarly(error?.message || plain(child.stderrTail()).trim() || signal || `exit ${code}`);
    } catch (error) {
      reason = toCrewError(error);
    }
    // Otherwise the model would go on without a shell, and its job would read `done`.
    if (this.#turn === turn) turn.fail(reason);
    for (const id of unanswered) this.#refuse(id, INVALID_REQUEST, 'The sandbox has ended.');
  }
}
