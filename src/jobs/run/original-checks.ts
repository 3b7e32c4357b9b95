import { join, relative } from 'node:path';
import type { Rights } from '../../sandbox/rights.ts';
import { type Advice, advice, field } from '../../system/advice.ts';
import { redact } from '../../system/secrets.ts';
import { someOf } from '../../system/text.ts';
import {
  type Change,
  filesBefore,
  readChange,
  type Version,
  type Work,
  withCopy,
  withFilesOf,
} from '../../workspace/index.ts';
import { failureExcerpt } from './failure-excerpt.ts';
import type { Run } from './run.ts';
import { mayHoldTests, type Originals, originalChecks } from './test-files.ts';
import { type Lend, runLent } from './verify.ts';

const FAILURE_SHOWN = 1000;

/** A job whose changes are in what was verified. */
export interface Author {
  work: Work;
  changes: Change[];
  owns?: string[];
}

/** A verify that has passed. */
interface Passed {
  verify: string;
  rights: Rights;
  timeoutMs: number;
  result(): Promise<Version>;
}

async function originalsOf({ work, changes, owns }: Author, verify: string): Promise<Originals | undefined> {
  const found = await originalChecks(changes, { verify, owns }, (path) => readChange(work, path));
  if (!found || found.added.length === 0 || Object.keys(found.write).length > 0) return found;
  const isNew = (path: string): boolean => changes.some((change) => change.path === path && change.kind === 'added');
  // The settings that come with a project's first tests weaken nothing.
  return found.original.every(isNew) && !(await filesBefore(work)).some(mayHoldTests) ? undefined : found;
}

/** Says so if verify passes only with the tests as the authors have changed them. The latest author comes first. */
export async function doubtAboutChecks(run: Run, authors: Author[], passed: Passed): Promise<Advice | undefined> {
  const { signal } = run;
  const { verify, rights, timeoutMs } = passed;
  const fromHere = (work: Work, path: string): string => relative(run.record.folder, join(work.folder, path));
  const found: (Originals & { work: Work })[] = [];
  for (const author of authors) {
    const originals = await originalsOf(author, verify);
    if (originals) found.push({ ...originals, work: author.work });
  }
  if (found.length === 0) return undefined;

  run.progress({ activity: 'verifying with the original tests' });
  const write = Object.fromEntries(
    found.flatMap((one) => Object.entries(one.write).map(([path, content]) => [fromHere(one.work, path), content])),
  );
  const failureWithout = async (pathsOf: (originals: Originals) => string[]): Promise<string | undefined> => {
    let version = await passed.result();
    for (const one of found) version = await withFilesOf(version, one.work, 'before', pathsOf(one));
    const lend: Lend = (use) => withCopy(version, use, { write, signal });
    const { code, output, site } = await runLent(verify, lend, { rights, signal, timeoutMs });
    signal.throwIfAborted();
    return code === 0 ? undefined : failureExcerpt(redact(site.toProject(output.trim())), FAILURE_SHOWN);
  };
  let failure = await failureWithout(({ original }) => original);
  // New tests may need what was put back. The old ones are what counts.
  if (failure !== undefined && found.some(({ added }) => added.length > 0))
    failure = await failureWithout(({ original, added }) => [...original, ...added]);
  if (failure === undefined) return undefined;
  const putBack = found.flatMap(({ work, original }) => original.map((path) => fromHere(work, path)));
  const paths = someOf([...new Set([...putBack, ...Object.keys(write)])]);
  return advice`Verify passes only with its changes to the tests or what runs them, which ${field('owns')} does not name: ${paths}. Read those changes first.${failure && `\nWith the originals:\n${failure}`}`;
}
