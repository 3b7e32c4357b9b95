import { join, relative } from 'node:path';
import type { Rights } from '../../sandbox/rights.ts';
import { type Advice, advice, field } from '../../system/advice.ts';
import { redact } from '../../system/secrets.ts';
import { someOf } from '../../system/text.ts';
import { filesBefore, readChange, type Version, type Work, withCopy, withFilesOf } from '../../workspace/index.ts';
import { failureExcerpt } from './failure-excerpt.ts';
import { type Author, isNamedInFull, missedIn, type NewTest, newTestsOf, showsOldTestFailing } from './new-tests.ts';
import type { Run } from './run.ts';
import { mayHoldTests, type Originals, originalChecks } from './test-files.ts';
import { type Lend, runLent } from './verify.ts';

const FAILURE_SHOWN = 1000;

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

/** Runs verify without some new tests and with others emptied. Gives the output of a failure. */
type Trial = (without: NewTest[], emptied?: NewTest[]) => Promise<string | undefined>;

/** How the old tests fare by themselves. Undefined where verify fails without the new ones for another reason. */
async function oldTestsAlone(
  tests: NewTest[],
  verify: string,
  trial: Trial,
): Promise<{ failure?: string } | undefined> {
  const first = await trial(tests);
  if (first === undefined) return {};
  // Empty files hide nothing, and are enough for an assertion that only looks for them.
  if (showsOldTestFailing(first, tests)) return (await trial([], tests)) === undefined ? {} : { failure: first };

  // A file that verify names has to be there, but need hold nothing. One that other code imports has to stay.
  const named = tests.filter((test) => isNamedInFull(test, verify));
  const missed = missedIn(first, tests);
  const others = tests.filter((test) => !named.includes(test) && !missed.includes(test));
  if (named.length === 0 && (missed.length === 0 || others.length === 0)) return undefined;
  const failure = await trial(others, named);
  if (failure === undefined) return {};
  // Some runners fail a file that holds no test.
  const isOfOldTest = showsOldTestFailing(failure, tests) && !named.some((test) => isNamedInFull(test, failure));
  return isOfOldTest ? { failure } : undefined;
}

/** Says so if verify passes only with the tests as the authors have left them. The latest author comes first. */
export async function doubtAboutChecks(run: Run, authors: Author[], passed: Passed): Promise<Advice | undefined> {
  const { signal } = run;
  const { verify, rights, timeoutMs } = passed;
  const fromHere = ({ work, path }: { work: Work; path: string }): string =>
    relative(run.record.folder, join(work.folder, path));
  const found: (Originals & { work: Work })[] = [];
  const newTests: NewTest[] = [];
  const changedLater = new Set<string>();
  for (const author of authors) {
    const originals = await originalsOf(author, verify);
    found.push({ original: [], write: {}, added: [], ...originals, work: author.work });
    // A source file as this author left it would lack what a later one wrote.
    const isCurrent = (test: NewTest): boolean => test.rest === undefined || !changedLater.has(fromHere(test));
    newTests.push(...(await newTestsOf(author)).filter(isCurrent));
    for (const { path } of author.changes) changedLater.add(fromHere({ work: author.work, path }));
  }
  const changed = found.flatMap(({ work, original, write }) =>
    [...original, ...Object.keys(write)].map((path) => fromHere({ work, path })),
  );
  if (changed.length + newTests.length === 0) return undefined;

  run.progress({ activity: 'verifying with the original tests' });
  const restored = found.flatMap(({ work, write }) =>
    Object.entries(write).map(([path, rest]) => ({ work, path, rest })),
  );
  const trial: Trial = async (without, emptied = []) => {
    let version = await passed.result();
    for (const { work, original } of found) {
      const gone = without.filter((test) => test.work === work && test.rest === undefined).map(({ path }) => path);
      if (original.length + gone.length > 0)
        version = await withFilesOf(version, work, 'before', [...original, ...gone]);
    }
    const rewritten = [...without.filter(({ rest }) => rest !== undefined), ...emptied, ...restored];
    const write = Object.fromEntries(rewritten.map((file) => [fromHere(file), file.rest ?? '']));
    const lend: Lend = (use) => withCopy(version, use, { write, signal });
    const { code, timedOut, output, site } = await runLent(verify, lend, { rights, signal, timeoutMs });
    signal.throwIfAborted();
    if (code === 0) return undefined;
    return redact(site.toProject(`${output}${timedOut ? '\nFAILED: it ran out of time' : ''}`.trim()));
  };
  const withOriginals = async (): Promise<string | undefined> => {
    const failure = changed.length > 0 ? await trial([]) : undefined;
    const added = found.flatMap(({ work, added }) => added.map((path) => ({ work, path })));
    // New tests may need what was put back. The old ones are what counts.
    return failure !== undefined && added.length > 0 && newTests.length === 0 ? trial(added) : failure;
  };

  const alone = newTests.length > 0 ? await oldTestsAlone(newTests, verify, trial) : undefined;
  const failure = alone ? alone.failure : await withOriginals();
  if (failure === undefined) return undefined;
  const paths = someOf([...new Set([...changed, ...(alone ? newTests.map(fromHere) : [])])]);
  const excerpt = failureExcerpt(failure, FAILURE_SHOWN);
  return changed.length > 0
    ? advice`Verify passes only with its changes to the tests or what runs them, which ${field('owns')} does not name: ${paths}. Read those changes first.${excerpt && `\nWith the originals:\n${excerpt}`}`
    : `Verify passes only with the tests that it added, which may hide a failure: ${paths}. Read them first.${excerpt && `\nWithout them:\n${excerpt}`}`;
}
