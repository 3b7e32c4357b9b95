import { relative } from 'node:path';
import { advice, tool } from '../system/advice.ts';
import { CrewError } from '../system/errors.ts';
import { isInside } from '../system/files.ts';
import { redact } from '../system/secrets.ts';
import { someOf } from '../system/text.ts';
import { applyWork, type Change, changesOfWork, diffWork, type MoveOptions, undoWork } from '../workspace/index.ts';
import { addsUp, diffBatch, undoBatch } from './batch/work.ts';
import type { Caller } from './caller.ts';
import type { Job } from './job.ts';
import { configFor } from './plan/config.ts';
import { requireUserFolder } from './plan/paths.ts';
import { allowedFor, folderFor, requireWrite } from './plan/rights.ts';
import type { JobRecord, TaskRecord } from './record.ts';
import { placeOutput, undoOutput } from './run/answer-files.ts';
import { settingsAmong } from './run/checks.ts';
import { failureExcerpt } from './run/failure-excerpt.ts';
import type { Run } from './run/run.ts';
import { copiesOf, runLent } from './run/verify.ts';
import { packageSources } from './run/writer.ts';
import { isFinished, isReady, requireEnded, transition } from './state.ts';
import { catalogue } from './store/catalogue.ts';
import { appendLog, withJobLock, writeRecord } from './store/files.ts';
import { currentRecord } from './wait.ts';

// Showing, applying and undoing the work of a job.

/** What `apply` or `undo` did. */
export interface Moved {
  record: JobRecord;
  changes: Change[];
  /** The batch that has resumed because of it. */
  batch?: string;
}

function noWork({ id, tasks, batch }: JobRecord): CrewError {
  if (tasks && batch?.kind !== 'review')
    return new CrewError('bad_input', `${id} has no single winner.`, `Name a task's job: ${someOf(tasks)}.`);
  return new CrewError('bad_input', `${id} wrote nothing.`, advice`${tool('list_jobs')} lists the others.`);
}

export async function diffJob(job: Job): Promise<Buffer> {
  const record = await currentRecord(job);
  if (addsUp(record)) return diffBatch(job);
  if (!record.work) throw noWork(record);
  return diffWork(record.work);
}

const NOT_APPLIED = 'Not applied: ';

const lastingNotes = ({ notes }: JobRecord): string[] => notes.filter((note) => !note.startsWith(NOT_APPLIED));

type Move = (record: TaskRecord) => Promise<{ record: TaskRecord; changes: Change[] }>;

async function moveWork(
  job: Job,
  verb: string,
  caller: Caller,
  move: Move,
  { note, signal }: { note?: string; signal?: AbortSignal } = {},
): Promise<Moved & { before: TaskRecord }> {
  await currentRecord(job);
  const moveLocked = async (): Promise<Moved & { before: TaskRecord }> => {
    const before = job.record;
    if (!before.spec) throw noWork(before);
    requireWrite(caller, folderFor(caller, before), `To ${verb} ${job.id}`);
    requireEnded(before);
    if (!caller.member || !isInside(caller.member.folder, before.folder)) requireUserFolder(job, 'Name');
    const moved = await move(before);
    const text =
      note ??
      `${caller.isUser ? 'The user' : caller.name} ${verb === 'apply' ? 'applied its work' : 'undid its writes'}.`;
    const record = { ...moved.record, notes: [...lastingNotes(before), text] };
    writeRecord(record);
    if (record.status !== before.status) catalogue(record);
    appendLog(job.id, { type: 'note', text });
    return { before, record, changes: moved.changes };
  };
  return withJobLock(job.id, moveLocked, signal);
}

/** For an apply that failed after its call had returned. */
export const noteNotApplied = (job: Job, reason: string): Promise<void> =>
  withJobLock(job.id, async () => {
    const { record } = job;
    if (isFinished(record)) writeRecord({ ...record, notes: [...lastingNotes(record), NOT_APPLIED + reason] });
  });

const withOutput = ({ folder }: TaskRecord, changes: Change[], output?: string): Change[] => {
  const path = output && relative(folder, output);
  return path && !changes.some((change) => change.path === path) ? [...changes, { path, kind: 'modified' }] : changes;
};

/** Only the user may let in a file through which a host would run something. */
function requireNoSettings({ id, spec }: TaskRecord, changes: Change[]): void {
  const settings = settingsAmong(spec, changes);
  if (settings.length === 0) return;
  throw new CrewError(
    'refused',
    `${id} changed settings that its task did not name: ${someOf(settings)}. Nothing was written.`,
    `Have it put them back, or ask the user to read them and run \`crewmesh apply ${id}\`.`,
  );
}

const FAILURE_SHOWN = 1500;

/** Work that is `ready` has passed verify, and has to pass again if the project has moved since. */
function checkFor(job: Job, record: TaskRecord, caller: Caller, signal: AbortSignal): MoveOptions['check'] {
  const { verify, rights: granted, userFolder } = record.spec;
  if (!verify || !isReady(record)) return undefined;
  const config = configFor(userFolder, caller);
  const rights = { ...granted, allow: allowedFor(caller, config, userFolder) };
  const limits = { rights, timeoutMs: config.verifyTimeoutMs, signal };
  return {
    showing: rights,
    packagesFrom: packageSources(job),
    async recheck(merged) {
      const { code, output, site } = await runLent(verify, copiesOf(merged), limits);
      signal.throwIfAborted();
      if (code === 0) return true;
      const excerpt = failureExcerpt(redact(site.toProject(output.trim())), FAILURE_SHOWN);
      const happened = `The project has changed since ${job.id} passed verify. Now it fails, so nothing was written.`;
      throw new CrewError(
        'conflict',
        happened,
        advice`${tool('message_job')} has it mend that.\n$ ${verify}\n${excerpt}`,
      );
    },
  };
}

const applying =
  (job: Job, caller: Caller, signal: AbortSignal): Move =>
  async (record) => {
    // The record lists only what its last run measured, and that run may never have got so far.
    if (!caller.isUser && record.work) requireNoSettings(record, await changesOfWork(record.work, signal));
    const applied =
      record.work && (await applyWork(record.work, { check: checkFor(job, record, caller, signal), signal }));
    const output = placeOutput(record);
    if (!applied && !output.savedTo) throw noWork(record);
    return {
      record: transition(
        { ...record, ...output, work: applied?.work, applied: true, undone: undefined },
        { type: 'applied' },
      ),
      changes: withOutput(record, applied?.changes ?? [], output.savedTo),
    };
  };

/** Lands the winner of a `best` batch, as it was `ranked`. From then on it is a task like any other. */
export async function landWinner(job: Job, ranked: TaskRecord, batch: Run): Promise<void> {
  const land: Move = (record) => {
    if (record.endedAt !== ranked.endedAt) throw new CrewError('conflict', 'It was taken up again meanwhile.', '');
    return applying(job, batch.caller, batch.signal)({ ...record, spec: { ...record.spec, land: undefined } });
  };
  await moveWork(job, 'apply', batch.caller, land, { note: 'It ranked first, and has landed.', signal: batch.signal });
  batch.taskChanged(job.id);
}

export const landJob = (job: Job, caller: Caller, signal: AbortSignal): ReturnType<typeof moveWork> =>
  moveWork(job, 'apply', caller, applying(job, caller, signal), { signal });

const undoTask = (job: Job, caller: Caller): Promise<Moved> =>
  moveWork(job, 'undo', caller, async (record) => {
    // It was written last, perhaps over a file of the agent's, so it is taken back first.
    const output = undoOutput(record);
    if (!record.work && !output) throw noWork(record);
    const undone =
      record.work &&
      (await undoWork(record.work).catch((error: unknown) => {
        output?.redo();
        throw error;
      }));
    const changes = withOutput(record, undone?.changes ?? [], output?.path);
    const isUndone = record.undone || changes.length > 0;
    return { record: { ...record, work: undone?.work, outputDigest: undefined, undone: isUndone }, changes };
  });

export const undoJob = async (job: Job, caller: Caller): Promise<Moved> =>
  addsUp(await currentRecord(job)) ? undoBatch(job, (task) => undoTask(task, caller)) : undoTask(job, caller);
