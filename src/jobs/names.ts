import { advice, tool } from '../system/advice.ts';
import { CrewError } from '../system/errors.ts';
import { listFolder } from '../system/files.ts';
import { stateFolder } from '../system/locations.ts';
import { oneLine, someOf } from '../system/text.ts';
import { changesetsIn } from '../workspace/work.ts';
import type { Caller } from './caller.ts';
import type { Job } from './job.ts';
import { projectOf } from './plan/paths.ts';
import { isDone, isFinished, isReady } from './state.ts';
import { allListings, latestListings } from './store/catalogue.ts';
import { isJobId, readRecordIfSound } from './store/files.ts';

// Which job a name means: `last`, an id with or without `job_`, or the start of one.

/** A model that gives a shorter name may mean a task's id, such as "1", and must not get whichever job starts so. */
const SHORTEST_SURE = 4;

const refuse = (happened: string): CrewError =>
  new CrewError('bad_input', happened, advice`Find its id with ${tool('list_jobs')}.`);

const projectFor = (caller: Caller): string | undefined => caller.member?.run.record.project ?? projectOf(caller);

/** The job that was asked for or followed up last. One that merely ends later does not take its place. */
function lastJob(caller: Caller): string {
  const project = projectFor(caller);
  if (!project) throw refuse('`last` means the last job of a project, and this folder is no project.');
  const isAsked = (id: string): boolean => {
    const record = readRecordIfSound(id);
    return record !== undefined && record.parent === caller.member?.run.job.id;
  };
  for (const { id, status } of allListings(project)) if (status === 'queued' && isAsked(id)) return id;
  throw refuse('`last` names no job, since this project has none yet.');
}

/** `mayControl` narrows the search. A whole id is given back unchecked. */
export function idNamed(name: string, caller: Caller, mayControl: (id: string) => boolean): string {
  const typed = name.trim().toLowerCase();
  if (typed === 'last') return lastJob(caller);
  const start = typed.replace(/^job_/, '');
  if (isJobId(`job_${start}`)) return `job_${start}`;

  const isSure = start.length >= SHORTEST_SURE;
  const mayMatch = isSure || (start !== '' && (caller.isUser || start !== typed));
  const ids = mayMatch ? listFolder(stateFolder('jobs')) : [];
  let found = ids.filter((id) => id.startsWith(`job_${start}`) && isJobId(id) && mayControl(id));
  if (found.length > 1 || (found.length === 1 && !isSure)) {
    const ofProject = new Set(Array.from(latestListings(projectFor(caller)), ({ id }) => id));
    const here = found.filter((id) => ofProject.has(id));
    if (here.length > 0 || !isSure) found = here;
  }
  const [only] = found;
  if (!only) throw refuse(`There is no job "${oneLine(name, 40)}".`);
  if (found.length === 1) return only;
  throw new CrewError('bad_input', `"${typed}" starts several ids: ${someOf(found, 5)}.`, 'Give more of the id.');
}

/** Whose work is meant by a job: its own, or for a race or a `best` that has ended, the winner's. */
export function authorOf(job: Job): Job {
  const record = job.recordIfSound;
  if (!record?.tasks || !isFinished(record) || !['race', 'best'].includes(record.batch?.kind ?? '')) return job;
  const tasks = record.tasks.flatMap((id) => job.owner.job(id).recordIfSound ?? []);
  // After the user has undone the winner and applied another, that one is meant.
  const landed = tasks.filter(({ work }) => work && changesetsIn(work, 'landed').length > 0);
  const ranked = tasks.filter(({ id }) => id === record.ranking?.[0]?.job);
  const passed = tasks.filter((task) => isDone(task) || isReady(task));
  const [only, other] = [landed, ranked, passed].find(({ length }) => length > 0) ?? [];
  return only && !other ? job.owner.job(only.id) : job;
}
