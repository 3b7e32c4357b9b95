import type { Allowances } from '../../config/allowances.ts';
import { allowancesFor, loadConfig } from '../../config/load.ts';
import type { Rights } from '../../sandbox/rights.ts';
import { runShell, type ShellResult } from '../../sandbox/shell.ts';
import { isTooWide } from '../../sandbox/view.ts';
import { CrewError } from '../../system/errors.ts';
import { realPath } from '../../system/files.ts';
import { projectVersion, withCopy } from '../../workspace/index.ts';
import { EXIT } from '../command.ts';
import { print, printJson } from '../output.ts';
import { describeMissing, findCause, findMissing } from './cause.ts';

interface Trial extends ShellResult {
  /** What the sandbox withheld, in words. */
  withheld?: string;
  /** The `crewmesh allow` lines with which it was seen to pass. */
  passesWith?: string[];
}

/** The search tries only variables and reads, so it cannot find these. */
const NEEDS_NO_SEARCH = /allow (port|host|network|write)/;

async function runTrial(command: string, signal: AbortSignal): Promise<Trial> {
  const folder = realPath(process.cwd());
  if (isTooWide(folder)) throw new CrewError('refused', `${folder} is no project to copy.`, 'Run this in a project.');
  const config = loadConfig(folder);
  const rightsWith = (allow: Allowances): Rights => ({
    write: true,
    shell: true,
    directories: [],
    files: [],
    allow,
    ignored: config.copyIgnored,
  });
  const runInCopy = async (rights: Rights): Promise<ShellResult> => {
    const result = await withCopy(await projectVersion(folder, { showing: rights, signal }), async (site) => {
      const view = { folder: site.folder, copy: site.copy, rights };
      const ran = await runShell(site.toCopy(command), { ...view, signal, timeoutMs: config.verifyTimeoutMs });
      // As with a job's verify, a fault of this copy that the next will not have does not count.
      return ran.code !== 0 && site.learnFrom(ran.output) ? undefined : { ...ran, output: site.toProject(ran.output) };
    });
    return result ?? runInCopy(rights);
  };

  const allow = allowancesFor(config, folder);
  const result = await runInCopy(rightsWith(allow));
  if (!result.sandboxed) return result;
  const missing = await findMissing(folder, rightsWith(allow));
  const trial = { ...result, withheld: describeMissing(missing, folder) };
  if (result.code === 0 || result.code === null || NEEDS_NO_SEARCH.test(result.blame?.mend ?? '')) return trial;
  if (process.stderr.isTTY) process.stderr.write('It failed. Trying it with what the sandbox withheld…\n');
  const passesWith = await findCause(missing, allow, async (wider) => (await runInCopy(rightsWith(wider))).code === 0);
  return { ...trial, passesWith };
}

function verdict({ code, timedOut, sandboxed, blame, passesWith }: Trial): string {
  const where = `in a private copy, ${sandboxed ? 'in the sandbox' : 'with no sandbox (see `crewmesh doctor`)'}`;
  if (code === 0) return `It passes ${where}.`;
  if (passesWith?.length) return `The sandbox failed it. It passes with:\n  ${passesWith.join('\n  ')}`;
  if (blame) return `The sandbox failed it: ${blame.cause}. To allow that: ${blame.mend}`;
  if (timedOut)
    return `It was still running at verifyTimeoutMs, ${where}. Raise that limit, or turn off its watch mode.`;
  const tried = passesWith
    ? ', also with all of that shown. Unless it needs the network, the sandbox is not the cause'
    : '';
  return `It fails (exit ${code}) ${where}${tried}.`;
}

/** Proves that a command can serve as a job's `verify`, before any tokens are spent. */
export async function tryVerify(command: string, json: boolean): Promise<void> {
  if (!command.trim()) throw new CrewError('bad_input', '--verify is empty.', 'Give a command, such as "npm test".');
  const interruption = new AbortController();
  for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => interruption.abort());
  const trial = await runTrial(command, interruption.signal).catch((error: unknown) => {
    if (!interruption.signal.aborted) throw error;
  });
  if (!trial || interruption.signal.aborted) {
    process.exitCode = EXIT.interrupted;
    return;
  }
  if (json) printJson({ passed: trial.code === 0, ...trial });
  else print([trial.output.trimEnd(), trial.withheld, verdict(trial)].filter(Boolean).join('\n\n'));
  if (trial.code !== 0) process.exitCode = EXIT.failed;
}
