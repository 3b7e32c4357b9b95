import type { ConversationSetup, Emit } from '../agents/agent.ts';
import { tooMuchOutput } from '../agents/cli-process.ts';
import { lanesOf, ownFieldsFor, type Worker, workerNamed } from '../agents/workers.ts';
import { maxOutput } from '../config/environment.ts';
import { CrewError, type ErrorCode } from '../system/errors.ts';
import type { Workspace } from '../workspace/workspace.ts';
import { crewLinks, type OpenCrewLink } from './crew-link.ts';
import type { Job } from './job.ts';
import type { Mailbox } from './mailbox.ts';
import type { TaskSpec } from './record.ts';
import { leastBusy, type Slot, takeSlot } from './slots.ts';
import { jobFolder } from './store.ts';
import { recordEvents } from './turn-events.ts';
import { dropSpare, keepForFollowUp, mayKeepWarm, type Opened, openConversation, openSpare } from './warm.ts';

const FALLBACK_CAUSES: Partial<Record<ErrorCode, string>> = {
  no_connection: 'was unreachable',
  not_installed: 'is not installed',
  not_logged_in: 'is not logged in',
  bad_key: 'had its key rejected',
  quota: 'was out of quota',
};

/** By then a real model is thinking, so opening the next spare slows nothing down. */
const SPARE_AFTER_MS = 2000;

export type Place = Pick<Workspace, 'folder' | 'toCopy' | 'toProject'>;

/** A job's side of a conversation for one run: who does the work, in which slot, and who takes over. */
export class Dialogue {
  worker: Worker;

  readonly #job: Job;
  readonly #spec: TaskSpec;
  readonly #mailbox: Mailbox;
  readonly #tried = new Set<string | undefined>();
  readonly #ended = new AbortController();
  /** A follow-up belongs to the conversation it continues, so nobody else may take it. */
  readonly #isFollowUp: boolean;
  /** All that was said to the agent, for a fallback to start from. */
  readonly #prompts: string[] = [];
  #slot?: Slot;
  #waits = 0;
  #open?: { opened: Opened; setup: ConversationSetup };
  #crew?: OpenCrewLink;

  constructor(job: Job, spec: TaskSpec, worker: Worker, mailbox: Mailbox) {
    this.worker = worker;
    this.#job = job;
    this.#spec = spec;
    this.#mailbox = mailbox;
    this.#isFollowUp = job.record.session !== undefined;
    job.signal.addEventListener('abort', () => void this.#open?.opened.conversation.close(), { once: true });
  }

  async takeSlot(): Promise<void> {
    const lanes = await lanesOf(this.worker).catch((error: unknown) => this.#fallBack(error));
    if (!lanes) return;
    const isBusy = !leastBusy(lanes);
    if (isBusy && this.worker.profile?.fallbackWhenBusy && this.#switchToFallback('was busy')) return this.takeSlot();
    this.#slot = await takeSlot(lanes, this.#job.signal);
    // A server that died during the wait frees its slots fastest, and would take the whole queue.
    if (isBusy && lanes.length > 1 && (await this.#laneIsDown())) await this.#changeSlot();
  }

  /** True only where the worker's pool has another server that is up. */
  async #laneIsDown(): Promise<boolean> {
    return !(await lanesOf(this.worker)).some(({ name }) => name === this.#slot?.lane.name);
  }

  async #changeSlot(): Promise<void> {
    await this.#disconnect();
    this.#slot?.release();
    await this.takeSlot();
  }

  /** Sends the prompt with any waiting messages, and gives the answer. */
  async turn(prompt: string, place: Place): Promise<string> {
    for (let unsent = this.#prompts.length, next = prompt; ; next = '') {
      try {
        const open = await this.#connect(place);
        this.#prompts.push(...[next, ...this.#mailbox.collect().map(place.toCopy)].filter(Boolean));
        return await this.#exchange(open.opened, open.setup, this.#prompts.slice(unsent).join('\n\n'), place);
      } catch (error) {
        if (error instanceof CrewError && error.code === 'no_connection' && (await this.#laneIsDown())) {
          this.#job.note(`${this.#slot?.lane.name} went down, so another server of the pool went on.`);
          this.#job.progress({ activity: 'moving to another server' });
          await this.#changeSlot();
        } else {
          await this.#fallBack(error);
          unsent = 0;
        }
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
      const answering = conversation.turn(prompt, emit);
      const steer = conversation.steer?.bind(conversation);
      this.#mailbox.steer = steer && ((message) => steer(place.toCopy(message)));
      const answer = await answering;
      this.#mailbox.confirm();
      job.signal.throwIfAborted();
      if (Buffer.byteLength(answer) > maxOutput()) throw tooMuchOutput(maxOutput());
      if (answer.trim()) return place.toProject(answer);
      throw new CrewError('empty_answer', `${agent.title} gave an empty answer.`, 'Ask again, or use another agent.');
    } finally {
      clearTimeout(spareTimer);
      this.#mailbox.steer = undefined;
      events.flush();
    }
  }

  async #connect({ folder }: Place): Promise<{ opened: Opened; setup: ConversationSetup }> {
    if (this.#open?.opened.conversation.isOpen()) return this.#open;
    await this.#disconnect();
    const { record } = this.#job;
    const spec = this.#spec;
    const { agent, profile, config } = this.worker;
    if (spec.crewTools) {
      this.#crew = await crewLinks.open?.({
        job: this.#job,
        spec,
        folder,
        mayDelegate: record.depth < config.maxDepth,
        askLead: (question, signal) => this.#mailbox.ask(question, signal),
        withoutSlot: (wait) => this.#withoutSlot(wait),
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
      lane: this.#slot?.lane.name ?? agent.name,
      resume: record.session,
      crew: this.#crew,
      jobFolder: jobFolder(record.id),
    };
    this.#open = { setup, opened: await openConversation(agent, setup, record.id) };
    return this.#open;
  }

  async #withoutSlot<T>(wait: () => Promise<T>): Promise<T> {
    const lane = this.#slot?.lane;
    this.#waits++;
    this.#slot?.release();
    try {
      return await wait();
    } finally {
      if (--this.#waits === 0 && lane) {
        const slot = await takeSlot([lane], this.#ended.signal);
        this.#slot?.release();
        this.#slot = slot;
        if (this.#waits > 0 || this.#ended.signal.aborted) slot.release();
      }
    }
  }

  /** Hands the job to the configured fallback, or throws `error` on. */
  async #fallBack(error: unknown): Promise<undefined> {
    const cause = error instanceof CrewError ? FALLBACK_CAUSES[error.code] : undefined;
    if (!cause || this.#job.signal.aborted || !this.#switchToFallback(cause)) throw error;
    await this.#changeSlot();
  }

  #switchToFallback(cause: string): boolean {
    const { name, profile, config } = this.worker;
    this.#tried.add(name);
    if (!profile?.fallback || this.#isFollowUp || this.#tried.has(profile.fallback)) return false;
    const next = workerNamed(profile.fallback, config);
    // A fallback must not widen what the task was granted.
    if (next.usesProjectSettings && !this.worker.usesProjectSettings) return false;
    this.worker = next;
    this.#spec.model = undefined;
    this.#job.note(`${name} ${cause}, so ${next.name} took over.`);
    const model = next.profile?.model;
    this.#job.save({ agent: next.agent.name, worker: next.name, model, session: undefined, stderr: undefined });
    return true;
  }

  async #disconnect(): Promise<void> {
    await this.#open?.opened.conversation.close();
    this.#crew?.close();
    this.#open = undefined;
  }

  /** After a run that went well the conversation may stay open for a follow-up, with a spare beside it. */
  async close(wentWell: boolean): Promise<void> {
    this.#ended.abort();
    const { agent } = this.worker;
    const open = this.#open;
    if (open && wentWell && !this.#spec.isolated && !this.#job.signal.aborted && mayKeepWarm(agent, open.setup)) {
      this.#open = undefined;
      keepForFollowUp(open.opened, open.setup, this.#job.record.id);
      // Starting a process blocks for milliseconds, so the reply goes first.
      void this.#job.finished.then(() => setTimeout(() => openSpare(agent, open.setup), 3).unref());
    }
    await Promise.all([this.#disconnect(), open && !wentWell && dropSpare(agent, open.setup)]);
    this.#slot?.release();
  }
}
