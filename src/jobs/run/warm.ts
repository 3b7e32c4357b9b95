import type { Agent, Conversation, ConversationSetup } from '../../agents/agent.ts';
import { stampOf } from '../../system/files.ts';

// Starting a CLI is most of a delegation's overhead. So one conversation is opened ahead for the next ask like the last
// one, and a finished one stays open for a follow-up.

const IDLE_MS = 5 * 60 * 1000;

export interface Opened {
  conversation: Conversation;
  /** All that it was opened with. */
  key: string;
  /** The state of the files that it read as it started. */
  stamp: string;
}

interface Idle extends Opened {
  /** The job whose conversation it is. A spare has none. */
  jobId?: string;
  timer: NodeJS.Timeout;
}

const idle = new Set<Idle>();
const closing = new Set<Promise<void>>();
let hasHost = false;
/** From the config of the latest job, so that an earlier one cannot undo a change to it. */
let mostIdle = 0;

const keyOf = (agent: Agent, setup: ConversationSetup): string =>
  JSON.stringify([agent.name, { ...setup, resume: undefined, jobFolder: undefined }]);

const stampFor = (agent: Agent, setup: ConversationSetup): string => stampOf(agent.startupFiles?.(setup) ?? []);

function openCold(agent: Agent, setup: ConversationSetup): Opened {
  return { key: keyOf(agent, setup), stamp: stampFor(agent, setup), conversation: agent.open(setup) };
}

function remove(entry: Idle): void {
  clearTimeout(entry.timer);
  idle.delete(entry);
}

function drop(entry: Idle): void {
  remove(entry);
  const closed = entry.conversation.close().finally(() => closing.delete(closed));
  closing.add(closed);
}

/** Keeps a spare, or a job's conversation for its follow-up. */
export function keepWarm(opened: Opened, jobId?: string): void {
  const entry: Idle = { ...opened, jobId, timer: setTimeout(() => drop(entry), IDLE_MS).unref() };
  idle.add(entry);
  // A new ask is likelier than a follow-up, so finished conversations go first, the oldest of them first.
  const byWorth = [...idle].sort((a, b) => Number(!a.jobId) - Number(!b.jobId));
  byWorth.slice(0, Math.max(0, idle.size - mostIdle)).forEach(drop);
}

/** The idle conversation for this setup. One that is out of date is dropped instead. */
function findIdle(agent: Agent, setup: ConversationSetup, jobId?: string): Idle | undefined {
  const key = keyOf(agent, setup);
  const found = [...idle].find((entry) => entry.jobId === jobId && (jobId || entry.key === key));
  if (found?.key === key && found.conversation.isOpen() && found.stamp === stampFor(agent, setup)) return found;
  if (found) drop(found);
  return undefined;
}

export const mayKeepWarm = (agent: Agent, setup: ConversationSetup): boolean =>
  hasHost && agent.startupFiles !== undefined && !setup.crew && mostIdle > 0;

/** A warm conversation where one matches in every respect, else a new one. */
export async function openConversation(agent: Agent, setup: ConversationSetup, jobId: string): Promise<Opened> {
  mostIdle = setup.config.idleProcesses;
  if (mostIdle === 0) idle.forEach(drop);
  const found = findIdle(agent, setup, setup.resume ? jobId : undefined);
  if (found) {
    remove(found);
    return found;
  }
  // A vendor lets one process at a time write a conversation.
  if (setup.resume) await Promise.all(closing);
  return openCold(agent, setup);
}

export function openSpare(agent: Agent, setup: ConversationSetup): void {
  const fresh = { ...setup, resume: undefined, jobFolder: undefined };
  if (mayKeepWarm(agent, fresh) && !findIdle(agent, fresh)) keepWarm(openCold(agent, fresh));
}

/** A job that was killed or failed leaves no process, not even the spare that was opened while it ran. */
export async function dropSpare(agent: Agent, setup: ConversationSetup): Promise<void> {
  const key = keyOf(agent, setup);
  for (const entry of idle) if (!entry.jobId && entry.key === key) drop(entry);
  await Promise.all(closing);
}

/** Another process is about to continue this job. */
export async function releaseConversation(jobId: string): Promise<void> {
  for (const entry of idle) if (entry.jobId === jobId) drop(entry);
  await Promise.all(closing);
}

/** Conversations are kept warm only while a host is there to use them. */
export async function setHasHost(present: boolean): Promise<void> {
  hasHost = present;
  if (!present) idle.forEach(drop);
  await Promise.all(closing);
}
