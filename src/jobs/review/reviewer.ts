import type { Rights } from '../../sandbox/rights.ts';
import { type JobCopy, openJobCopy, pinnedVersion } from '../../workspace/index.ts';
import type { Caller } from '../caller.ts';
import { configFor } from '../plan/config.ts';
import { allowedFor, callerMayWrite } from '../plan/rights.ts';
import type { ReviewerSpec, TaskRecord, TaskSpec } from '../record.ts';
import type { Run } from '../run/run.ts';
import { askForReport } from './brief.ts';
import { hasReport, readReport } from './claims.ts';

/**
 * A reviewer is stored as a reader, which it is to the project. It and its proofs write in their copies, but outside
 * those only where the caller could have had a writer.
 */
export function reviewerRights({ rights, userFolder }: TaskSpec, caller: Caller, folder: string): Rights {
  const allow = allowedFor(caller, configFor(userFolder, caller), userFolder);
  return {
    ...rights,
    write: true,
    allow: callerMayWrite(caller, folder) ? allow : { ...allow, write: [], shell: false },
  };
}

/** The part of a run that only a reviewer has: its throw-away copy, and a look at its report. */
export class Reviewer {
  readonly copy: JobCopy;
  /** A follow-up may be answered in words alone. */
  readonly #owesReport: boolean;
  #wasAskedAgain = false;

  private constructor(copy: JobCopy, owesReport: boolean) {
    this.copy = copy;
    this.#owesReport = owesReport;
  }

  static async open({ record, signal }: Run<TaskRecord>, { pinned }: ReviewerSpec): Promise<Reviewer> {
    const version = await pinnedVersion(pinned, { showing: record.spec.rights, signal });
    const hasAnswered = record.earlierRuns.some(({ status }) => status === 'done');
    return new Reviewer(await openJobCopy(record.id, version, signal), !hasAnswered);
  }

  /** What to send if the run's answers hold no report that can be read. That is asked for once. */
  askAgain(answers: string): string | undefined {
    const { fault } = readReport(answers);
    if (!fault || this.#wasAskedAgain || !(this.#owesReport || hasReport(answers))) return undefined;
    this.#wasAskedAgain = true;
    return askForReport(fault);
  }
}
