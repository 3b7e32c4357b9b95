import { CrewError, messageOf } from '../../system/errors.ts';
import type { Child, Command } from '../../system/processes.ts';
import type { ConversationSetup, Emit } from '../agent.ts';
import { failure, kindOfStatus, type Vendor } from '../failures.ts';
import { endedEarly } from '../process/cli.ts';
import type { Connection, Launcher } from '../process/conversation.ts';
import { connectRpc, type Rpc, RpcError } from '../process/json-rpc.ts';
import { permissionAnswer } from './permissions.ts';
import {
  AUTH_REQUIRED,
  type Handshake,
  type McpServer,
  type OpenedSession,
  type PermissionRequest,
  type ToolCall,
  type TurnResult,
  type Update,
} from './protocol.ts';
import { Turn } from './turn.ts';

/** All that differs between ACP agents, for one conversation. */
export interface AcpLaunch {
  vendor: Vendor;
  command: Command;
  mcpServers?: McpServer[];
  /** A model to choose once the session exists, where no flag does. */
  model?: string;
  /** For the lead, with every turn. */
  note?: string;
  permits(call: ToolCall): boolean;
  /** Runs before each turn. Gives text that must go ahead of the prompt. */
  prepareTurn(prompt: string, isFirst: boolean): string;
  /** Runs after a turn that ended normally. Throws if it only seemed to. */
  checkTurn?(): void;
  /** Sees each update and each line that is not JSON. Throws to end the conversation. */
  watch?(event: Update | string): void;
  /** A better name for an error answer, or for an exit, than the general one. */
  explain?(error: Error, stderr: string): Promise<CrewError | undefined>;
}

const detailOf = (error: RpcError): string => (error.data as { details?: string } | null)?.details ?? error.message;

class AcpConnection implements Connection {
  version?: string;
  private readonly rpc: Rpc;
  private sessionId = '';
  private model?: string;
  private isFirst: boolean;
  /** Absent between turns, so that the history that a loaded session replays is dropped. */
  private current?: Turn;

  constructor(
    private readonly child: Child,
    private readonly launch: AcpLaunch,
    private readonly setup: ConversationSetup,
  ) {
    this.isFirst = !setup.resume;
    this.rpc = connectRpc(child, {
      onText: launch.watch,
      onNotification: (method, params) => {
        if (method !== 'session/update' || !this.current) return;
        const { update } = params as { update: Update };
        launch.watch?.(update);
        this.current.take(update);
      },
      onRequest: (method, params) =>
        method === 'session/request_permission' ? this.decide(params as PermissionRequest) : undefined,
      whyEnded: () => endedEarly(launch.vendor.title, child, setup.folder),
    });
  }

  async open(): Promise<void> {
    const { folder, resume } = this.setup;
    const { mcpServers = [], model } = this.launch;
    const handshake = await this.request<Handshake>('initialize', { protocolVersion: 1, clientCapabilities: {} });
    this.version = handshake.agentInfo?.version;
    const place = { cwd: folder, mcpServers };
    const opened = resume
      ? await this.request<OpenedSession | null>('session/load', { ...place, sessionId: resume }, 'lost_conversation')
      : await this.request<OpenedSession>('session/new', place);
    const sessionId = resume ?? opened?.sessionId ?? '';
    const option = opened?.configOptions?.find(({ category }) => category === 'model');
    if (model && option) {
      await this.request('session/set_config_option', { sessionId, configId: option.id, value: model }, 'bad_model');
    } else if (model) {
      await this.request('session/set_model', { sessionId, modelId: model }, 'bad_model');
    }
    this.sessionId = sessionId;
    this.model = model ?? option?.currentValue;
  }

  async turn(prompt: string, emit: Emit): Promise<string> {
    const { launch, sessionId, model } = this;
    emit({ type: 'session', id: sessionId });
    if (model) emit({ type: 'model', name: model });
    if (launch.note) emit({ type: 'note', text: launch.note });
    const texts = [launch.prepareTurn(prompt, this.isFirst), prompt].filter(Boolean);
    this.isFirst = false;
    this.current = new Turn(emit, this.setup.folder);
    try {
      const blocks = texts.map((text) => ({ type: 'text', text }));
      const result = await this.request<TurnResult>('session/prompt', { sessionId, prompt: blocks });
      const answer = this.current.finish(result, launch.vendor);
      launch.checkTurn?.();
      return answer;
    } finally {
      this.current = undefined;
    }
  }

  private decide(request: PermissionRequest): object {
    const call = this.current?.whole(request.toolCall);
    const granted = call !== undefined && this.launch.permits(call);
    if (call && !granted) this.current?.refuse(call);
    return permissionAnswer(request, granted);
  }

  /** `turnedDown` names the one reason, a missing login aside, for which this request can be refused. */
  private async request<Result>(
    method: string,
    params: object,
    turnedDown?: 'lost_conversation' | 'bad_model',
  ): Promise<Result> {
    const { vendor, explain } = this.launch;
    return this.rpc.request<Result>(method, params).catch(async (error: Error) => {
      const better = await explain?.(error, this.child.stderrTail());
      if (better || error instanceof CrewError) throw better ?? error;
      if (!(error instanceof RpcError)) throw failure('agent_failed', vendor, messageOf(error));
      const kind = error.code === AUTH_REQUIRED ? 'not_logged_in' : (turnedDown ?? kindOfStatus(error.code));
      throw failure(kind, vendor, detailOf(error));
    });
  }
}

/** Starts an ACP agent and brings it to where it could take a prompt, which spends no tokens. */
export async function connectAcp(launcher: Launcher, launch: AcpLaunch, setup: ConversationSetup): Promise<Connection> {
  const session = new AcpConnection(launcher.start(launch.command), launch, setup);
  await session.open();
  return session;
}
