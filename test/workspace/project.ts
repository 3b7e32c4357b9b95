// Drives the workspace layer directly, in a scratch home, with the test in the agent's place.
import { execFileSync } from 'node:child_process';
import { lstatSync, readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished, vi } from 'vitest';
import { allowancesSchema } from '../../src/config/allowances.ts';
import { runShell } from '../../src/sandbox/shell.ts';
import { openWorkspace, withCopy } from '../../src/workspace/index.ts';
import { runs, startWorld } from '../rig/index.ts';

/** Every file and symlink under a folder, with its content and whether it is executable. */
export function picture(folder, skip = ['.git', '.aidocs'], prefix = '') {
  return Object.fromEntries(
    readdirSync(folder)
      .filter((name) => !skip.includes(name))
      .flatMap((name) => {
        const path = join(folder, name);
        const stats = lstatSync(path);
        if (stats.isDirectory()) return Object.entries(picture(path, skip, `${prefix}${name}/`));
        if (stats.isSymbolicLink()) return [[prefix + name, `-> ${readlinkSync(path)}`]];
        return [[prefix + name, (stats.mode & 0o100 ? '* ' : '') + readFileSync(path, 'latin1')]];
      }),
  );
}

export const summary = (changes) => changes.map(({ kind, path }) => `${kind} ${path}`);

export const tenLines = 'abcdefghij'.replace(/./g, '$&\n');

/** Runs a command once in each turn. */
export function doing(command, answer = 'Done.') {
  let isBusy = false;
  return (request) => {
    isBusy = !isBusy;
    if (isBusy) return runs(command)(request);
    return typeof answer === 'function' ? answer(request) : answer;
  };
}

export const rights = (more) => ({
  write: true,
  shell: true,
  files: [],
  directories: [],
  allow: allowancesSchema.parse({}),
  ...more,
});

export async function startProject(options) {
  const world = await startWorld(options);
  vi.stubEnv('HOME', world.home);
  onTestFinished(() => vi.unstubAllEnvs());
  let jobs = 0;
  const sh = (script, cwd = world.project) =>
    execFileSync('sh', ['-ec', script], { cwd, env: world.env, encoding: 'utf8', stdio: 'pipe' });

  /** Runs a script as a job's command would: in the sandbox, with the copy where the job sees it. */
  async function inside({ folder, copy }, script, more) {
    const limits = { signal: new AbortController().signal, timeoutMs: 60_000 };
    const { code, output } = await runShell(`set -e; ${script}`, { folder, copy, rights: rights(more), ...limits });
    if (code !== 0) throw new Error(output);
    return output;
  }

  const within = (version, script, options) => withCopy(version, (site) => inside(site, script), options);

  /** Opens a run, in a copy unless told otherwise, runs `script` on its files with no sandbox, and measures. */
  async function job(script = '', { showing, ...opening } = {}) {
    const id = opening.earlier?.jobId ?? `job_${++jobs}`;
    const workspace = await openWorkspace({
      jobId: id,
      folder: world.project,
      isolated: true,
      showing: rights(showing),
      ...opening,
    });
    const folder = workspace.site.realFolder;
    const output = sh(script, folder);
    const changes = await workspace.measure();
    return Object.assign(workspace, {
      id,
      folder,
      output,
      changes,
      sh: (more) => sh(more, folder),
      inside: (more) => inside(workspace.site, more, showing),
      verify: (command) => workspace.verifying((site) => inside(site, command, showing)),
    });
  }

  /** The same, then lands and closes. */
  async function landed(script, opening) {
    const workspace = await job(script, opening);
    const { status } = await workspace.land();
    await workspace.close();
    if (status !== 'landed') throw new Error(status);
    return workspace;
  }

  return Object.assign(world, { sh, inside, within, job, landed, picture: () => picture(world.project) });
}
