import { doubtSandbox } from '../../sandbox/diagnosis.ts';
import type { Rights } from '../../sandbox/rights.ts';
import { runShell, type ShellResult } from '../../sandbox/shell.ts';
import type { View } from '../../sandbox/view.ts';
import { ASK_USER, advice, field, tool } from '../../system/advice.ts';
import { writeAtomic } from '../../system/files.ts';
import { redact } from '../../system/secrets.ts';
import { type Site, type Version, withCopy } from '../../workspace/index.ts';
import { ending } from '../state.ts';
import { jobFile } from '../store/files.ts';
import { failureExcerpt } from './failure-excerpt.ts';
import type { Run } from './run.ts';

const OUTPUT_SHOWN = 6000;
/** Of a longer output only the start and the end are kept, since it is held in memory. */
const OUTPUT_KEPT = 20_000_000;

/** Lends a place in which to run verify, as often as it is called. */
export type Lend = <T>(use: (site: Site) => Promise<T>) => Promise<T>;

export const copiesOf =
  (version: Version, signal?: AbortSignal): Lend =>
  (use) =>
    withCopy(version, use, { signal });

interface Limits {
  rights: Rights;
  signal: AbortSignal;
  timeoutMs: number;
  /** The command is a reviewer's, so it sees no more than the reviewer did. */
  isProof?: boolean;
}

/** Runs a command in a lent place, and once more if it failed only because of how that was set up. */
export async function runLent(
  command: string,
  lend: Lend,
  { rights, isProof, ...limits }: Limits,
): Promise<ShellResult & { site: Site; view: View }> {
  const result = await lend(async (site) => {
    const view = { folder: site.folder, copy: site.copy, rights, seesTrueFiles: !isProof };
    return { ...(await runShell(site.toCopy(command), { ...view, ...limits, keepChars: OUTPUT_KEPT })), site, view };
  });
  return result.code !== 0 && result.site.learnFrom(result.output)
    ? runLent(command, lend, { rights, isProof, ...limits })
    : result;
}

/** Runs a job's `verify` once and records the result. Gives the output of a failure that an agent could mend. */
export async function runVerify(
  run: Run,
  command: string,
  lend: Lend,
  { rights, timeoutMs, tries }: { rights: Rights; timeoutMs: number; tries: number },
): Promise<string | undefined> {
  run.progress({ activity: 'verifying' });
  const { site, view, ...result } = await runLent(command, lend, { rights, signal: run.signal, timeoutMs });
  run.signal.throwIfAborted();
  if (!result.sandboxed) run.note('No sandbox works here, so verify ran unconfined, without keys.');

  if (result.code === 0 && !result.timedOut) {
    run.progress({ verified: { passed: true, tries } });
    return undefined;
  }
  const how = result.timedOut ? `stopped at its time limit of ${timeoutMs} ms` : `exit ${result.code}`;
  const { blame } = result;
  const doubt = result.sandboxed && !blame && doubtSandbox(result.output, view);
  const whole = redact(result.output.trim());
  const log = whole.length > OUTPUT_SHOWN ? jobFile(run.job.id, 'verify.log') : undefined;
  if (log) run.store(() => writeAtomic(log, site.toProject(whole)));
  const output = [failureExcerpt(whole, OUTPUT_SHOWN), `(${how})`, doubt].filter(Boolean).join('\n');
  run.progress({ verified: { passed: false, tries, output: site.toProject(output), log } });
  const moved = site.blameMove(result.output);
  if (moved) {
    throw ending.verifyFailed(
      advice`Verify seems to have failed only because the private copy cannot be at the project's own path on this machine: ${moved}. Have the project do without that path, or give the task again with ${field('worktree')} off.`,
    );
  }
  if (!blame) return site.toProject(output);
  // An agent told to mend this would only damage sound code.
  const cause = site.toProject(blame.cause.replace(/\.$/, ''));
  throw ending.verifyFailed(
    advice`The sandbox, not the code, seems to have failed verify: ${cause}. ${ASK_USER} run \`${site.toProject(blame.mend)}\` in the project, then ${tool('message_job')} to try again.`,
  );
}
