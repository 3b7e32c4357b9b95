import { join } from 'node:path';
import { denyTest } from '../../sandbox/denied.ts';
import { maskKeys } from '../../sandbox/key-files.ts';
import { looksSecret } from '../../sandbox/private-paths.ts';
import type { DenyRules, Rights } from '../../sandbox/rights.ts';
import { advice, field, tool } from '../../system/advice.ts';
import { CrewError } from '../../system/errors.ts';
import { diffWork, type Work } from '../../workspace/index.ts';
import type { Caller } from '../caller.ts';
import type { JobRecord } from '../record.ts';
import { type FilePatch, filesOf } from '../review/patch.ts';
import { isJobId, readRecord } from '../store/files.ts';

type Author = JobRecord & { work: Work };

/** The job whose work a `diff` names, if it names one. An agent may name only those under its own. */
export function jobNamedBy(diff: string | undefined, caller?: Caller): Author | undefined {
  if (!diff || !isJobId(diff)) return undefined;
  const asker = caller?.member?.run.job;
  if (asker && !asker.owner.job(diff).lineage().includes(asker, 1)) {
    throw new CrewError('refused', `${diff} is not one of your jobs.`, advice`${tool('list_jobs')} shows yours.`);
  }
  const record = readRecord(diff);
  if (record.work) return { ...record, work: record.work };
  const happened = advice`${field('diff')}: ${diff} ${record.tasks ? 'is a batch' : 'wrote nothing'}.`;
  throw new CrewError('bad_input', happened, 'Name the job of a task that wrote.');
}

export const changedNothing = (id: string): CrewError =>
  new CrewError('bad_input', advice`${field('diff')}: ${id} changed nothing.`, 'Name another job.');

/** A job may have been allowed to edit a secret. Its reader was not, and learns only that the file has changed. */
export function withoutSecrets(patch: string, folder: string, denied?: DenyRules): { text: string; leftOut: string[] } {
  const isDenied = denyTest(denied);
  const isHidden = (path: string): boolean => looksSecret(path) || isDenied(join(folder, path));
  const files = filesOf(patch);
  const secrets = files.filter(({ path, oldPath }) => isHidden(path) || isHidden(oldPath));
  const shown = (file: FilePatch): string =>
    file.header + (secrets.includes(file) ? '(left out, as it may hold secrets)\n' : maskKeys(file.body));
  return { text: files.map(shown).join(''), leftOut: secrets.map(({ path }) => path) };
}

/** For a prompt, so a binary file is only named. */
export async function patchOfJob({ id, work }: Author, { denied }: Rights): Promise<string> {
  const patch = String(await diffWork(work));
  if (!patch) throw changedNothing(id);
  return withoutSecrets(
    patch.replace(/\nGIT binary patch\n.*?(?=\ndiff --git |$)/gs, '\nBinary files differ'),
    work.root,
    denied,
  ).text;
}
