import type { Child } from '../../system/processes.ts';
import type { Program } from '../../system/programs.ts';
import { plain } from '../../system/text.ts';
import { failure } from '../failures.ts';
import {
  endedEarly,
  requireProgram,
  requireVersion,
  SHARED_LINE_LENGTH,
  unsupportedVersion,
  versionOf,
} from '../process/cli.ts';
import type { Launcher } from '../process/conversation.ts';
import { connectRpc, type Rpc, RpcError } from '../process/json-rpc.ts';
import { apiKeyOf, type ServerSetup, serverCommand } from './command.ts';
import { CODEX, requestFailure } from './failures.ts';
import { type Binary, binaryOf, nativeProgram } from './program.ts';

export interface UserConfig {
  config: {
    model_provider?: string | null;
    developer_instructions?: string | null;
    project_doc_fallback_filenames?: string[] | null;
    project_doc_max_bytes?: number | null;
    mcp_servers?: object;
  };
  origins: Record<string, { name: { type: string } }>;
}

export interface Account {
  type: string;
  planType?: string;
}

export interface Model {
  model: string;
  hidden: boolean;
  supportedReasoningEfforts: { reasoningEffort: string }[];
}

export type RateLimits = Record<'primary' | 'secondary', { usedPercent: number; resetsAt: number | null } | null>;

export const LONGEST_OWN_PAUSE_S = 5;

export interface RetryWait {
  /** Absent where it cannot be told whose wait it is. */
  turnId?: string;
  seconds: number;
  status?: number;
}

/** Gets what the server says about one thread. */
export interface ThreadListener {
  /** The id of its running turn. */
  readonly turnId: string | undefined;
  onNotification(method: string, params: unknown): void;
  onRequest(method: string, params: unknown): unknown;
  /** Gets those of every thread. */
  onRetryWait(wait: RetryWait): void;
  onEnd(reason: Error): void;
}

/** Frequent or large, and read by nobody. */
const UNWANTED_NOTIFICATIONS = [
  ...['thread/started', 'thread/status/changed', 'thread/settings/updated', 'thread/readState/changed'],
  ...['turn/diff/updated', 'item/commandExecution/outputDelta', 'item/reasoning/summaryTextDelta'],
];

/** The wording of this warning differs between versions, but its figures do not. */
function retryWaitsIn(log: string): RetryWait[] {
  return (plain(log).match(/responses_retry.*/g) ?? []).flatMap((line) => {
    const turnId = /turn_id=(\S+)/.exec(line)?.[1];
    const seconds = Number(/(?:delay=| in )([\d.]+)s/.exec(line)?.[1]);
    const status = Number(/status\D{1,8}(\d{3})/.exec(line)?.[1]) || undefined;
    return turnId && seconds ? [{ turnId, seconds, status }] : [];
  });
}

/** A 5xx answer is retried a layer below, whose log names neither the turn nor the status. */
function serverWaitsIn(log: string, runningTurns: string[]): RetryWait[] {
  const turnId = runningTurns.length === 1 ? runningTurns[0] : undefined;
  return [...plain(log).matchAll(/retry\.delay_ms=(\d+) retry\.layer="http"/g)]
    .map(([, delay]) => ({ turnId, seconds: Number(delay) / 1000, status: 503 }))
    .filter(({ seconds }) => seconds >= LONGEST_OWN_PAUSE_S);
}

/** One `codex app-server`, which holds the threads of any number of jobs. */
export class Server {
  version = 'unknown';
  account: Account | null = null;
  userConfig: UserConfig = { config: {}, origins: {} };
  /** From the headers of the latest reply that had any. */
  rateLimits: RateLimits | undefined;
  /** By thread id. What Codex says of any other thread, such as a sub-agent's, is passed over. */
  readonly listeners = new Map<string, ThreadListener>();
  readonly child: Child;
  readonly #program: Program;
  readonly #rpc: Rpc;
  #binary: Promise<Binary> | undefined;
  #models: Promise<Model[]> | undefined;

  /** Starts one in `setup.folder`, and makes sure that it is recent enough and logged in. */
  static async start(setup: ServerSetup, launcher: Launcher): Promise<Server> {
    const server = new Server(setup, launcher);
    await server.#initialize(setup);
    return server;
  }

  private constructor(setup: ServerSetup, launcher: Launcher) {
    this.#program = nativeProgram(requireProgram(CODEX));
    this.child = launcher.start(serverCommand(this.#program, setup));
    this.child.stderr.on('data', (log: string) => {
      const listeners = [...this.listeners.values()];
      const runningTurns = listeners.flatMap(({ turnId }) => turnId ?? []);
      for (const wait of [...retryWaitsIn(log), ...serverWaitsIn(log, runningTurns)])
        for (const listener of listeners) listener.onRetryWait(wait);
    });
    this.#rpc = connectRpc(this.child, {
      onNotification: (method, params) => {
        const { rateLimits } = (params ?? {}) as { rateLimits?: RateLimits };
        if (rateLimits?.primary || rateLimits?.secondary) this.rateLimits = rateLimits;
        this.#listenerFor(params)?.onNotification(method, params);
      },
      onRequest: (method, params) => this.#listenerFor(params)?.onRequest(method, params),
      maxLineLength: SHARED_LINE_LENGTH,
      whyEnded: () => this.#whyEnded(setup.folder),
    });
    void this.#rpc.ended.then((reason) => {
      for (const listener of this.listeners.values()) listener.onEnd(reason);
    });
  }

  request<Result>(method: string, params?: unknown): Promise<Result> {
    return this.#rpc.request<Result>(method, params).catch((error) => {
      throw error instanceof RpcError ? requestFailure(error.message, this.version) : error;
    });
  }

  binary(): Promise<Binary> {
    this.#binary ??= this.request<{ process: { id: number } }>('server/diagnostics', {})
      .catch(() => undefined)
      .then((diagnostics) => binaryOf(diagnostics?.process.id, this.#program));
    return this.#binary;
  }

  models(): Promise<Model[]> {
    this.#models ??= this.request<{ data: Model[] }>('model/list', { includeHidden: true }).then(
      ({ data }) => data,
      () => [],
    );
    return this.#models;
  }

  #listenerFor(params: unknown): ThreadListener | undefined {
    return this.listeners.get((params as { threadId?: string } | undefined)?.threadId ?? '');
  }

  async #initialize({ folder, profile }: ServerSetup): Promise<void> {
    const { userAgent } = await this.request<{ userAgent: string }>('initialize', {
      clientInfo: { name: 'crewmesh', version: '1' },
      capabilities: { experimentalApi: true, optOutNotificationMethods: UNWANTED_NOTIFICATIONS },
    });
    this.version = /\/(\S+)/.exec(userAgent)?.[1] ?? this.version;
    requireVersion(CODEX, this.version);
    this.#rpc.notify('initialized');
    const apiKey = apiKeyOf(profile);
    if (apiKey) await this.request('account/login/start', { type: 'apiKey', apiKey });
    const [{ account, requiresOpenaiAuth }, userConfig] = await Promise.all([
      this.request<{ account: Account | null; requiresOpenaiAuth: boolean }>('account/read', {}),
      this.request<UserConfig>('config/read', { cwd: folder }),
    ]);
    if (requiresOpenaiAuth && !account) throw failure('not_logged_in', CODEX, `version ${this.version}`);
    this.account = account;
    this.userConfig = userConfig;
  }

  async #whyEnded(folder: string): Promise<Error> {
    const ended = await endedEarly(CODEX.title, this.child, folder);
    const said = plain(this.child.stderrTail());
    const complaint = /(unexpected argument|unrecognized subcommand|unknown feature).*/i.exec(said);
    return complaint ? unsupportedVersion(CODEX, await versionOf(this.#program), complaint[0]) : ended;
  }
}
