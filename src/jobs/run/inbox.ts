import type { Message } from '../owners/client.ts';
import type { TaskRecord } from '../record.ts';
import { isFinished } from '../state.ts';
import type { Run } from './run.ts';

type Steer = (message: string) => Promise<boolean>;

interface Entry {
  text: string;
  /** How it is on its way to the agent, if it is. */
  via?: 'prompt' | 'steering';
}

/**
 * Messages to and from a running agent. A message stays in the stored inbox until the agent has it, so none is lost
 * to a kill or a crash, and leaves it exactly once.
 */
export class Inbox {
  readonly #run: Run<TaskRecord>;
  /** Closed from when the work starts to land. A message is then a follow-up, unless the landing fails. */
  #isOpen = true;
  #entries: Entry[];
  #turn?: { steer: Steer; hasReacted: boolean };
  #steering: Promise<unknown> = Promise.resolve();
  #questions: { text: string; answer(text?: string): void }[] = [];

  constructor(run: Run<TaskRecord>) {
    this.#run = run;
    this.#entries = run.record.inbox.map((text) => ({ text }));
  }

  /** False while it is closed. */
  receive(text: string, from: string): boolean {
    if (!this.#isOpen) return false;
    this.#run.log({ type: 'message', from, text });
    const fromSibling = this.#run.job.parent?.recordIfSound?.tasks?.includes(from);
    if (this.#questions[0] && !fromSibling) {
      this.#questions[0].answer(text);
    } else {
      this.#keep([...this.#entries, { text }]);
      this.#steerWaiting();
    }
    return true;
  }

  close(): void {
    this.#isOpen = false;
  }

  reopen(): void {
    this.#isOpen = true;
    // This wakes those who wait to deliver.
    this.#run.save();
  }

  #keep(entries: Entry[]): void {
    if (entries.length === this.#entries.length) return;
    this.#entries = entries;
    this.#run.save({ inbox: entries.map(({ text }) => text) });
  }

  #take(via: Entry['via']): Entry[] {
    const waiting = this.#entries.filter((entry) => !entry.via);
    for (const entry of waiting) entry.via = via;
    return waiting;
  }

  #steerWaiting(): void {
    const steer = this.#turn?.steer;
    if (!steer) return;
    const offers = this.#take('steering').map(async (entry) => {
      if (await steer(entry.text).catch(() => false)) this.#keep(this.#entries.filter((other) => other !== entry));
      else entry.via = undefined;
    });
    this.#steering = Promise.all([this.#steering, ...offers]).then(() => {});
  }

  /** Whether messages wait for the next turn. */
  get hasMessages(): boolean {
    return this.#entries.length > 0;
  }

  /** The waiting messages, for the next prompt. */
  collect(): string[] {
    return this.#take('prompt').map(({ text }) => text);
  }

  beginTurn(steer: Steer): void {
    this.#turn = { steer, hasReacted: false };
  }

  /** The agent has reacted to its prompt, so it has had the collected messages. */
  confirm(): void {
    if (this.#turn?.hasReacted) return;
    if (this.#turn) this.#turn.hasReacted = true;
    this.#keep(this.#entries.filter(({ via }) => via !== 'prompt'));
    // A CLI that was still starting could not be steered.
    this.#steerWaiting();
  }

  /** Resolves once every message is either delivered or waiting again. */
  async endTurn(): Promise<void> {
    this.#turn = undefined;
    // Nobody would hear the answer any more.
    for (const question of this.#questions) question.answer();
    await this.#steering;
  }

  ask(text: string, signal: AbortSignal): Promise<string | undefined> {
    const show = (): void => {
      const question = this.#questions[0]?.text;
      this.#run.ask({ asks: question !== undefined, question });
    };
    return new Promise((resolve) => {
      if (signal.aborted) return resolve(undefined);
      const withdraw = (): void => question.answer();
      const question = {
        text,
        answer: (answer?: string): void => {
          signal.removeEventListener('abort', withdraw);
          this.#questions = this.#questions.filter((other) => other !== question);
          show();
          resolve(answer);
        },
      };
      signal.addEventListener('abort', withdraw, { once: true });
      this.#questions.push(question);
      this.#run.log({ type: 'question', text });
      show();
    });
  }
}

/**
 * Says whether the run took the message. One whose inbox is closed either reopens it and takes the message after all,
 * or ends, so that the message can be a follow-up.
 */
export function deliver(run: Run, { text, from, until }: Message): Promise<boolean> {
  if (run.receive(text, from)) return Promise.resolve(true);
  return new Promise((resolve) => {
    const settle = (isTaken: boolean): void => {
      clearTimeout(timer);
      unwatch();
      resolve(isTaken);
    };
    const timer = setTimeout(settle, until - Date.now(), false);
    let unwatch = run.watch(retry);
    function retry(): void {
      // Taking a message saves the run, which must not offer it again.
      unwatch();
      if (isFinished(run.record)) settle(false);
      else if (run.receive(text, from)) settle(true);
      else unwatch = run.watch(retry);
    }
  });
}
