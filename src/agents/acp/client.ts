import type {
  InitializeRequest,
  InitializeResponse,
  RequestPermissionRequest,
  RequestPermissionResponse,
  SessionNotification,
  SessionUpdate,
} from '@agentclientprotocol/sdk';
import { CrewError, messageOf } from '../../system/errors.ts';
import type { Child } from '../../system/processes.ts';
import { failure, kindOfStatus, type Vendor } from '../failures.ts';
import { endedEarly } from '../process/cli.ts';
import { connectRpc, type Rpc, RpcError } from '../process/json-rpc.ts';

const AUTH_REQUIRED = -32000;

/** All that differs between the processes of ACP agents. */
export interface AcpProgram {
  vendor: Vendor;
  folder: string;
  maxLineLength?: number;
  /** Sees each line that is not JSON. Throws to end the process. */
  onText?(line: string): void;
  /** A better name for an error answer, or for an exit, than the general one. */
  explain?(error: Error, stderr: string): Promise<CrewError | undefined>;
}

/** Takes what the agent sends about one session. */
export interface SessionListener {
  update(update: SessionUpdate): void;
  decide(request: RequestPermissionRequest): Promise<RequestPermissionResponse>;
}

const detailOf = (error: RpcError): string => (error.data as { details?: string } | null)?.details ?? error.message;

/** One process that speaks the Agent Client Protocol, with any number of sessions. */
export class AcpClient {
  readonly vendor: Vendor;
  /** By session id, while it has a turn. So the history that a loaded session replays is dropped. */
  readonly listeners = new Map<string, SessionListener>();
  handshake: Partial<InitializeResponse> = {};
  readonly #child: Child;
  readonly #program: AcpProgram;
  readonly #rpc: Rpc;

  constructor(child: Child, program: AcpProgram) {
    this.vendor = program.vendor;
    this.#child = child;
    this.#program = program;
    this.#rpc = connectRpc(child, {
      onText: program.onText,
      maxLineLength: program.maxLineLength,
      onNotification: (method, params) => {
        if (method !== 'session/update') return;
        const { sessionId, update } = params as SessionNotification;
        this.listeners.get(sessionId)?.update(update);
      },
      onRequest: (method, params) => {
        if (method !== 'session/request_permission') return undefined;
        const request = params as RequestPermissionRequest;
        return this.listeners.get(request.sessionId)?.decide(request) ?? { outcome: { outcome: 'cancelled' } };
      },
      whyEnded: () => endedEarly(program.vendor.title, child, program.folder),
    });
  }

  async initialize(): Promise<this> {
    const request: InitializeRequest = { protocolVersion: 1, clientCapabilities: {} };
    this.handshake = await this.request<InitializeResponse>('initialize', request);
    return this;
  }

  cancel(sessionId: string): void {
    this.#rpc.notify('session/cancel', { sessionId });
  }

  /** `turnedDown` names the one reason, a missing login aside, for which this request can be refused. */
  request<Result>(method: string, params: object, turnedDown?: 'lost_conversation' | 'bad_model'): Promise<Result> {
    return this.#rpc.request<Result>(method, params).catch(async (error: Error) => {
      const better = await this.#program.explain?.(error, this.#child.stderrTail());
      if (better || error instanceof CrewError) throw better ?? error;
      if (!(error instanceof RpcError)) throw failure('agent_failed', this.vendor, messageOf(error));
      const kind = error.code === AUTH_REQUIRED ? 'not_logged_in' : (turnedDown ?? kindOfStatus(error.code));
      throw failure(kind, this.vendor, detailOf(error));
    });
  }
}
