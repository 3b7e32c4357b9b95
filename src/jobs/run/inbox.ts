import type { Job } from '../job.ts';

type Steer = (message: string) => Promise<boolean>;

interface Letter {
  text: string;
  /** How it is on its way to the agent, if it is. */
  via?: 'prompt' | 'steering';
}

/**
 * Messages to and from a running agent. A message stays in the stored inbox until the agent has it, so none is lost
 * to a kill or a crash, and leaves it exactly once.
 */
export class Mailbox {
  readonly #job: Job;
  #letters: Letter[];
  #turn?: { steer: Steer; hasReacted: boolean };
  #steering: Promise<unknown> = Promise.resolve();
  #questions: { text: string; answer(text?: string): void }[] = [];

  constructor(job: Job) {
    this.#job = job;
    this.#letters = job.record.inbox.map((text) => ({ text }));
    this.open();
  }

  open(): void {
    this.#job.receive = (text, from) => {
      if (this.#job.signal.aborted) return false;
      this.#job.log({ type: 'message', from, text });
      const fromSibling = this.#job.parent?.record.tasks?.includes(from);
      if (this.#questions[0] && !fromSibling) {
        this.#questions[0].answer(text);
      } else {
        this.#keep([...this.#letters, { text }]);
        this.#steerWaiting();
      }
      return true;
    };
  }

  /** From here on a message is a follow-up. */
  close(): void {
    this.#job.receive = () => false;
  }

  #keep(letters: Letter[]): void {
    if (letters.length === this.#letters.length) return;
    this.#letters = letters;
    this.#job.save({ inbox: letters.map(({ text }) => text) });
  }

  #take(via: Letter['via']): Letter[] {
    const waiting = this.#letters.filter((letter) => !letter.via);
    for (const letter of waiting) letter.via = via;
    return waiting;
  }

  #steerWaiting(): void {
    const steer = this.#turn?.steer;
    if (!steer) return;
    const offers = this.#take('steering').map(async (letter) => {
      if (await steer(letter.text).catch(() => false)) this.#keep(this.#letters.filter((other) => other !== letter));
      else letter.via = undefined;
    });
    this.#steering = Promise.all([this.#steering, ...offers]).then(() => {});
  }

  /** Whether messages wait for the next turn. Closes the mailbox if there are none and `thenClose` is set. */
  hasMail(thenClose = false): boolean {
    const waiting = this.#letters.length > 0;
    if (thenClose && !waiting) this.close();
    return waiting;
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
    this.#keep(this.#letters.filter(({ via }) => via !== 'prompt'));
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
      this.#job.save({ status: question === undefined ? 'running' : 'needs_input', question });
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
      this.#job.log({ type: 'question', text });
      show();
    });
  }
}
