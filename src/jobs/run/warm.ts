import { once } from 'node:events';
import type { Agent, Conversation, ConversationSetup } from '../../agents/agent.ts';
import { openSandbox } from '../../sandbox/sandbox.ts';
import { logIfFault } from '../../system/errors.ts';
import { stampOf } from '../../system/files.ts';
import { prepareCopy, type SpareCopy } from '../../workspace/index.ts';

// Starting a CLI is most of a delegation's overhead. So one conversation is opened ahead for the next ask like the last
// one, and a finished one stays open for a follow-up. A writer's spare is opened in a copy that is made ahead too.

const IDLE_MS = 5 * 60 * 1000;

export interface KeyedConversation {
  conversation: Conversation;
  /** All that it was opened with. */
  key: string;
  /** The state of the files that it read as it started. */
  stamp: string;
}

type Copying = Parameters<typeof prepareCopy>[1];

interface Idle extends KeyedConversation {
  /** The job whose conversation it is. A spare has none. */
  jobId?: string;
  timer: NodeJS.Timeout;
  /** For a writer's spare. `kind` is its key without the copy. */
  ahead?: { copy: SpareCopy; revision: number; covers: string; kind: string; project: string; agent: string };
}

/** A copy with a CLI running in it, which a writer has taken. */
export interface SpareWriter {
  copy: SpareCopy;
  /** The conversation, if it still fits now that the copy is up to date. Otherwise it is closed. Call it once. */
  conversationFor(agent: Agent, setup: ConversationSetup): Promise<KeyedConversation | undefined>;
  close(): Promise<void>;
}

const keyOf = (agent: Agent, setup: ConversationSetup): string =>
  JSON.stringify([agent.name, { ...setup, resume: undefined, jobFolder: undefined }]);

const kindOf = (agent: Agent, setup: ConversationSetup): string =>
  keyOf(agent, { ...setup, folder: '', copy: undefined });

/** An overlay goes on showing the folder that was there when it was mounted, so those count too. */
const stampFor = (agent: Agent, setup: ConversationSetup): string =>
  stampOf([...(agent.startupFiles?.(setup) ?? []), ...(setup.copy?.overlays.flatMap(({ lower }) => lower) ?? [])]);

const isCurrent = (idle: KeyedConversation, agent: Agent, setup: ConversationSetup): boolean =>
  idle.key === keyOf(agent, setup) && idle.conversation.isOpen() && idle.stamp === stampFor(agent, setup);

/** A CLI in a copy keeps what covered the project's secrets when it started. */
const coversOf = async ({ folder, copy, rights }: ConversationSetup): Promise<string> =>
  (await openSandbox({ folder, copy, rights })).stamp;

function openCold(agent: Agent, setup: ConversationSetup): KeyedConversation {
  return { key: keyOf(agent, setup), stamp: stampFor(agent, setup), conversation: agent.open(setup) };
}

export class WarmConversations {
  readonly #idle = new Set<Idle>();
  readonly #closing = new Set<Promise<void>>();
  /** The writers' spares whose copies are being made, by kind. */
  readonly #preparing = new Map<string, { done: Promise<void>; isWanted: boolean; project: string; agent: string }>();
  #hasHost = false;
  /** From the config of the latest job, so that an earlier one cannot undo a change to it. */
  #mostIdle = 0;

  /** A warm conversation where one matches in every respect, else a new one. */
  async open(agent: Agent, setup: ConversationSetup, jobId: string): Promise<KeyedConversation> {
    this.#mostIdle = setup.config.idleProcesses;
    if (this.#mostIdle === 0) void this.#dropWhere(() => true);
    const found = this.#find(agent, setup, setup.resume ? jobId : undefined);
    if (found) {
      this.#remove(found);
      return found;
    }
    // A vendor lets one process at a time write a conversation.
    if (setup.resume) await Promise.all(this.#closing);
    return openCold(agent, setup);
  }

  mayKeep(agent: Agent, setup: ConversationSetup): boolean {
    // Another job's copy goes on to the next job, so no CLI may stay in it.
    if (setup.copy?.isShared) return false;
    return this.#hasHost && agent.startupFiles !== undefined && !setup.crew && this.#mostIdle > 0;
  }

  /** Keeps a spare, or a job's conversation for its follow-up. */
  keep(conversation: KeyedConversation, jobId?: string, ahead?: Idle['ahead']): void {
    const entry: Idle = { ...conversation, jobId, ahead, timer: setTimeout(() => this.#drop(entry), IDLE_MS).unref() };
    this.#idle.add(entry);
    // A new ask is likelier than a follow-up, so finished conversations go first, the oldest of them first.
    const byWorth = [...this.#idle].sort((a, b) => Number(!a.jobId) - Number(!b.jobId));
    for (const surplus of byWorth.slice(0, Math.max(0, byWorth.length - this.#mostIdle))) this.#drop(surplus);
  }

  /**
   * Opens a conversation for the next ask like the one that `setup` was made for. With `catchUp`, a writer's spare that
   * is there already is brought up to date: it was made during a turn, and so lacks the work that has landed since.
   */
  openSpare(agent: Agent, setup: ConversationSetup, copying: Copying, catchUp: boolean): void {
    const fresh = { ...setup, resume: undefined, jobFolder: undefined };
    if (!this.mayKeep(agent, fresh)) return;
    if (setup.copy) this.#prepareWriter(agent, fresh, copying, catchUp);
    else if (!this.#find(agent, fresh)) this.keep(openCold(agent, fresh));
  }

  /** The spare of a writer that had the same agent and working directory, if there is one. */
  async takeWriter(agent: Agent, project: string, signal: AbortSignal): Promise<SpareWriter | undefined> {
    const find = (): Idle | undefined =>
      [...this.#idle].findLast(({ ahead }) => ahead?.agent === agent.name && ahead.project === project);
    // One that is under way is ready sooner than a new one would be.
    const underWay = [...this.#preparing.values()].flatMap((spare) =>
      spare.project === project && spare.agent === agent.name ? spare.done : [],
    );
    if (!find() && underWay.length > 0) await Promise.race([Promise.all(underWay), once(signal, 'abort')]);
    signal.throwIfAborted();
    return this.#take(find());
  }

  /** A job that was killed or failed leaves no process, not even the spare that was opened while it ran. */
  async dropSpare(agent: Agent, setup: ConversationSetup): Promise<void> {
    const [key, kind] = [keyOf(agent, setup), setup.copy && kindOf(agent, setup)];
    const preparing = kind ? this.#preparing.get(kind) : undefined;
    if (preparing) preparing.isWanted = false;
    await preparing?.done;
    await this.#dropWhere(({ jobId, ahead, key: its }) => !jobId && (ahead ? ahead.kind === kind : its === key));
  }

  /** Another process or another worker is about to continue this job. */
  release(jobId: string): Promise<void> {
    return this.#dropWhere((entry) => entry.jobId === jobId);
  }

  /** Conversations are kept warm only while a host is there to use them. */
  async setHasHost(present: boolean): Promise<void> {
    this.#hasHost = present;
    await Promise.all([...this.#preparing.values()].map(({ done }) => done));
    await this.#dropWhere(() => !present);
  }

  #take(entry: Idle | undefined): SpareWriter | undefined {
    if (!entry?.ahead) return undefined;
    this.#remove(entry);
    const { copy, revision, covers } = entry.ahead;
    const close = (): Promise<void> => entry.conversation.close();
    return {
      copy,
      close,
      conversationFor: async (wanted, setup) =>
        copy.revision() === revision &&
        !setup.resume &&
        isCurrent(entry, wanted, setup) &&
        covers === (await coversOf(setup))
          ? entry
          : close().then(() => undefined),
    };
  }

  #prepareWriter(agent: Agent, setup: ConversationSetup, copying: Copying, catchUp: boolean): void {
    const kind = kindOf(agent, setup);
    const earlier = this.#preparing.get(kind);
    const find = (): Idle | undefined => [...this.#idle].find(({ ahead }) => ahead?.kind === kind);
    if (!catchUp && (earlier || find())) return;
    const prepare = async (): Promise<void> => {
      await earlier?.done;
      const old = this.#take(find());
      const startup = (): string => stampOf(agent.startupFiles?.(setup) ?? []);
      const before = startup();
      const copy = old?.copy ?? (await prepareCopy(setup.project, copying));
      try {
        await old?.copy.catchUp();
        const inCopy = { ...setup, folder: copy.site.folder, copy: copy.site.copy };
        const running = await old?.conversationFor(agent, inCopy);
        const covers = await coversOf(inCopy);
        const ahead = { copy, revision: copy.revision(), covers, kind, project: setup.project, agent: agent.name };
        // A CLI reads its instructions from the copy, which may lack an edit that was saved while it was being made.
        if (startup() === before && preparing.isWanted && this.mayKeep(agent, setup))
          return this.keep(running ?? openCold(agent, inCopy), undefined, ahead);
      } catch (error) {
        logIfFault(error);
      }
      await old?.close();
      copy.release();
    };
    // If it fails, the next writer makes its own copy and reports why it cannot.
    const done = prepare()
      .catch(logIfFault)
      .finally(() => void (this.#preparing.get(kind) === preparing && this.#preparing.delete(kind)));
    const preparing = { done, isWanted: true, project: setup.project, agent: agent.name };
    this.#preparing.set(kind, preparing);
  }

  /** The idle conversation for this setup. One that is out of date is dropped instead. */
  #find(agent: Agent, setup: ConversationSetup, jobId?: string): Idle | undefined {
    const key = keyOf(agent, setup);
    const found = [...this.#idle].find((entry) => entry.jobId === jobId && (jobId || entry.key === key));
    if (found && isCurrent(found, agent, setup)) return found;
    if (found) this.#drop(found);
    return undefined;
  }

  #remove(entry: Idle): void {
    clearTimeout(entry.timer);
    this.#idle.delete(entry);
  }

  #drop(entry: Idle): void {
    this.#remove(entry);
    const closed = entry.conversation
      .close()
      .then(() => entry.ahead?.copy.release())
      .catch(logIfFault)
      .finally(() => this.#closing.delete(closed));
    this.#closing.add(closed);
  }

  async #dropWhere(matches: (entry: Idle) => boolean): Promise<void> {
    for (const entry of this.#idle) if (matches(entry)) this.#drop(entry);
    await Promise.all(this.#closing);
  }
}
