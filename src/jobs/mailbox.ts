import type { Job } from './job.ts';

type Steer = (message: string) => Promise<boolean>;

/**
 * Messages to and from a running agent. A message stays in the stored inbox until the agent has it, so none is lost
 * to a kill or a crash, and leaves it exactly once.
 */
export class Mailbox {
  /** Set while a turn runs that can be steered. */
  steer?: Steer;

  readonly #job: Job;
  #steering: Promise<void> = Promise.resolve();
  /** How many of the inbox's first messages went into a prompt that the agent has not reacted to yet. */
  #inPrompt = 0;
  #questions: { text: string; answer(text?: string): void }[] = [];

  constructor(job: Job) {
    this.#job = job;
    this.open();
  }

  open(): void {
    this.#job.receive = (text, from) => {
      if (this.#job.signal.aborted) return false;
      this.#job.log({ type: 'message', from, text });
      const fromSibling = this.#job.parent?.record.tasks?.includes(from);
      if (this.#questions[0] && !fromSibling) this.#questions[0].answer(text);
      else this.#deliver(text);
      return true;
    };
  }

  /** From here on a message is a follow-up. */
  close(): void {
    this.#job.receive = () => false;
  }

  #deliver(text: string): void {
    const { record } = this.#job;
    this.#job.save({ inbox: [...record.inbox, text] });
    const { steer } = this;
    if (!steer) return;
    this.#steering = this.#steering.then(async () => {
      // A message that did not join the turn holds back later ones, which keeps their order.
      if (this.steer !== steer || record.inbox[this.#inPrompt] !== text) return;
      if (await steer(text).catch(() => false)) this.#job.save({ inbox: record.inbox.toSpliced(this.#inPrompt, 1) });
    });
  }

  /** Whether messages wait for the next turn. Closes the mailbox if there are none and `thenClose` is set. */
  async hasMail(thenClose = false): Promise<boolean> {
    await this.#steering;
    const waiting = this.#job.record.inbox.length > 0;
    if (thenClose && !waiting) this.close();
    return waiting;
  }

  /** The waiting messages, for the next prompt. */
  collect(): string[] {
    const messages = this.#job.record.inbox.slice(this.#inPrompt);
    this.#inPrompt += messages.length;
    return messages;
  }

  /** The agent has reacted to its prompt, so it has had the collected messages. */
  confirm(): void {
    if (this.#inPrompt === 0) return;
    const inbox = this.#job.record.inbox.slice(this.#inPrompt);
    this.#inPrompt = 0;
    this.#job.save({ inbox });
  }

  ask(text: string, signal: AbortSignal): Promise<string | undefined> {
    const show = (): void => {
      const question = this.#questions[0]?.text;
      this.#job.save({ status: question === undefined ? 'running' : 'needs_input', question });
    };
    return new Promise((resolve) => {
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
      this.#job.log({ type: 'question', text });
      show();
    });
  }
}
