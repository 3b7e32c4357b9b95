import { setTimeout as sleep } from 'node:timers/promises';
import type { Conversation, ConversationSetup, Emit, Image } from '../../agents/agent.ts';
import { endsOnCallMarkup } from '../../agents/call-markup.ts';
import { Patience } from '../../agents/patience.ts';
import { tooMuchOutput } from '../../agents/process/cli.ts';
import { ownFieldsFor, type Worker } from '../../agents/workers.ts';
import { maxOutput } from '../../config/environment.ts';
import { filesThatWiden } from '../../sandbox/project.ts';
import { CrewError } from '../../system/errors.ts';
import type { Site, SpareCopy } from '../../workspace/index.ts';
import type { OpenCrewLink } from '../caller.ts';
import type { TaskRecord } from '../record.ts';
import { reviewerRights } from '../review/reviewer.ts';
import { jobFolder } from '../store/files.ts';
import { Assignment } from './assignment.ts';
import { recordEvents } from './events.ts';
import type { Inbox } from './inbox.ts';
import type { Run } from './run.ts';
import { stopIfOverBudget } from './tree.ts';
import type { KeyedConversation, SpareWriter } from './warm.ts';

/** By then a real model is thinking, so opening the next spare slows nothing down. */
const SPARE_AFTER_MS = 2000;

const FIRST_PAUSE_MS = 2000;
const LONGEST_PAUSE_MS = 60_000;
const GO_ON = 'The connection to the model failed and is back. Go on with the task from where you were.';
const CALL_AGAIN =
  'Your last tool call came as text, so nothing was run. Make it a real call. If you have finished, give your whole answer again, with any such markup in backticks.';
const MOST_CALLS_AS_TEXT = 3;

interface Open extends KeyedConversation {
  setup: ConversationSetup;
}

/** The turns of one run, with whichever worker has the job. */
export class Turns {
  readonly #run: Run<TaskRecord>;
  readonly #inbox: Inbox;
  readonly #assignment: Assignment;
  readonly #closed = new AbortController();
  /** Spans conversations, so that one fault is waited out for a limited time however often the CLI gives up. */
  readonly #patience = new Patience(true);
  /** All that was said to the agent, for a fallback to start from. */
  #prompts: string[] = [];
  #images: Image[] = [];
  /** What joined a running turn. Its own conversation holds it already. */
  #steered: string[] = [];
  #pauseMs = FIRST_PAUSE_MS;
  #open?: Open;
  #crew?: OpenCrewLink;
  /** Taken for this run, and not yet used or closed. */
  #spare?: SpareWriter;
  #spareCopy?: SpareCopy;

  constructor(run: Run<TaskRecord>, worker: Worker, inbox: Inbox) {
    this.#run = run;
    this.#inbox = inbox;
    this.#assignment = new Assignment(run, worker);
    run.signal.addEventListener('abort', () => void this.#open?.conversation.close(), { once: true });
  }

  get worker(): Worker {
    return this.#assignment.worker;
  }

  takeSlot(): Promise<void> {
    return this.#assignment.takeSlot();
  }

  /** Gives up its slot while `wait` runs, so that the job it waits for can have it. */
  withoutSlot<T>(wait: () => Promise<T>): Promise<T> {
    return this.#assignment.slot.lendDuring(wait, this.#run.signal);
  }

  /** For a new writer: a copy that was made ahead. Its CLI is used if it fits. */
  async takeSpareCopy(): Promise<SpareCopy | undefined> {
    const { job, record } = this.#run;
    if (!record.spec.isolated || record.work || !this.#mayHaveSpare) return undefined;
    this.#spare = await job.owner.conversations.takeWriter(this.worker.agent, record.folder, this.#run.signal);
    this.#spareCopy = this.#spare?.copy;
    return this.#spareCopy;
  }

  /** Sends the prompt with any waiting messages, and gives the answer. Only a conversation's first takes images. */
  async send(prompt: string, site: Site, images?: Image[]): Promise<string> {
    if (images) this.#images = images;
    let unsent = this.#prompts.length;
    if (prompt) this.#prompts.push(prompt);
    let callsAsText = 0;
    let reminder = GO_ON;
    for (;;) {
      stopIfOverBudget(this.#run, this.worker.config);
      this.#run.signal.throwIfAborted();
      const { worker } = this;
      try {
        const open = await this.#connect(site);
        this.#prompts.push(...this.#inbox.collect().map(site.toCopy).filter(Boolean));
        const text = this.#prompts.slice(unsent).join('\n\n') || reminder;
        const answer = await this.#exchange(open, text, unsent === 0 ? this.#images : [], site);
        // Through a gateway, any CLI may have a model whose calls it does not recognise.
        if (!endsOnCallMarkup(answer)) return answer;
        if (++callsAsText >= MOST_CALLS_AS_TEXT) {
          const happened = `${worker.agent.title}'s model keeps writing its tool calls as text.`;
          throw new CrewError('empty_answer', happened, 'Use another model, or a server that reads its calls.');
        }
        unsent = this.#prompts.length;
        reminder = CALL_AGAIN;
      } catch (error) {
        reminder = GO_ON;
        if (!(await this.#assignment.reassign(error))) {
          await this.#waitOut(error);
          unsent = this.#prompts.length;
        }
        await this.#disconnect();
        // This too may pass the job to a fallback, as when the slot has gone to another job.
        await this.takeSlot();
        if (this.worker !== worker) {
          this.#prompts.push(...this.#steered.splice(0));
          unsent = 0;
        }
      }
    }
  }

  /** Has a vendor's CLI end while its work lands, which saves the wait for it. Another turn would resume it. */
  endEarly(): void {
    const open = this.#run.record.spec.isolated && this.worker.agent.startupFiles ? this.#open : undefined;
    // The landing starts its git first, and this runs meanwhile.
    if (open) setImmediate(() => void open.conversation.close());
  }

  /** Passes the job to its profile's `escalate`, in a new conversation. False if there is none. */
  async escalate(status: string): Promise<boolean> {
    if (!this.#assignment.escalate(status)) return false;
    this.#prompts = [];
    this.#steered = [];
    await this.#disconnect();
    await this.takeSlot();
    return true;
  }

  /** After a run that went well the conversation may stay open for a follow-up, with a spare beside it. */
  async close(wentWell: boolean): Promise<void> {
    this.#closed.abort();
    const run = this.#run;
    const { conversations } = run.job.owner;
    const { agent } = this.worker;
    const open = this.#open;
    if (open && wentWell && !run.signal.aborted && conversations.mayKeep(agent, open.setup)) {
      // A copy goes to the next job, so no CLI may stay in it.
      if (!open.setup.copy) {
        this.#open = undefined;
        conversations.keep(open, run.job.id);
      }
      // Starting a process blocks for milliseconds, so the reply goes first.
      void run.finished.then(() => setTimeout(() => this.#openSpare(open.setup), 3).unref());
    }
    await Promise.all([
      this.#disconnect(),
      this.#spare?.close(),
      open && !wentWell && conversations.dropSpare(agent, open.setup),
    ]);
    // Unless a workspace took it over.
    if (run.record.work?.copy !== this.#spareCopy?.copy.name) this.#spareCopy?.release();
    this.#assignment.slot.leave();
  }

  /** A reviewer's copy, or one inside another job's, is of no use to the next ask. */
  get #mayHaveSpare(): boolean {
    const { spec, folder } = this.#run.record;
    return !spec.review && !(spec.isolated && folder !== spec.userFolder);
  }

  #openSpare(setup: ConversationSetup): void {
    const { job, record } = this.#run;
    const copying = {
      showing: { ...record.spec.rights, owns: undefined },
      willVerify: record.spec.verify !== undefined,
    };
    // While any writer is at work here, this one included, the project is about to change again.
    const catchUp = !job.owner.runs().some((run) => run.record.work);
    if (this.#mayHaveSpare) job.owner.conversations.openSpare(this.worker.agent, setup, copying, catchUp);
  }

  /** Waits before resuming a conversation whose CLI gave up on a passing fault. Throws any other error on. */
  async #waitOut(error: unknown): Promise<void> {
    const { record, signal } = this.#run;
    if (!(error instanceof CrewError && error.passing && record.session) || signal.aborted) throw error;
    const pauseMs = Math.max(this.#pauseMs, (error.resetsAt ?? 0) - Date.now());
    this.#pauseMs = Math.min(this.#pauseMs * 2, LONGEST_PAUSE_MS);
    this.#patience.waitOut(error, pauseMs, recordEvents(this.#run, String).emit);
    await sleep(pauseMs, undefined, { signal });
  }

  #faultIsOver(): void {
    this.#patience.replied();
    this.#pauseMs = FIRST_PAUSE_MS;
  }

  async #exchange({ conversation, setup }: Open, prompt: string, images: Image[], site: Site): Promise<string> {
    const run = this.#run;
    const { agent, config } = this.worker;
    run.signal.throwIfAborted();
    const events = recordEvents(run, site.toProject);
    const emit: Emit = (event) => {
      if (event.type === 'text' || event.type === 'step') this.#inbox.confirm();
      // Words alone do not end a fault, since a stream may break after some every time.
      if (event.type === 'step') this.#faultIsOver();
      events.emit(event);
      if (event.type === 'step') stopIfOverBudget(run, config);
    };
    const spareTimer = setTimeout(() => this.#openSpare(setup), SPARE_AFTER_MS);
    try {
      run.progress({ activity: 'thinking' });
      this.#inbox.beginTurn((message) => this.#steer(conversation, site.toCopy(message)));
      const answer = await conversation.turn(prompt, emit, images).finally(() => this.#inbox.endTurn());
      this.#inbox.confirm();
      this.#assignment.succeeded();
      this.#faultIsOver();
      run.signal.throwIfAborted();
      if (Buffer.byteLength(answer) > maxOutput()) throw tooMuchOutput(maxOutput());
      if (answer.trim()) return site.toProject(answer);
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

  async #connect({ folder, realFolder, copy }: Site): Promise<Open> {
    if (this.#open?.conversation.isOpen()) return this.#open;
    await this.#disconnect();
    const run = this.#run;
    const { id, spec, depth, session } = run.record;
    const { agent, profile, config } = this.worker;
    if (spec.crewTools) {
      this.#crew = await run.caller.openCrewLink({
        run,
        folder: realFolder,
        copy,
        gone: this.#closed.signal,
        mayDelegate: depth < config.maxDepth,
        askLead: (question, signal) => this.#inbox.ask(question, signal),
        withoutSlot: (wait, deadline) => this.#assignment.slot.lendDuring(wait, deadline),
      });
    }
    const rights = spec.review ? reviewerRights(spec, run.caller, run.record.folder) : spec.rights;
    const setup: ConversationSetup = {
      folder,
      copy,
      project: spec.userFolder,
      // A spare is opened before the task is known. Most named files make no difference to a CLI, and `owns` none.
      rights: agent.startupFiles
        ? { ...rights, owns: undefined, files: await filesThatWiden(spec.userFolder, rights) }
        : rights,
      model: this.#assignment.model,
      own: ownFieldsFor(agent, spec.own),
      profile,
      config,
      backend: this.#assignment.slot.backend?.name ?? agent.name,
      resume: session,
      crew: this.#crew,
      jobFolder: jobFolder(id),
    };
    const spare = this.#spare;
    this.#spare = undefined;
    const opened =
      (await spare?.conversationFor(agent, setup)) ?? (await run.job.owner.conversations.open(agent, setup, id));
    this.#open = { ...opened, setup };
    return this.#open;
  }

  async #disconnect(): Promise<void> {
    await this.#open?.conversation.close();
    this.#crew?.close();
    this.#open = undefined;
  }
}
