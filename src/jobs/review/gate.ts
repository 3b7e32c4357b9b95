import type { Config } from '../../config/schema.ts';
import { messageOf } from '../../system/errors.ts';
import { oneLine, plural } from '../../system/text.ts';
import type { Version } from '../../workspace/index.ts';
import { section } from '../plan/prompt.ts';
import type { Reviewed, TaskRecord } from '../record.ts';
import type { Run } from '../run/run.ts';
import { isDone } from '../state.ts';
import { readFindings } from '../store/files.ts';
import { type Finding, isInconclusive, placeOf, withVerdict } from './findings.ts';
import { Prover } from './proofs.ts';

const ROUNDS = 2;

function feedbackOn(findings: Finding[]): string {
  const describe = (finding: Finding): string =>
    section('finding', `at=${JSON.stringify(placeOf(finding))}`, finding.problem) +
    section('proof', '', finding.proof ?? '') +
    section('its_output', '', finding.runs[0]?.output ?? '');
  return (
    `A reviewer reproduced ${plural(findings.length, 'defect')} in your work. Mend the cause of each, so that its proof exits 0, then finish again. ` +
    `If a proof expects the wrong thing, leave that code as it is and say why.${findings.map(describe).join('')}`
  );
}

/** A task's `reviewer`: between verify and landing, it sends reproduced findings back, or holds the work. */
export class ReviewGate {
  readonly #run: Run<TaskRecord>;
  readonly #config: Config;
  /** Reproduced in an earlier run, and not mended there. They hold the work, but the lead may have dismissed them. */
  readonly #inherited: Finding[];
  #reproduced: Finding[] = [];
  #review: Reviewed = { findings: [], mended: 0 };
  /** The work as it last stood here. */
  #tree?: string;
  #awaitsMending = false;
  #rounds = 0;

  constructor(run: Run<TaskRecord>, config: Config) {
    const { reviewed, earlierRuns } = run.record;
    this.#run = run;
    this.#config = config;
    this.#inherited = earlierRuns.at(-1)?.status === 'done' ? [] : withVerdict(reviewed?.findings ?? [], 'reproduced');
  }

  /** Records how the work stands with its reviewer, and gives what the worker should mend, if it has a round left. */
  async check(before: string, work: Version): Promise<string | undefined> {
    const run = this.#run;
    const isNew = work.tree !== this.#tree && !this.#awaitsMending;
    this.#tree = work.tree;
    const fresh = isNew ? await this.#ask(before, work) : [];
    run.signal.throwIfAborted();

    const stale = this.#reproduced.filter(({ proof }) => !fresh.some((each) => each.proof === proof));
    const failing = [...(await this.#stillFailing(stale, work)), ...fresh];
    this.#reproduced = [...stale, ...fresh];
    const inherited = await this.#stillFailing(this.#inherited, work);
    const open = [...failing, ...inherited.filter(({ proof }) => !failing.some((each) => each.proof === proof))];
    const findings = [...open, ...this.#review.findings];
    run.save({ reviewed: { ...this.#review, findings, mended: this.#reproduced.length - failing.length } });
    this.#awaitsMending = failing.length > 0 && this.#rounds++ < ROUNDS;
    return this.#awaitsMending ? feedbackOn(failing) : undefined;
  }

  async #stillFailing(findings: Finding[], work: Version): Promise<Finding[]> {
    const { record, signal } = this.#run;
    // As in the review, a proof does not get the files that were named for the worker.
    const rights = { ...record.spec.rights, files: [] };
    const prover = new Prover(rights, this.#config, signal);
    const again = async (finding: Finding): Promise<Finding[]> => {
      const outcome = await prover.run(finding.proof ?? '', { ...work, showing: rights });
      return outcome.code === 0 ? [] : [{ ...finding, runs: [{ on: 'change', ...outcome }] }];
    };
    return (await Promise.all(findings.map(again)).finally(() => prover.settled())).flat();
  }

  /** Has the work reviewed, as a job under this one. */
  async #ask(before: string, work: Version): Promise<Finding[]> {
    const { job, signal } = this.#run;
    this.#run.progress({ activity: 'in review' });
    try {
      const run = await job.owner.reviewWork(this.#run, before, work);
      if (signal.aborted) void this.#run.stopChildren();
      await run.finished;
      const result = readFindings(run.job.id);
      const cause = result?.reviewers.find(({ failure }) => failure)?.failure ?? run.record.failure;
      const doubt = result && isInconclusive(result) ? 'Its report or a proof could not be checked.' : undefined;
      const failure = isDone(run.record) ? doubt : oneLine(cause ?? run.record.status, 300);
      const findings = withVerdict(result?.findings ?? [], 'unproved');
      this.#review = { job: run.job.id, usage: run.record.usage, findings, mended: 0, failure };
      // Findings that were taken for one defect may be two, so each of their proofs has to pass.
      const all = (result?.findings ?? []).flatMap(({ duplicates = [], ...finding }) => [
        finding,
        ...duplicates.filter(({ proof }) => proof !== finding.proof),
      ]);
      return withVerdict(all, 'reproduced');
    } catch (error) {
      this.#review = { findings: [], mended: 0, failure: oneLine(messageOf(error), 300) };
      return [];
    }
  }
}
