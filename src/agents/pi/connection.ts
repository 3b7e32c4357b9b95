import { randomUUID } from 'node:crypto';
import { LateSecrets } from '../../sandbox/late-secrets.ts';
import { CrewError, toCrewError } from '../../system/errors.ts';
import type { Child } from '../../system/processes.ts';
import type { ConversationSetup, Emit, Image } from '../agent.ts';
import { failure, takesNoImages } from '../failures.ts';
import { Patience } from '../patience.ts';
import { endedEarly, readEvents, requireProgram, unsupportedVersion, versionOf } from '../process/cli.ts';
import { mayRunCommands, SHELL_NEEDS_ALLOWING } from '../process/confined.ts';
import type { Connection, Launcher } from '../process/conversation.ts';
import { sandboxOf } from '../process/view.ts';
import { PI, piCommand } from './launch.ts';
import { type PiEvent, PiTurn, piFailure, textOf } from './turn.ts';

/** Pi would expand a text that opens with this into one of the user's skills. */
const asText = (message: string): string => (message.startsWith('/skill:') ? `Task:\n${message}` : message);

async function whyEnded(child: Child, folder: string): Promise<CrewError> {
  const general = await endedEarly(PI.title, child, folder);
  const stderr = child.stderrTail();
  if (/^SyntaxError/m.test(stderr)) {
    return new CrewError(
      'not_installed',
      'Pi cannot start on this Node.',
      'Put Node 22.19 or later first on the PATH.',
    );
  }
  const unknownFlag = /Unknown options?: .*/.exec(stderr)?.[0];
  if (unknownFlag) return unsupportedVersion(PI, await versionOf(requireProgram(PI)), unknownFlag);
  const named = piFailure(/^Error: (.*)/m.exec(stderr)?.[1] ?? '');
  return named.code === 'agent_failed' ? general : named;
}

class PiConnection implements Connection {
  /** Pi would drop an image that its model cannot see. */
  takesImages = false;
  private readonly patience: Patience;
  private ranCommand = false;
  private lastId = 0;
  /** Who waits for a response, by its id, or for an event, by its type. Told of an error if Pi ends first. */
  private readonly waiting = new Map<string | undefined, (outcome: PiEvent | Error) => void>();
  private endedWith?: Error;
  private current?: PiTurn;
  private readonly steered: { text: string; queued: Promise<unknown>; settle(delivered: boolean): void }[] = [];

  constructor(
    private readonly child: Child,
    private readonly setup: ConversationSetup,
    private readonly sessionId: string,
    private readonly secrets: LateSecrets,
  ) {
    this.patience = new Patience(Boolean(setup.resume));
    this.read()
      .catch(toCrewError)
      .then(async (reason) => {
        await child.stop();
        this.endedWith = reason;
        for (const tell of this.waiting.values()) tell(reason);
      });
  }

  async turn(prompt: string, emit: Emit, shown: Image[] = []): Promise<string> {
    if (shown.length > 0 && !this.takesImages) throw takesNoImages("Pi's model");
    const images = shown.map(({ mediaType, bytes }) => ({
      type: 'image',
      mimeType: mediaType,
      data: bytes.toString('base64'),
    }));
    try {
      emit({ type: 'session', id: this.sessionId });
      if (this.setup.rights.write && !mayRunCommands(this.setup)) emit({ type: 'note', text: SHELL_NEEDS_ALLOWING });
      const turn = new PiTurn(emit, this.patience);
      this.current = turn;
      // `agent_end` comes after every retry; only this event ends the run.
      await Promise.all([
        this.next('agent_settled'),
        this.request({ type: 'prompt', message: asText(prompt), images }),
      ]);
      this.ranCommand = turn.ranCommand;
      return turn.answer();
    } finally {
      this.current = undefined;
      await this.takeBackUnread();
    }
  }

  mustEnd = (): boolean => this.ranCommand;

  steer(message: string): Promise<boolean> {
    if (!this.current) return Promise.resolve(false);
    const text = asText(message);
    const queued = this.request({ type: 'steer', message: text }).catch(() => {});
    return new Promise((settle) => this.steered.push({ text, queued, settle }));
  }

  private async read(): Promise<Error> {
    for await (const line of readEvents(this.child)) {
      if (typeof line === 'string') continue;
      const event = line as PiEvent;
      if (event.type === 'extension_ui_request' && event.method === 'input') await this.judge(event);
      this.current?.take(event);
      if (event.type === 'message_end' && event.message?.role === 'user') this.markRead(textOf(event.message.content));
      const key = event.type === 'response' ? event.id : event.type;
      this.waiting.get(key)?.(event);
      this.waiting.delete(key);
    }
    return whyEnded(this.child, this.setup.folder);
  }

  private async judge({ id, title, placeholder = '' }: PiEvent): Promise<void> {
    const value = (await this.secrets.whyRefused(placeholder, title === 'write' || title === 'edit')) ?? '';
    this.child.stdin.write(`${JSON.stringify({ type: 'extension_ui_response', id, value })}\n`);
  }

  private next(key: string): Promise<PiEvent> {
    return new Promise((resolve, reject) => {
      if (this.endedWith) return reject(this.endedWith);
      this.waiting.set(key, (outcome) => (outcome instanceof Error ? reject(outcome) : resolve(outcome)));
    });
  }

  async request(command: { type: string; message?: string; images?: object[] }): Promise<PiEvent> {
    const id = String(++this.lastId);
    this.child.stdin.write(`${JSON.stringify({ id, ...command })}\n`);
    const response = await this.next(id);
    if (!response.success) throw piFailure(response.error ?? '');
    return response;
  }

  private markRead(text: string): void {
    const index = this.steered.findIndex((message) => message.text === text);
    if (index >= 0) this.steered.splice(index, 1)[0]?.settle(true);
  }

  /** A message that came too late for this run becomes the next turn, so Pi must not keep it too. */
  private async takeBackUnread(): Promise<void> {
    if (this.steered.length === 0) return;
    await Promise.all(this.steered.map(({ queued }) => queued));
    await this.request({ type: 'clear_queue' }).catch(this.child.stop);
    for (const { settle } of this.steered.splice(0)) settle(false);
  }
}

export async function connectPi(launcher: Launcher, setup: ConversationSetup): Promise<Connection> {
  const sessionId = setup.resume ?? randomUUID();
  const secrets = new LateSecrets(await sandboxOf(setup));
  const session = new PiConnection(
    launcher.start(await piCommand(launcher, setup, sessionId)),
    setup,
    sessionId,
    secrets,
  );
  const { data } = await session.request({ type: 'get_state' });
  if (!data?.model || data.model.provider === 'unknown') throw failure('not_logged_in', PI);
  session.takesImages = data.model.input?.includes('image') ?? false;
  return session;
}
