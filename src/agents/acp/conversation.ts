import { CrewError, messageOf, toCrewError } from '../../system/errors.ts';
import { type Child, type Command, startProcess } from '../../system/processes.ts';
import type { Conversation, ConversationSetup, Emit } from '../agent.ts';
import { endedEarly } from '../cli-process.ts';
import { failure, kindOfStatus, type Vendor } from '../failures.ts';
import { connectRpc, type Rpc, RpcError } from '../json-rpc.ts';
import { permissionAnswer } from './permissions.ts';
import {
  AUTH_REQUIRED,
  type Handshake,
  type McpServer,
  type PermissionRequest,
  type Session,
  type ToolCall,
  type TurnResult,
  type Update,
} from './protocol.ts';
import { Turn } from './turn.ts';

/** All that differs between ACP agents, for one conversation. */
export interface AcpLaunch {
  command: Command;
  mcpServers?: McpServer[];
  /** A model to choose once the session exists, where no flag does. */
  model?: string;
  /** For the lead, with every turn. */
  note?: string;
  permits(call: ToolCall): boolean;
  /** Runs before each turn. Gives text that must go ahead of the prompt. */
  prepareTurn?(prompt: string, isFirst: boolean): string;
  /** Sees each update and each line that is not JSON. Throws to end the conversation. */
  watch?(event: Update | string): void;
  /** A better name for an error answer, or for an exit, than the general one. */
  explain?(error: Error, stderr: string): Promise<CrewError | undefined>;
  /** Runs once its processes have ended. */
  cleanUp?(): void;
}

interface Connection {
  launch: AcpLaunch;
  child: Child;
  rpc: Rpc;
}

/** A program that is no ACP agent never answers. */
const START_LIMIT_MS = 90_000;

const detailOf = (error: RpcError): string => (error.data as { details?: string } | null)?.details ?? error.message;

export class AcpConversation implements Conversation {
  /** The agent's version, known once it has started. */
  version?: string;
  /** Settles once it could take a prompt, having spent no tokens. */
  readonly ready: Promise<Connection & { sessionId: string; model?: string }>;
  private connection?: Connection;
  /** Absent between turns, so that the history that a loaded session replays is dropped. */
  private current?: Turn;
  private isFirst: boolean;
  private closed = false;

  constructor(
    private readonly vendor: Vendor,
    private readonly setup: ConversationSetup,
    prepare: () => Promise<AcpLaunch>,
  ) {
    this.isFirst = !setup.resume;
    this.ready = prepare()
      .then((launch) => this.openSession(this.connect(launch)))
      .catch(async (error: Error) => {
        await this.close();
        throw await this.named(error);
      });
    this.ready.catch(() => {});
  }

  async turn(prompt: string, emit: Emit): Promise<string> {
    try {
      const { launch, rpc, sessionId, model } = await this.ready;
      if (!this.setup.resume) emit({ type: 'session', id: sessionId });
      if (model) emit({ type: 'model', name: model });
      if (launch.note) emit({ type: 'note', text: launch.note });
      const texts = [launch.prepareTurn?.(prompt, this.isFirst), prompt].filter(Boolean);
      this.isFirst = false;
      this.current = new Turn(emit, this.setup.folder);
      const request = { sessionId, prompt: texts.map((text) => ({ type: 'text', text })) };
      const result = await rpc.request<TurnResult>('session/prompt', request).catch(async (error: Error) => {
        throw await this.named(error);
      });
      return this.current.finish(result, this.vendor);
    } catch (error) {
      const stderr = this.connection?.child.stderrTail();
      if (stderr) emit({ type: 'stderr', text: stderr });
      throw toCrewError(error);
    } finally {
      this.current = undefined;
    }
  }

  isOpen(): boolean {
    return !this.closed && (this.connection?.child.isRunning() ?? true);
  }

  async close(): Promise<void> {
    this.closed = true;
    await this.connection?.child.stop();
  }

  private connect(launch: AcpLaunch): Connection {
    if (this.closed) {
      launch.cleanUp?.();
      throw failure('agent_failed', this.vendor, 'it was stopped as it started');
    }
    const child = startProcess(launch.command);
    child.exited.then(launch.cleanUp).catch(() => {});
    const rpc = connectRpc(child, {
      onText: launch.watch,
      onNotification: (method, params) => {
        if (method !== 'session/update' || !this.current) return;
        const { update } = params as { update: Update };
        launch.watch?.(update);
        this.current.take(update);
      },
      onRequest: (method, params) =>
        method === 'session/request_permission' ? this.decide(params as PermissionRequest, launch) : undefined,
      whyEnded: () => endedEarly(this.vendor.title, child, this.setup.folder),
    });
    this.connection = { launch, child, rpc };
    return this.connection;
  }

  private decide(request: PermissionRequest, launch: AcpLaunch): object {
    const call = this.current?.whole(request.toolCall);
    const granted = call !== undefined && launch.permits(call);
    if (call && !granted) this.current?.refuse(call);
    return permissionAnswer(request, granted);
  }

  private async openSession(connection: Connection): AcpConversation['ready'] {
    const { rpc, launch, child } = connection;
    const { folder, resume } = this.setup;
    const limit = setTimeout(child.stop, START_LIMIT_MS);
    try {
      const handshake = await rpc.request<Handshake>('initialize', { protocolVersion: 1, clientCapabilities: {} });
      this.version = handshake.agentInfo?.version;
      const place = { cwd: folder, mcpServers: launch.mcpServers ?? [] };
      const session = resume
        ? await rpc
            .request<Session | null>('session/load', { ...place, sessionId: resume })
            .catch(this.failAs('lost_conversation'))
        : await rpc.request<Session>('session/new', place);
      const sessionId = resume ?? session?.sessionId ?? '';
      const option = session?.configOptions?.find(({ category }) => category === 'model');
      if (launch.model) {
        const choice = option
          ? rpc.request('session/set_config_option', { sessionId, configId: option.id, value: launch.model })
          : rpc.request('session/set_model', { sessionId, modelId: launch.model });
        await choice.catch(this.failAs('bad_model'));
      }
      return { ...connection, sessionId, model: launch.model ?? option?.currentValue };
    } finally {
      clearTimeout(limit);
    }
  }

  /** For a request that, but for a missing login, can be turned down for one reason only. */
  private failAs(kind: 'lost_conversation' | 'bad_model'): (error: Error) => never {
    return (error) => {
      const isTurnedDown = error instanceof RpcError && error.code !== AUTH_REQUIRED;
      throw isTurnedDown ? failure(kind, this.vendor, detailOf(error)) : error;
    };
  }

  private async named(error: Error): Promise<CrewError> {
    const better = await this.connection?.launch.explain?.(error, this.connection.child.stderrTail());
    if (better) return better;
    if (error instanceof CrewError) return error;
    if (!(error instanceof RpcError)) return failure('agent_failed', this.vendor, messageOf(error));
    const kind = error.code === AUTH_REQUIRED ? 'not_logged_in' : kindOfStatus(error.code);
    return failure(kind, this.vendor, detailOf(error));
  }
}
