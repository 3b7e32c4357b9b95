import { homedir } from 'node:os';
import { allowancesFor, loadConfig } from '../../config/load.ts';
import { runShell, type ShellResult } from '../../sandbox/shell.ts';
import { CrewError } from '../../system/errors.ts';
import { isInside, realPath } from '../../system/files.ts';
import { projectVersion, withCopy } from '../../workspace/index.ts';
import { EXIT } from '../command.ts';
import { print, printJson } from '../output.ts';

async function runInCopy(command: string, signal: AbortSignal): Promise<ShellResult> {
  const folder = realPath(process.cwd());
  if (isInside(folder, realPath(homedir()))) {
    throw new CrewError('refused', `${folder} is no project to copy.`, 'Run this in a project.');
  }
  const config = loadConfig(folder);
  const allow = allowancesFor(config, folder);
  const rights = { write: true, shell: true, directories: [], files: [], allow, ignored: config.copyIgnored };
  return withCopy(await projectVersion(folder, { showing: rights, signal }), async (site) => {
    const view = { folder: site.folder, copy: site.copy, rights };
    const result = await runShell(site.toCopy(command), { ...view, signal, timeoutMs: config.verifyTimeoutMs });
    return { ...result, output: site.toProject(result.output) };
  });
}

function verdict({ code, timedOut, sandboxed, blame }: ShellResult): string {
  const where = `in a private copy, ${sandboxed ? 'in the sandbox' : 'with no sandbox (see `crewmesh doctor`)'}`;
  if (code === 0) return `It passes ${where}.`;
  if (blame) return `The sandbox failed it: ${blame.cause}. To allow that: ${blame.mend}`;
  if (timedOut)
    return `It was still running at verifyTimeoutMs, ${where}. Raise that limit, or turn off its watch mode.`;
  return `It fails (exit ${code}) ${where}. If it passes in the project itself, it may need an ignored file: list that in \`copyIgnored\`.`;
}

/** Proves that a command can serve as a job's `verify`, before any tokens are spent. */
export async function tryVerify(command: string, json: boolean): Promise<void> {
  if (!command.trim()) throw new CrewError('bad_input', '--verify is empty.', 'Give a command, such as "npm test".');
  const interruption = new AbortController();
  for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => interruption.abort());
  const trial = await runInCopy(command, interruption.signal);
  if (interruption.signal.aborted) {
    process.exitCode = EXIT.interrupted;
    return;
  }
  if (json) printJson({ passed: trial.code === 0, ...trial });
  else print([trial.output.trimEnd(), verdict(trial)].filter(Boolean).join('\n\n'));
  if (trial.code !== 0) process.exitCode = EXIT.failed;
}
