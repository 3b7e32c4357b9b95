import type { Agent, Conversation, ConversationSetup } from '../../agents/agent.ts';
import { stampOf } from '../../system/files.ts';

// Starting a CLI is most of a delegation's overhead. So one conversation is opened ahead for the next ask like the last
// one, and a finished one stays open for a follow-up.

const IDLE_MS = 5 * 60 * 1000;

export interface KeyedConversation {
  conversation: Conversation;
  /** All that it was opened with. */
  key: string;
  /** The state of the files that it read as it started. */
  stamp: string;
}

interface Idle extends KeyedConversation {
  /** The job whose conversation it is. A spare has none. */
  jobId?: string;
  timer: NodeJS.Timeout;
}

const keyOf = (agent: Agent, setup: ConversationSetup): string =>
  JSON.stringify([agent.name, { ...setup, resume: undefined, jobFolder: undefined }]);

const stampFor = (agent: Agent, setup: ConversationSetup): string => stampOf(agent.startupFiles?.(setup) ?? []);

function openCold(agent: Agent, setup: ConversationSetup): KeyedConversation {
  return { key: keyOf(agent, setup), stamp: stampFor(agent, setup), conversation: agent.open(setup) };
}

export class WarmConversations {
  readonly #idle = new Set<Idle>();
  readonly #closing = new Set<Promise<void>>();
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
    return this.#hasHost && agent.startupFiles !== undefined && !setup.crew && this.#mostIdle > 0;
  }

  /** Keeps a spare, or a job's conversation for its follow-up. */
  keep(conversation: KeyedConversation, jobId?: string): void {
    const entry: Idle = { ...conversation, jobId, timer: setTimeout(() => this.#drop(entry), IDLE_MS).unref() };
    this.#idle.add(entry);
    // A new ask is likelier than a follow-up, so finished conversations go first, the oldest of them first.
    const byWorth = [...this.#idle].sort((a, b) => Number(!a.jobId) - Number(!b.jobId));
    for (const surplus of byWorth.slice(0, Math.max(0, byWorth.length - this.#mostIdle))) this.#drop(surplus);
  }

  openSpare(agent: Agent, setup: ConversationSetup): void {
    const fresh = { ...setup, resume: undefined, jobFolder: undefined };
    if (this.mayKeep(agent, fresh) && !this.#find(agent, fresh)) this.keep(openCold(agent, fresh));
  }

  /** A job that was killed or failed leaves no process, not even the spare that was opened while it ran. */
  dropSpare(agent: Agent, setup: ConversationSetup): Promise<void> {
    const key = keyOf(agent, setup);
    return this.#dropWhere((entry) => !entry.jobId && entry.key === key);
  }

  /** Another process or another worker is about to continue this job. */
  release(jobId: string): Promise<void> {
    return this.#dropWhere((entry) => entry.jobId === jobId);
  }

  /** Conversations are kept warm only while a host is there to use them. */
  setHasHost(present: boolean): Promise<void> {
    this.#hasHost = present;
    return this.#dropWhere(() => !present);
  }

  /** The idle conversation for this setup. One that is out of date is dropped instead. */
  #find(agent: Agent, setup: ConversationSetup, jobId?: string): Idle | undefined {
    const key = keyOf(agent, setup);
    const found = [...this.#idle].find((entry) => entry.jobId === jobId && (jobId || entry.key === key));
    if (found?.key === key && found.conversation.isOpen() && found.stamp === stampFor(agent, setup)) return found;
    if (found) this.#drop(found);
    return undefined;
  }

  #remove(entry: Idle): void {
    clearTimeout(entry.timer);
    this.#idle.delete(entry);
  }

  #drop(entry: Idle): void {
    this.#remove(entry);
    const closed = entry.conversation.close().finally(() => this.#closing.delete(closed));
    this.#closing.add(closed);
  }

  async #dropWhere(matches: (entry: Idle) => boolean): Promise<void> {
    for (const entry of this.#idle) if (matches(entry)) this.#drop(entry);
    await Promise.all(this.#closing);
  }
}
