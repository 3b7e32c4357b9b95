import { type Advice, advice, field } from '../../system/advice.ts';
import { redact } from '../../system/secrets.ts';
import { someOf } from '../../system/text.ts';
import { readChange, type Workspace, withCopy, withFilesOf } from '../../workspace/index.ts';
import type { TaskRecord } from '../record.ts';
import { failureExcerpt } from './failure-excerpt.ts';
import type { Run } from './run.ts';
import { originalChecks } from './test-files.ts';
import { type Lend, runLent } from './verify.ts';

const FAILURE_SHOWN = 1000;

/** For work that has passed verify: says so if it passes only with the tests as the job has changed them. */
export async function doubtAboutChecks(
  run: Run<TaskRecord>,
  workspace: Workspace,
  timeoutMs: number,
): Promise<Advice | undefined> {
  const { signal } = run;
  const { changes = [], spec } = run.record;
  const { verify, rights } = spec;
  const work = workspace.work();
  const found =
    verify && (await originalChecks(changes, { verify, owns: rights.owns }, (path) => readChange(work, path)));
  if (!found) return undefined;

  run.progress({ activity: 'verifying with the original tests' });
  const result = await workspace.result();
  const failureWithout = async (paths: string[]): Promise<string | undefined> => {
    const version = await withFilesOf(result, work, 'before', paths);
    const lend: Lend = (use) => withCopy(version, use, { write: found.write, signal });
    const { code, output, site } = await runLent(verify, lend, { rights, signal, timeoutMs });
    signal.throwIfAborted();
    return code === 0 ? undefined : failureExcerpt(redact(site.toProject(output.trim())), FAILURE_SHOWN);
  };
  let failure = await failureWithout(found.original);
  // Its new tests may need what was put back. The old ones are what counts.
  if (failure !== undefined && found.added.length > 0)
    failure = await failureWithout([...found.original, ...found.added]);
  if (failure === undefined) return undefined;
  const paths = someOf([...found.original, ...Object.keys(found.write)]);
  return advice`Verify passes only with its changes to the tests or what runs them, which ${field('owns')} does not name: ${paths}. Read those changes first.${failure && `\nWith the originals:\n${failure}`}`;
}
