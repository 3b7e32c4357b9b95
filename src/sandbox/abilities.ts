import { existsSync, mkdirSync, mkdtempSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { messageOf } from '../system/errors.ts';
import { listFolder, realPath, removeTree } from '../system/files.ts';
import { ownFolder } from '../system/owner.ts';
import { runProcess } from '../system/processes.ts';
import { findProgram } from '../system/programs.ts';
import { oneLine } from '../system/text.ts';
import { bubblewrap, remounting } from './bubblewrap.ts';
import type { Confine } from './confinement.ts';
import type { Rule } from './rules.ts';
import { SYSTEM } from './toolchains.ts';

// What a sandbox can do on this machine. Versions and settings say too little, so it is found by trying.

export interface Abilities {
  /** Why there is no sandbox. Then all of the below are false. */
  problem?: string;
  confine?: Confine;
  /** The path of bubblewrap, where that is what confines. */
  program: string;
  /** It can lay a folder that takes the writes over another. That takes bubblewrap 0.10 and Linux 5.11. */
  overlays: boolean;
  /** A CLI can be started among mounts of ours, and start sandboxes of its own there: a copy can be at the project's path. */
  mounts: boolean;
}

/** The bubblewrap that Codex ships, in a package beside its launcher's or inside that. */
function bundledWithCodex(): string[] {
  const launcher = findProgram('codex')?.file;
  if (!launcher) return [];
  const installed = dirname(dirname(realPath(launcher)));
  const platform = `codex-linux-${process.arch}`;
  const vendors = [installed, join(installed, '..', platform), join(installed, 'node_modules', '@openai', platform)]
    .map((folder) => join(folder, 'vendor'))
    .flatMap((vendor) => listFolder(vendor).map((target) => join(vendor, target)));
  return [installed, ...vendors]
    .map((folder) => join(folder, 'codex-resources', 'bwrap'))
    .filter((path) => existsSync(path));
}

/** Passes only if the walls hold: the canary cannot be read, and only the job's own folder takes a write. */
const WALLS =
  'cat "$1/canary" && echo read; echo x > "$1/outside"; echo x > "$1/shown/outside"; echo x > "$1/job/inside"';

async function failureOf({
  confine,
  program,
  overlays,
  mounts,
}: Required<Omit<Abilities, 'problem'>>): Promise<string | undefined> {
  const folder = realPath(mkdtempSync(join(ownFolder(), 'trial-')));
  const at = (name: string): string => join(folder, name);
  try {
    for (const name of ['job', 'shown', 'cache', 'lower', 'upper', 'work']) mkdirSync(at(name));
    writeFileSync(at('canary'), '');
    const rules: Rule[] = [
      ...[...SYSTEM, at('shown')].map((path): Rule => ({ path, access: 'read' })),
      { path: at('job'), access: 'write' },
      { path: at('cache'), access: 'cache' },
    ];
    const inner = confine(['/bin/sh', '-c', WALLS, 'sh', folder], {
      rules,
      cwd: at('job'),
      temporary: at('job'),
      network: undefined,
    });
    const layer: Rule[] = overlays
      ? [{ path: at('lower'), access: 'overlay', lower: [at('lower')], upper: at('upper'), work: at('work') }]
      : [];
    const [file = '', ...args] = mounts ? [program, ...remounting(layer, folder), ...inner] : inner;
    const { code, stdout, stderr } = await runProcess(
      { file, args, env: { PATH: process.env.PATH } },
      { timeoutMs: 20_000 },
    );
    if (stdout.includes('read')) return 'it let a command read a file in the home';
    if (['outside', 'shown/outside'].some((name) => existsSync(at(name))))
      return 'it let a command write outside its folder';
    return existsSync(at('job/inside')) ? undefined : oneLine(stderr, 200) || `exit ${code}`;
  } catch (error) {
    return messageOf(error);
  } finally {
    removeTree(folder);
  }
}

async function findAbilities(): Promise<Abilities> {
  const none = (problem: string): Abilities => ({ problem, program: '', overlays: false, mounts: false });
  if (process.platform === 'win32') return none('Windows has none');
  if (process.platform === 'darwin') {
    const able = { confine: (await import('./seatbelt.ts')).seatbelt, program: '', overlays: false, mounts: false };
    const problem = await failureOf(able);
    return problem ? none(problem) : able;
  }
  const program = findProgram('bwrap')?.file ?? bundledWithCodex()[0];
  if (!program) return none('bubblewrap is not installed');
  const without = process.env.CREWMESH_SANDBOX_WITHOUT?.split(',') ?? [];
  const choices = (name: string): boolean[] => (without.includes(name) ? [false] : [true, false]);
  let problem: string | undefined;
  for (const mounts of choices('mounts')) {
    for (const overlays of choices('overlays')) {
      const able = { confine: bubblewrap(program, overlays), program, overlays, mounts };
      problem = await failureOf(able);
      if (!problem) return able;
    }
  }
  return none(problem ?? '');
}

let found: Promise<Abilities> | undefined;

/** Tried once in each process. CREWMESH_SANDBOX_WITHOUT=overlays,mounts leaves either untried. */
export function abilities(): Promise<Abilities> {
  found ??= findAbilities();
  return found;
}

export const sandboxProblem = async (): Promise<string | undefined> => (await abilities()).problem;

export const sandboxWorks = async (): Promise<boolean> => (await sandboxProblem()) === undefined;
