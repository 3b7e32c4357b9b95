import type { Worker } from '../../agents/workers.ts';
import { CrewError } from '../../system/errors.ts';
import { writeAtomic } from '../../system/files.ts';
import { clipMiddle, someOf } from '../../system/text.ts';
import { needsInstall } from '../../workspace/stored-work.ts';
import { type Clash, openWorkspace, type Workspace } from '../../workspace/workspace.ts';
import type { Job } from '../job.ts';
import { keepHouseSoon } from '../lifetime.ts';
import type { Prompt } from '../plan/prompt.ts';
import { Ending, type TaskSpec } from '../state.ts';
import { jobFile } from '../store/files.ts';
import { autoSave, writeOutputFile } from './answer-files.ts';
import { objectToChanges, objectToCopyPaths } from './checks.ts';
import { Mailbox } from './inbox.ts';
import { Dialogue, type Place } from './turns.ts';
import { runVerify } from './verify.ts';

const DEFAULT_RETRIES = 3;
const CLASH_SHOWN = 50_000;

/** What the agent has to put right. Its first line is also for the lead. */
type Objection = string | undefined;

export interface TaskRun {
  spec: TaskSpec;
  worker: Worker;
  /** Resolves when the task may start. A follow-up has no prompt but its inbox. `afresh` reads its files again. */
  prompt(afresh?: boolean): Promise<Prompt | undefined>;
  /** Wraps the last step, after which the work counts. In a race only one task gets through. */
  finishLine?(cross: () => Promise<Objection>): Promise<Objection>;
}

const ancestorsOf = ({ parent }: Job): string[] => (parent ? [parent.record.id, ...ancestorsOf(parent)] : []);

const clashNotice = ({ paths, patch }: Clash): string =>
  `Your edits to ${someOf(paths, 30)} clashed with changes made meanwhile, so those files now hold the project's version. ` +
  `Make your edits again on top of it, keeping those changes. They were:\n${clipMiddle(patch, CLASH_SHOWN)}`;

/** A task's life: queue, turns, checks, landing. */
class TaskRunner {
  readonly #job: Job;
  readonly #run: TaskRun;
  readonly #mailbox: Mailbox;
  readonly #dialogue: Dialogue;
  #workspace?: Workspace;
  #clash?: Clash;
  #tries = 1;

  constructor(job: Job, run: TaskRun) {
    this.#job = job;
    this.#run = run;
    this.#mailbox = new Mailbox(job);
    this.#dialogue = new Dialogue(job, run.spec, run.worker, this.#mailbox);
  }

  async run(): Promise<void> {
    const job = this.#job;
    const { spec } = this.#run;
    let timer: NodeJS.Timeout | undefined;
    let wentWell = false;
    try {
      const planned = await this.#run.prompt();
      if (planned) job.store(() => writeAtomic(jobFile(job.record.id, 'prompt.md'), planned.words + planned.attached));
      await this.#dialogue.takeSlot();
      const late = `It ran past its limit of ${spec.timeoutMs} ms. message_job continues it; timeout_ms sets the limit.`;
      timer = setTimeout(() => job.stop(new Ending('timed_out', late)), spec.timeoutMs);
      job.progress({ status: 'running', startedAt: Date.now(), activity: 'starting' });
      const workspace = spec.rights.write ? await this.#openWorkspace() : undefined;
      // A writer that is shown a file as it was before the wait would write the old lines back.
      const prompt = workspace && planned?.attached ? await this.#run.prompt(true) : planned;
      this.#clash = await workspace?.clash?.();
      const task = prompt && (workspace?.toCopy(prompt.words) ?? prompt.words) + prompt.attached;
      await this.#converse([task, this.#clash && clashNotice(this.#clash)].filter(Boolean).join('\n\n'));
      wentWell = true;
    } finally {
      clearTimeout(timer);
      this.#mailbox.close();
      await this.#wrapUp(wentWell);
    }
  }

  async #openWorkspace(): Promise<Workspace> {
    const { id, folder, work } = this.#job.record;
    const { isolated } = this.#run.spec;
    const { copyIgnored } = this.#dialogue.worker.config;
    const ancestors = ancestorsOf(this.#job);
    this.#workspace = await openWorkspace({ jobId: id, folder, isolated, copyIgnored, ancestors, earlier: work });
    this.#job.save({ work: this.#workspace.work() });
    return this.#workspace;
  }

  async #converse(firstPrompt: string): Promise<void> {
    const job = this.#job;
    const place: Place = this.#workspace ?? {
      folder: job.record.folder,
      toCopy: (text) => text,
      toProject: (text) => text,
    };
    const finishLine = this.#run.finishLine ?? ((cross) => cross());
    let answers: string[] = [];
    let prompt = firstPrompt;
    for (;;) {
      answers.push(await this.#dialogue.turn(prompt, place));
      job.answer = answers.join('\n\n');
      prompt = '';
      if (this.#mailbox.hasMail()) continue;

      let objection = await this.#check();
      if (!objection && this.#mailbox.hasMail(true)) continue;
      objection ??= await finishLine(() => this.#land());
      if (!objection) return writeOutputFile(job, this.#run.spec);

      if (this.#tries++ > (this.#dialogue.worker.profile?.maxVerifyRetries ?? DEFAULT_RETRIES)) {
        throw new Ending('verify_failed', `${objection.split('\n')[0]} message_job lets it try again.`);
      }
      this.#mailbox.open();
      job.log({ type: 'feedback', text: objection });
      prompt = objection;
      answers = [];
    }
  }

  async #check(): Promise<Objection> {
    const job = this.#job;
    const { verify } = this.#run.spec;
    if (job.children.size > 0) job.note('It ended before the jobs that it had started, so those were stopped.');
    await job.stopChildren();
    if (!this.#workspace) return undefined;

    const changes = await this.#workspace.measure();
    this.#workspace.settleClash?.();
    job.progress({ changes, verified: undefined });
    const objection = objectToChanges(job, changes, this.#run.spec) ?? (await objectToCopyPaths(this.#workspace));
    if (objection) return objection;
    if (verify) return this.#verify('');
    if (changes.length > 0 || job.record.refused.length === 0) return undefined;
    throw new CrewError(
      'refused',
      'It changed nothing: what it tried was refused.',
      'Check the task against its rights.',
    );
  }

  async #verify(context: string): Promise<Objection> {
    const { verify, rights } = this.#run.spec;
    if (!verify || !this.#workspace) return undefined;
    const timeoutMs = this.#dialogue.worker.config.verifyTimeoutMs;
    const output = await runVerify(this.#job, verify, this.#workspace, { rights, timeoutMs, tries: this.#tries });
    return (
      output && `The verify command failed${context}.\n$ ${verify}\n${output}\n\nFix the cause, then finish again.`
    );
  }

  async #land(): Promise<Objection> {
    const job = this.#job;
    job.signal.throwIfAborted();
    if (!this.#workspace) return undefined;
    if (!this.#run.spec.isolated) {
      // In place, verify may have rewritten the job's files, as a formatter does.
      if (this.#run.spec.verify) job.progress({ changes: await this.#workspace.measure() });
      return undefined;
    }
    job.save({ activity: 'landing', work: this.#workspace.work() });
    let objection: Objection;
    const recheck = async (): Promise<boolean> => {
      objection = await this.#verify(' once the work was merged with what changed in the project meanwhile');
      return !objection;
    };
    const landing = await this.#workspace.land(this.#run.spec.verify ? recheck : undefined, job.signal);
    job.save({ work: this.#workspace.work() });
    if (landing.status === 'conflict') {
      throw new Ending(
        'conflict',
        `It clashes with changes made meanwhile in ${someOf(landing.paths)}. message_job has it redo its edits on top of them.`,
      );
    }
    if (landing.status !== 'landed') return objection;
    // The merge may have changed what it wrote, as when a file was renamed meanwhile.
    const changes = await this.#workspace.measure();
    job.progress({ changes });
    const manifests = needsInstall(changes);
    if (manifests.length > 0) job.note(`${someOf(manifests)} changed: install the dependencies.`);
    const written = new Set(changes.map(({ path }) => path));
    const givenUp = this.#clash?.paths.filter((path) => !written.has(path)) ?? [];
    if (givenUp.length > 0) job.note(`It did not redo its edits that clashed, in ${someOf(givenUp)}.`);
    return undefined;
  }

  async #wrapUp(wentWell: boolean): Promise<void> {
    const job = this.#job;
    const workspace = this.#workspace;
    await Promise.all([this.#dialogue.close(wentWell), job.stopChildren()]);
    if (workspace) {
      // What a stopped or failed agent wrote is kept too. The failure that got us here is the one to report.
      if (!wentWell) job.progress({ changes: await workspace.measure().catch(() => job.record.changes) });
      for (const caveat of workspace.caveats()) job.note(caveat);
      job.answer = workspace.toProject(job.answer);
      await workspace.close().catch(() => job.note('Its private copy could not be cleared away.'));
      job.progress({ work: workspace.work() });
      keepHouseSoon();
    }
    autoSave(job, this.#run.spec);
  }
}

export function runTask(job: Job, run: TaskRun): void {
  const runner = new TaskRunner(job, run);
  job.run(() => runner.run());
}
