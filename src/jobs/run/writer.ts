import type { Config } from '../../config/schema.ts';
import type { Advice } from '../../system/advice.ts';
import { clipMiddle, someOf } from '../../system/text.ts';
import {
  type Change,
  changesOfWork,
  needsInstall,
  openWorkspace,
  type Site,
  type SpareCopy,
  type Version,
  type Workspace,
} from '../../workspace/index.ts';
import { hasWrites } from '../../workspace/work.ts';
import type { Job } from '../job.ts';
import type { TaskRecord } from '../record.ts';
import { ReviewGate } from '../review/gate.ts';
import { type Ending, ending, heldByReview } from '../state.ts';
import { forbiddenPaths, objectToChanges, objectToCopyPaths, objectToStandIns, PUT_BACK_LINE } from './checks.ts';
import { doubtAboutChecks } from './original-checks.ts';
import type { Run } from './run.ts';
import { copiesOf, type Lend, runVerify } from './verify.ts';

const CLASH_SHOWN = 50_000;

/** What the agent has to put right. Its first line is also for the lead. */
export type Objection = string;

/** The jobs whose installed packages serve this one: the other tasks of its batch. */
export const packageSources = (job: Job): string[] => job.lineage()[1]?.recordIfSound?.tasks ?? [];

/** The part of a run that only a writing task has: its workspace, and checking and landing what it wrote. */
export class Writer {
  static readonly ASK_AGAIN =
    'No file has changed. Make the changes now. If you cannot, or none is needed, say why in your answer.';

  readonly #run: Run<TaskRecord>;
  readonly #workspace: Workspace;
  readonly #config: Config;
  #gate?: ReviewGate;
  #hasFailedVerify = false;
  /** Why the last verify that passed may prove nothing. */
  #doubt?: Advice;

  private constructor(run: Run<TaskRecord>, workspace: Workspace, config: Config) {
    this.#run = run;
    this.#workspace = workspace;
    this.#config = config;
  }

  static async open(run: Run<TaskRecord>, config: Config, spare?: SpareCopy): Promise<Writer> {
    const { id, folder, work, spec } = run.record;
    const workspace = await openWorkspace({
      jobId: id,
      folder,
      isolated: spec.isolated,
      showing: spec.rights,
      packagesFrom: packageSources(run.job),
      willVerify: spec.verify !== undefined,
      signal: run.signal,
      ancestors: run.job.lineage().flatMap((job) => (job === run.job ? [] : job.id)),
      earlier: work,
      spare,
    });
    run.save({ work: workspace.work() });
    return new Writer(run, workspace, config);
  }

  get site(): Site {
    return this.#workspace.site;
  }

  /** For a follow-up whose unlanded edits no longer fit the project, or were held for what they lack. */
  async notice(): Promise<string | undefined> {
    const clash = await this.#workspace.clash?.();
    const notice =
      clash &&
      `Your edits to ${someOf(clash.paths, 30)} clashed with changes made meanwhile, so those files now hold the project's version. ` +
        `Make your edits again on top of it, keeping those changes. They were:\n${clipMiddle(clash.patch, CLASH_SHOWN)}`;
    return [this.#workspace.reminder?.(), notice].filter(Boolean).join('\n\n') || undefined;
  }

  /** After a turn: whether it kept to its files, and whether verify passes. */
  async check(tries: number): Promise<Objection | undefined> {
    const run = this.#run;
    const changes = await this.#workspace.measure();
    await this.#workspace.settleClash?.();
    run.progress({ changes, verified: undefined });
    if (changes.length === 0 && run.record.spec.mayChangeNothing) return undefined;
    const objection =
      objectToChanges(run, changes) ??
      (await objectToStandIns(this.#workspace, changes)) ??
      (await objectToCopyPaths(this.#workspace));
    const failure = objection ?? (await this.#verify((use) => this.#workspace.verifying(use), tries, ''));
    this.#doubt = failure ? undefined : await this.#doubtAbout(changes);
    return failure;
  }

  /** Restores what it changed but may not, if its answer asks for that. Gives the answer without the request. */
  async putBackIfAsked(answer: string): Promise<string> {
    const run = this.#run;
    if (!PUT_BACK_LINE.test(answer) || !this.#workspace.putBack) return answer;
    const changes = await this.#workspace.measure();
    const withStandIns = await this.#workspace.filesWithStandIns(changes);
    const paths = [...new Set([...forbiddenPaths(run.record.spec, changes), ...withStandIns])];
    await this.#workspace.putBack(paths);
    if (paths.length > 0) run.note(`What it had changed beyond its task was put back: ${someOf(paths)}.`);
    return answer.replace(PUT_BACK_LINE, '').trim();
  }

  /** Has work that has passed `check` reviewed. Gives what the agent is to mend. */
  async review(): Promise<string | undefined> {
    const run = this.#run;
    const changeset = this.#workspace.work().runs.at(-1);
    if (!changeset || !hasWrites(changeset)) {
      run.progress({ reviewed: undefined });
      return undefined;
    }
    this.#gate ??= new ReviewGate(run, this.#config);
    return this.#gate.check(changeset.before, await this.#workspace.result());
  }

  /** Lands work that has passed `check`, unless it has to wait. */
  async land(tries: number): Promise<Ending | Objection> {
    const run = this.#run;
    const workspace = this.#workspace;
    const { spec, refused } = run.record;
    if (this.#hasDoneNothing()) return ending.unchanged(refused.length > 0);
    if (!spec.isolated) {
      // In place, verify may have rewritten the job's files, as a formatter does.
      if (spec.verify) run.progress({ changes: await workspace.measure() });
      return this.#doubt ? ending.verifyFailed(this.#doubt) : ending.done();
    }
    if (this.#doubt) return ending.ready(this.#doubt);
    // This comes before the endings from which a `best` batch picks its winner.
    const reason = workspace.reasonToHold?.();
    if (reason) return ending.ready(reason);
    const held = heldByReview(run.record.reviewed);
    if (held) return held;
    if (spec.land === false && run.record.changes?.length) return ending.ready();

    run.save({ activity: 'landing', work: workspace.work() });
    let objection: Objection | undefined;
    const recheck = async (merged: Version): Promise<boolean> => {
      objection = await this.#verify(
        copiesOf(merged, run.signal),
        tries,
        ' once the work was merged with what changed in the project meanwhile',
      );
      return !objection;
    };
    const landing = await workspace.land(spec.verify ? recheck : undefined);
    run.save({ work: workspace.work() });
    if (landing.status === 'conflict') return ending.conflict(landing.paths);
    if (landing.status === 'held') return ending.ready(landing.reason);
    if (landing.status !== 'landed') return objection ?? '';
    await this.#noteLanding();
    return ending.done();
  }

  async close(wentWell: boolean): Promise<void> {
    const run = this.#run;
    const workspace = this.#workspace;
    // What a stopped or failed agent wrote is kept too. The failure that got us here is the one to report.
    if (!wentWell) run.progress({ changes: await workspace.measure().catch(() => run.record.changes) });
    for (const caveat of workspace.caveats()) run.note(caveat);
    run.answer = workspace.site.toProject(run.answer);
    await workspace.close().catch(() => run.note('Its private copy could not be cleared away.'));
    run.progress({ work: workspace.work() });
    run.job.owner.housekeeping.soon();
  }

  /** A verify that failed and now passes shows that something was done, if only to ignored files. */
  #hasDoneNothing(): boolean {
    const { spec, earlierRuns, undone } = this.#run.record;
    const hasFailedVerify = this.#hasFailedVerify || earlierRuns.some(({ verified }) => verified?.passed === false);
    const { runs, dropped } = this.#workspace.work();
    if (dropped && !this.#run.record.changes?.length) return true;
    // Edits that the user took back were made all the same. Those given up after a clash were not.
    const made = runs.filter(({ state }) => undone || state !== 'undone');
    return !spec.mayChangeNothing && !hasFailedVerify && !made.some(hasWrites);
  }

  async #verify(lend: Lend, tries: number, context: string): Promise<Objection | undefined> {
    const { verify, rights } = this.#run.record.spec;
    if (!verify) return undefined;
    const timeoutMs = this.#config.verifyTimeoutMs;
    const output = await runVerify(this.#run, verify, lend, { rights, timeoutMs, tries });
    if (!output) return undefined;
    this.#hasFailedVerify = true;
    return `The verify command failed${context}.\n$ ${verify}\n${output}\n\nFix the cause, then finish again.`;
  }

  async #doubtAbout(measured: Change[]): Promise<Advice | undefined> {
    const run = this.#run;
    const { verify, rights, isolated } = run.record.spec;
    if (!verify) return undefined;
    const work = this.#workspace.work();
    // In place, what an earlier run did to the tests is in the project already, and no change of this run.
    const changes = isolated || work.runs.length === 1 ? measured : await changesOfWork(work, run.signal);
    const passed = { verify, rights, timeoutMs: this.#config.verifyTimeoutMs, result: () => this.#workspace.result() };
    return doubtAboutChecks(run, [{ work, changes, owns: rights.owns }], passed);
  }

  async #noteLanding(): Promise<void> {
    const run = this.#run;
    // The merge may have changed what it wrote, as when a file was renamed meanwhile.
    const changes = await this.#workspace.measure();
    run.progress({ changes, undone: undefined });
    const manifests = needsInstall(changes);
    if (manifests.length > 0) run.note(`${someOf(manifests)} changed: install the dependencies.`);
  }
}
