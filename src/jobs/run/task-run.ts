import type { Image } from '../../agents/agent.ts';
import { blockedReason } from '../../agents/blocked.ts';
import type { Worker } from '../../agents/workers.ts';
import { advice, tool } from '../../system/advice.ts';
import { CrewError } from '../../system/errors.ts';
import { writeAtomic } from '../../system/files.ts';
import { oneLine } from '../../system/text.ts';
import { type Site, siteOf } from '../../workspace/index.ts';
import { type FinishLine, finishLineOf } from '../batch/race.ts';
import type { Prompt } from '../plan/prompt.ts';
import type { TaskRecord } from '../record.ts';
import { Reviewer } from '../review/reviewer.ts';
import { type Ending, ending, hasFailed, mayEscalate } from '../state.ts';
import { jobFile } from '../store/files.ts';
import { autoSave, deliverOutput } from './answer-files.ts';
import { handoverNotes, originalPrompt } from './briefing.ts';
import { summaryOf } from './checks.ts';
import { Inbox } from './inbox.ts';
import { type Driver, endingOf, type Run } from './run.ts';
import { Turns } from './turns.ts';
import { type Objection, Writer } from './writer.ts';

const DEFAULT_RETRIES = 3;

export interface TaskStart {
  worker: Worker;
  /** Resolves when the task may start. A follow-up has no prompt but its inbox. `afresh` reads its files again. */
  prompt(afresh?: boolean): Promise<Prompt | undefined>;
  /** Follows the prompt, for a worker that takes the job over. */
  handover?: string;
}

/** Asks for one more turn, and uses up no try of verify. */
interface Feedback {
  feedback: string;
}

/** A task's run: the queue, the agent's turns, and what becomes of its answer. */
class TaskRun implements Driver {
  readonly #run: Run<TaskRecord>;
  readonly #start: TaskStart;
  readonly #inbox: Inbox;
  readonly #turns: Turns;
  readonly #finishLine: FinishLine;
  #writer?: Writer;
  #reviewer?: Reviewer;

  constructor(run: Run<TaskRecord>, start: TaskStart) {
    this.#run = run;
    this.#start = start;
    this.#inbox = new Inbox(run);
    this.#turns = new Turns(run, start.worker, this.#inbox);
    this.#finishLine = finishLineOf(run);
  }

  receive(text: string, from: string): boolean {
    return this.#inbox.receive(text, from);
  }

  async work(): Promise<Ending> {
    const run = this.#run;
    const { id, spec } = run.record;
    let timer: NodeJS.Timeout | undefined;
    let result: Ending | undefined;
    try {
      const planned = await this.#start.prompt();
      if (planned) run.store(() => writeAtomic(jobFile(id, 'prompt.md'), planned.words + planned.attached));
      await this.#turns.takeSlot();
      timer = setTimeout(() => run.stop(ending.timedOut(spec.timeoutMs)), spec.timeoutMs);
      run.start('starting');
      if (spec.rights.write)
        this.#writer = await Writer.open(run, this.#turns.worker.config, await this.#turns.takeSpareCopy());
      this.#reviewer = spec.review && (await Reviewer.open(run, spec.review));
      // A writer that is shown a file as it was before the wait would write the old lines back.
      const prompt = this.#writer && planned?.attached ? await this.#start.prompt(true) : planned;
      result = await this.#tryWorkers(prompt);
      if (!hasFailed(result)) deliverOutput(run, result);
      return result;
    } finally {
      clearTimeout(timer);
      this.#inbox.close();
      await this.#wrapUp(result !== undefined && !hasFailed(result));
    }
  }

  get #site(): Site {
    const { folder, id } = this.#run.record;
    return this.#writer?.site ?? this.#reviewer?.copy.site ?? siteOf(folder, id);
  }

  /** One worker after another, for as long as each fails and names one to escalate to. */
  async #tryWorkers(first: Prompt | undefined): Promise<Ending> {
    const run = this.#run;
    let prompt = first;
    let notes = [this.#start.handover, await this.#writer?.notice()];
    for (;;) {
      const task = prompt && this.#site.toCopy(prompt.words) + prompt.attached;
      const text = [task, ...notes].flatMap((part) => part?.replace(/^\n\n(?=<handover>)/, '') || []).join('\n\n');
      const result = await this.#tryWorker(text, prompt?.images).catch((error: unknown) => {
        if (error instanceof CrewError && error.code === 'max_steps') return endingOf(error);
        throw error;
      });
      if (!mayEscalate(result) || !(await this.#turns.escalate(result.status))) return result;
      this.#inbox.reopen();
      prompt = await originalPrompt(run.record);
      notes = [handoverNotes(run.record, run.answer)];
    }
  }

  /** Turn after turn with one worker, until its work counts or it has had its tries. */
  async #tryWorker(firstPrompt: string, images?: Image[]): Promise<Ending> {
    const run = this.#run;
    // The first answer says what was done, and a later one only what was mended, so all are kept.
    const answers = new Set<string>();
    let prompt = firstPrompt;
    let tries = 1;
    let wasAskedAgain = false;
    for (;;) {
      const said = await this.#turns.send(prompt, this.#site, images);
      const answer = (await this.#writer?.putBackIfAsked(said)) ?? said;
      run.answer = [...answers.add(answer)].filter(Boolean).join('\n\n');
      prompt = '';
      if (this.#inbox.hasMessages) continue;
      const reason = blockedReason(answer, this.#writer !== undefined);
      if (reason) return ending.blocked(oneLine(reason, 1000));

      const outcome = await this.#conclude(tries);
      if (outcome === undefined) continue;
      if (typeof outcome === 'string') {
        if (tries++ > (this.#turns.worker.profile?.maxVerifyRetries ?? DEFAULT_RETRIES)) {
          return ending.verifyFailed(advice`${summaryOf(outcome)} ${tool('message_job')} lets it try again.`);
        }
        prompt = outcome;
      } else if ('feedback' in outcome) prompt = outcome.feedback;
      else if (outcome.status === 'unchanged' && !wasAskedAgain) {
        wasAskedAgain = true;
        prompt = Writer.ASK_AGAIN;
      } else return outcome;
      this.#inbox.reopen();
      run.log({ type: 'feedback', text: prompt });
    }
  }

  /** Checks the work and lands it. Undefined: a message came first. */
  async #conclude(tries: number): Promise<Ending | Objection | Feedback | undefined> {
    const run = this.#run;
    if (run.job.children.size > 0) run.note('It ended before the jobs that it had started, so those were stopped.');
    await run.stopChildren();
    const objection = await this.#writer?.check(tries);
    if (objection) return objection;
    const feedback = this.#reviewer?.askAgain(run.answer) ?? (await this.#haveReviewed());
    if (feedback) return { feedback };
    if (this.#inbox.hasMessages) return undefined;
    this.#inbox.close();
    if (run.record.changes?.length) this.#turns.endEarly();
    return this.#finishLine(async () => {
      run.signal.throwIfAborted();
      return this.#writer?.land(tries) ?? ending.done();
    });
  }

  /** Gives what the task's `reviewer` wants mended. */
  async #haveReviewed(): Promise<string | undefined> {
    const writer = this.#writer;
    if (!writer || !this.#run.record.spec.reviewer || this.#inbox.hasMessages) return undefined;
    return this.#turns.withoutSlot(() => writer.review());
  }

  async #wrapUp(wentWell: boolean): Promise<void> {
    const run = this.#run;
    await Promise.all([this.#turns.close(wentWell), run.stopChildren()]);
    await this.#writer?.close(wentWell);
    this.#reviewer?.copy.close();
    autoSave(run);
  }
}

export const runTask = (run: Run<TaskRecord>, start: TaskStart): void => run.drive(new TaskRun(run, start));
