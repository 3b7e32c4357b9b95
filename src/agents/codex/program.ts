import { existsSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { listFolder, realPath } from '../../system/files.ts';
import { runProcess } from '../../system/processes.ts';
import type { Program } from '../../system/programs.ts';

/** npm's `codex` is a Node script that only starts the binary of its platform's package. */
export function nativeProgram(program: Program): Program {
  const script = realPath(program.args[0] ?? program.file);
  if (basename(script) !== 'codex.js') return program;
  const root = dirname(dirname(script));
  const platform = `codex-${process.platform}-${process.arch}`;
  const file = [join(root, 'node_modules', '@openai', platform, 'vendor'), join(dirname(root), platform, 'vendor')]
    .flatMap((vendor) => listFolder(vendor).map((target) => join(vendor, target, 'bin')))
    .map((folder) => join(folder, process.platform === 'win32' ? 'codex.exe' : 'codex'))
    .find(existsSync);
  return file ? { file, args: [] } : program;
}

/** Codex's own binary, and what a sandbox has to show for it to run. */
export interface Binary {
  file: string;
  installedIn: string;
}

async function programOf(pid: number): Promise<string> {
  if (process.platform === 'linux') return `/proc/${pid}/exe`;
  const { stdout } = await runProcess({ file: '/bin/ps', args: ['-o', 'comm=', '-p', String(pid)] });
  return String(stdout).trim();
}

/**
 * The `codex` on the PATH may be a version manager's shim, which does not work with the home hidden. So the binary is
 * taken from the running process.
 */
export async function binaryOf(pid: number | undefined, started: Program): Promise<Binary> {
  const running = pid === undefined ? '' : realPath(await programOf(pid));
  const file = basename(running).startsWith('codex') && existsSync(running) ? running : realPath(started.file);
  // A package also holds the `rg` that Codex's prompt tells its model to use.
  const root = dirname(dirname(file));
  return { file, installedIn: existsSync(join(root, 'codex-package.json')) ? root : file };
}
