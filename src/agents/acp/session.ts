import type {
  ContentBlock,
  McpServer,
  NewSessionResponse,
  PromptRequest,
  SessionUpdate,
  ToolCallUpdate,
} from '@agentclientprotocol/sdk';
import type { Sandbox } from '../../sandbox/sandbox.ts';
import { CrewError } from '../../system/errors.ts';
import type { ConversationSetup, Emit, Image } from '../agent.ts';
import { takesNoImages } from '../failures.ts';
import type { Patience } from '../patience.ts';
import type { Connection } from '../process/conversation.ts';
import { turnSandbox } from '../process/view.ts';
import type { AcpClient } from './client.ts';
import { permissionAnswer } from './permissions.ts';
import { Turn, type TurnResult } from './turn.ts';

/** All that differs between the sessions of ACP agents. */
export interface SessionRules {
  mcpServers?: McpServer[];
  /** A model to choose once the session exists, where no flag does. */
  model?: string;
  /** For the lead, with every turn. */
  note?: string;
  patience: Patience;
  permits(call: ToolCallUpdate, sandbox: Sandbox, sessionId: string): boolean;
  /** What the model is told ahead of the first prompt. */
  preamble(): string;
  /** Sees each update. Throws to end the turn. */
  watch?(update: SessionUpdate, turn: Turn): void;
  /** Runs around each turn. Throws if the turn only seemed to end well. */
  checked?(run: () => Promise<string>, sessionId: string, turn: Turn): Promise<string>;
}

/** `models` is older than `configOptions`, and still what Gemini CLI sends. */
type OpenedSession = Partial<NewSessionResponse> & { models?: { availableModels: { modelId: string }[] } };

const imageBlock = ({ mediaType, bytes }: Image): ContentBlock => ({
  type: 'image',
  mimeType: mediaType,
  data: bytes.toString('base64'),
});

export class AcpSession implements Connection {
  about: Connection['about'];
  ranCommand = false;
  readonly #client: AcpClient;
  readonly #rules: SessionRules;
  readonly #setup: ConversationSetup;
  #id = '';
  #model: string | undefined;
  #isFirst: boolean;
  #prompting: Promise<TurnResult> | undefined;

  constructor(client: AcpClient, rules: SessionRules, setup: ConversationSetup) {
    this.#client = client;
    this.#rules = rules;
    this.#setup = setup;
    this.#isFirst = !setup.resume;
  }

  /** Brings it to where it could take a prompt, which spends no tokens. */
  async open(): Promise<this> {
    const client = this.#client;
    const { folder, resume } = this.#setup;
    const { mcpServers = [], model } = this.#rules;
    const place = { cwd: folder, mcpServers };
    const opened = resume
      ? await client.request<OpenedSession | null>('session/load', { ...place, sessionId: resume }, 'lost_conversation')
      : await client.request<OpenedSession>('session/new', place);
    const sessionId = resume ?? opened?.sessionId ?? '';
    const option = opened?.configOptions?.find(({ category }) => category === 'model');
    if (model && option) {
      await client.request('session/set_config_option', { sessionId, configId: option.id, value: model }, 'bad_model');
    } else if (model) {
      await client.request('session/set_model', { sessionId, modelId: model }, 'bad_model');
    }
    const select = option?.type === 'select' ? option : undefined;
    const offered = select?.options.flatMap((entry) => ('group' in entry ? entry.options : [entry]));
    this.#id = sessionId;
    this.#model = model ?? select?.currentValue;
    this.about = {
      version: client.handshake.agentInfo?.version,
      models: offered?.map(({ value }) => value) ?? opened?.models?.availableModels.map(({ modelId }) => modelId),
    };
    return this;
  }

  async turn(prompt: string, emit: Emit, images: Image[] = []): Promise<string> {
    const { vendor, handshake } = this.#client;
    const { note, checked } = this.#rules;
    if (images.length > 0 && !handshake.agentCapabilities?.promptCapabilities?.image) throw takesNoImages(vendor.title);
    emit({ type: 'session', id: this.#id });
    if (this.#model) emit({ type: 'model', name: this.#model });
    if (note) emit({ type: 'note', text: note });
    // An agent runs a prompt that opens with one of these as a command of its own.
    const opening = this.#isFirst ? this.#rules.preamble() : /^\s*[/$]/.test(prompt) ? 'Task:\n' : '';
    this.#isFirst = false;
    const texts = [opening, prompt].filter(Boolean).map((text): ContentBlock => ({ type: 'text', text }));
    const turn = new Turn(emit, this.#setup.folder);
    const run = async (): Promise<string> =>
      turn.finish(await this.#prompt([...texts, ...images.map(imageBlock)], turn), vendor);
    try {
      return await (checked ? checked(run, this.#id, turn) : run());
    } finally {
      this.ranCommand ||= turn.ranCommand;
    }
  }

  /** Ends the running turn, if there is one, and leaves the process's other sessions alone. */
  async cancel(): Promise<void> {
    this.#client.listeners.delete(this.#id);
    if (!this.#prompting) return;
    this.#client.cancel(this.#id);
    await this.#prompting.catch(() => {});
  }

  #prompt(prompt: ContentBlock[], turn: Turn): Promise<TurnResult> {
    const { listeners } = this.#client;
    const { watch, permits, patience } = this.#rules;
    const sandbox = turnSandbox(this.#setup);
    const request: PromptRequest = { sessionId: this.#id, prompt };
    return new Promise<TurnResult>((resolve, reject) => {
      listeners.set(this.#id, {
        update(update) {
          // Thrown any further, it would end every session of the process.
          try {
            watch?.(update, turn);
            if (turn.take(update)) patience.replied();
          } catch (error) {
            reject(error);
          }
        },
        async decide(asked) {
          const call = turn.whole(asked.toolCall);
          const granted = permits(call, await sandbox(), request.sessionId);
          if (!granted) turn.refuse(call);
          return permissionAnswer(asked, granted && listeners.has(request.sessionId));
        },
      });
      this.#prompting = this.#client.request<TurnResult>('session/prompt', request).finally(() => {
        this.#prompting = undefined;
      });
      this.#prompting.then(resolve, (error) => reject(error instanceof CrewError ? patience.gaveUp(error) : error));
    }).finally(() => listeners.delete(this.#id));
  }
}
