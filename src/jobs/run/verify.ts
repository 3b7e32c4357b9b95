import { blameSandbox, doubtSandbox } from '../../sandbox/diagnosis.ts';
import type { Rights } from '../../sandbox/rights.ts';
import { runShell } from '../../sandbox/shell.ts';
import { ASK_USER, advice, tool } from '../../system/advice.ts';
import { writeAtomic } from '../../system/files.ts';
import { redact } from '../../system/secrets.ts';
import type { Workspace } from '../../workspace/workspace.ts';
import { ending } from '../state.ts';
import { jobFile } from '../store/files.ts';
import { failureExcerpt } from './failure-excerpt.ts';
import type { Run } from './run.ts';

const OUTPUT_SHOWN = 6000;

/** Runs a job's `verify` once and records the result. Gives the output of a failure that an agent could mend. */
export async function runVerify(
  run: Run,
  command: string,
  workspace: Workspace,
  { rights, timeoutMs, tries }: { rights: Rights; timeoutMs: number; tries: number },
): Promise<string | undefined> {
  run.progress({ activity: 'verifying' });
  const view = workspace.view(rights);
  const result = await workspace.withoutLeftovers(() =>
    runShell(workspace.toCopy(command), { ...view, signal: run.signal, timeoutMs }),
  );
  run.signal.throwIfAborted();
  if (!result.sandboxed) run.note('No sandbox works here, so verify ran unconfined, without keys.');

  if (result.code === 0 && !result.timedOut) {
    run.progress({ verified: { passed: true, tries } });
    return undefined;
  }
  const how = result.timedOut ? `stopped at its time limit of ${timeoutMs} ms` : `exit ${result.code}`;
  const blame = result.sandboxed ? blameSandbox(result.output, view) : undefined;
  const doubt = result.sandboxed && !blame && doubtSandbox(result.output, view);
  const whole = redact(result.output.trim());
  const log = whole.length > OUTPUT_SHOWN ? jobFile(run.job.id, 'verify.log') : undefined;
  if (log) run.store(() => writeAtomic(log, workspace.toProject(whole)));
  const output = [failureExcerpt(whole, OUTPUT_SHOWN), `(${how})`, doubt].filter(Boolean).join('\n');
  run.progress({ verified: { passed: false, tries, output: workspace.toProject(output), log } });
  if (!blame) return output;
  // An agent told to mend this would only damage sound code.
  const cause = workspace.toProject(blame.cause.replace(/\.$/, ''));
  throw ending.verifyFailed(
    advice`The sandbox, not the code, seems to have failed verify: ${cause}. ${ASK_USER} run \`${workspace.toProject(blame.mend)}\` in the project, then ${tool('message_job')} to try again.`,
  );
}
