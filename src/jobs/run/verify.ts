import { blameSandbox, doubtSandbox } from '../../sandbox/diagnosis.ts';
import { redact } from '../../sandbox/redact.ts';
import type { Rights } from '../../sandbox/rights.ts';
import { runShell } from '../../sandbox/shell.ts';
import { clipMiddle } from '../../system/text.ts';
import type { Workspace } from '../../workspace/workspace.ts';
import type { Job } from '../job.ts';
import { Ending } from '../state.ts';

const OUTPUT_KEPT = 6000;

/** Runs a job's `verify` once and records the result. Gives the output of a failure that an agent could mend. */
export async function runVerify(
  job: Job,
  command: string,
  workspace: Workspace,
  { rights, timeoutMs, tries }: { rights: Rights; timeoutMs: number; tries: number },
): Promise<string | undefined> {
  job.progress({ activity: 'verifying' });
  const view = workspace.view(rights);
  const result = await workspace.withoutLeftovers(() =>
    runShell(workspace.toCopy(command), { ...view, signal: job.signal, timeoutMs }),
  );
  job.signal.throwIfAborted();
  if (!result.sandboxed) job.note('No sandbox works here, so verify ran unconfined, without keys.');

  if (result.code === 0 && !result.timedOut) {
    job.progress({ verified: { passed: true, tries } });
    return undefined;
  }
  const how = result.timedOut ? `stopped at its time limit of ${timeoutMs} ms` : `exit ${result.code}`;
  const blame = result.sandboxed ? blameSandbox(result.output, view) : undefined;
  const doubt = result.sandboxed && !blame && doubtSandbox(result.output, view);
  const output = [clipMiddle(redact(result.output.trim()), OUTPUT_KEPT), `(${how})`, doubt].filter(Boolean).join('\n');
  job.progress({ verified: { passed: false, tries, output: workspace.toProject(output) } });
  if (!blame) return output;
  // An agent told to mend this would only damage sound code.
  throw new Ending(
    'verify_failed',
    workspace.toProject(
      `The sandbox, not the code, seems to have failed verify: ${blame.cause.replace(/\.$/, '')}. ` +
        `Ask the user to run \`${blame.mend}\` in the project, then message_job to try again.`,
    ),
  );
}
