import type { Conversation, ConversationSetup, Emit } from '../../agents/agent.ts';
import { tooMuchOutput } from '../../agents/process/cli.ts';
import { ownFieldsFor, type Worker } from '../../agents/workers.ts';
import { maxOutput } from '../../config/environment.ts';
import { CrewError } from '../../system/errors.ts';
import type { Workspace } from '../../workspace/workspace.ts';
import type { OpenCrewLink } from '../caller.ts';
import type { Job } from '../job.ts';
import type { TaskSpec } from '../state.ts';
import { jobFolder } from '../store/files.ts';
import { Assignment } from './assignment.ts';
import { recordEvents } from './events.ts';
import type { Mailbox } from './inbox.ts';
import { dropSpare, keepWarm, mayKeepWarm, type Opened, openConversation, openSpare } from './warm.ts';

/** By then a real model is thinking, so opening the next spare slows nothing down. */
const SPARE_AFTER_MS = 2000;

export type Place = Pick<Workspace, 'folder' | 'toCopy' | 'toProject'>;

/** A job's side of a conversation for one run. */
export class Dialogue {
  readonly #job: Job;
  readonly #spec: TaskSpec;
  readonly #mailbox: Mailbox;
  readonly #assignment: Assignment;
  readonly #closed = new AbortController();
  /** All that was said to the agent, for a fallback to start from. */
  readonly #prompts: string[] = [];
  /** What joined a running turn. Its own conversation holds it already. */
  readonly #steered: string[] = [];
  #open?: { opened: Opened; setup: ConversationSetup };
  #crew?: OpenCrewLink;

  constructor(job: Job, spec: TaskSpec, worker: Worker, mailbox: Mailbox) {
    this.#job = job;
    this.#spec = spec;
    this.#mailbox = mailbox;
    this.#assignment = new Assignment(job, spec, worker);
    job.signal.addEventListener('abort', () => void this.#open?.opened.conversation.close(), { once: true });
  }

  get worker(): Worker {
    return this.#assignment.worker;
  }

  takeSlot(): Promise<void> {
    return this.#assignment.takeSlot();
  }

  /** Sends the prompt with any waiting messages, and gives the answer. */
  async turn(prompt: string, place: Place): Promise<string> {
    for (let unsent = this.#prompts.length, next = prompt; ; next = '') {
      try {
        const open = await this.#connect(place);
        this.#prompts.push(...[next, ...this.#mailbox.collect().map(place.toCopy)].filter(Boolean));
        return await this.#exchange(open.opened, open.setup, this.#prompts.slice(unsent).join('\n\n'), place);
      } catch (error) {
        if ((await this.#assignment.reassign(error)) === 'another worker') {
          this.#prompts.push(...this.#steered.splice(0));
          unsent = 0;
        }
        await this.#disconnect();
        await this.takeSlot();
      }
    }
  }

  async #exchange({ conversation }: Opened, setup: ConversationSetup, prompt: string, place: Place): Promise<string> {
    const job = this.#job;
    const { agent } = this.worker;
    job.signal.throwIfAborted();
    const events = recordEvents(job, place.toProject);
    const emit: Emit = (event) => {
      if (event.type === 'text' || event.type === 'step') this.#mailbox.confirm();
      events.emit(event);
    };
    const spareTimer = setTimeout(() => this.#spec.isolated || openSpare(agent, setup), SPARE_AFTER_MS);
    try {
      job.progress({ activity: 'thinking' });
      this.#mailbox.beginTurn((message) => this.#steer(conversation, place.toCopy(message)));
      const answer = await conversation.turn(prompt, emit).finally(() => this.#mailbox.endTurn());
      this.#mailbox.confirm();
      job.signal.throwIfAborted();
      if (Buffer.byteLength(answer) > maxOutput()) throw tooMuchOutput(maxOutput());
      if (answer.trim()) return place.toProject(answer);
      throw new CrewError('empty_answer', `${agent.title} gave an empty answer.`, 'Ask again, or use another agent.');
    } finally {
      clearTimeout(spareTimer);
      events.flush();
    }
  }

  async #steer(conversation: Conversation, message: string): Promise<boolean> {
    const isDelivered = (await conversation.steer?.(message)) ?? false;
    if (isDelivered) this.#steered.push(message);
    return isDelivered;
  }

  async #connect({ folder }: Place): Promise<{ opened: Opened; setup: ConversationSetup }> {
    if (this.#open?.opened.conversation.isOpen()) return this.#open;
    await this.#disconnect();
    const { record } = this.#job;
    const spec = this.#spec;
    const { agent, profile, config } = this.worker;
    if (spec.crewTools) {
      this.#crew = await this.#job.caller.openCrewLink({
        job: this.#job,
        spec,
        folder,
        gone: this.#closed.signal,
        mayDelegate: record.depth < config.maxDepth,
        askLead: (question, signal) => this.#mailbox.ask(question, signal),
        withoutSlot: (wait, deadline) => this.#assignment.slot.lendDuring(wait, deadline),
      });
    }
    const setup: ConversationSetup = {
      folder,
      project: spec.userFolder,
      // A CLI has the named files in its prompt, and a spare is opened before they are known.
      rights: agent.startupFiles ? { ...spec.rights, files: [] } : spec.rights,
      model: spec.model ?? profile?.model,
      own: ownFieldsFor(agent, spec.own),
      profile,
      config,
      backend: this.#assignment.slot.backend?.name ?? agent.name,
      resume: record.session,
      crew: this.#crew,
      jobFolder: jobFolder(record.id),
    };
    this.#open = { setup, opened: await openConversation(agent, setup, record.id) };
    return this.#open;
  }

  async #disconnect(): Promise<void> {
    await this.#open?.opened.conversation.close();
    this.#crew?.close();
    this.#open = undefined;
  }

  /** After a run that went well the conversation may stay open for a follow-up, with a spare beside it. */
  async close(wentWell: boolean): Promise<void> {
    this.#closed.abort();
    const { agent } = this.worker;
    const open = this.#open;
    if (open && wentWell && !this.#spec.isolated && !this.#job.signal.aborted && mayKeepWarm(agent, open.setup)) {
      this.#open = undefined;
      keepWarm(open.opened, this.#job.record.id);
      // Starting a process blocks for milliseconds, so the reply goes first.
      void this.#job.finished.then(() => setTimeout(() => openSpare(agent, open.setup), 3).unref());
    }
    await Promise.all([this.#disconnect(), open && !wentWell && dropSpare(agent, open.setup)]);
    this.#assignment.slot.leave();
  }
}
