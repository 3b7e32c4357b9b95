import { clipMiddle } from '../system/text.ts';
import type { Rights } from '../workspace/rights.ts';
import { blameSandbox, doubtSandbox } from '../workspace/sandbox-blame.ts';
import { runShell } from '../workspace/shell.ts';
import type { Workspace } from '../workspace/workspace.ts';
import type { Job } from './job.ts';
import { Ending } from './record.ts';
import { redact } from './redact.ts';

const OUTPUT_KEPT = 6000;

/** Runs a job's `verify` once and records the result. Gives the output of a failure that an agent could mend. */
export async function runVerify(
  job: Job,
  command: string,
  workspace: Workspace,
  { rights, timeoutMs, tries }: { rights: Rights; timeoutMs: number; tries: number },
): Promise<string | undefined> {
  job.progress({ activity: 'verifying' });
  const confinement = workspace.confinement(rights);
  const result = await workspace.withoutLeftovers(() =>
    runShell(workspace.toCopy(command), { ...confinement, signal: job.signal, timeoutMs }),
  );
  job.signal.throwIfAborted();
  if (!result.sandboxed) job.note('No sandbox works here, so verify ran unconfined, without keys.');

  if (result.code === 0 && !result.timedOut) {
    job.progress({ verified: { passed: true, tries } });
    return undefined;
  }
  const how = result.timedOut ? `stopped at its time limit of ${timeoutMs} ms` : `exit ${result.code}`;
  const blame = result.sandboxed ? blameSandbox(result.output, confinement) : undefined;
  const doubt = result.sandboxed && !blame && doubtSandbox(result.output, confinement);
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
