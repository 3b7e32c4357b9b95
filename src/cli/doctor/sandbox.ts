import { mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Readiness } from '../../agents/agent.ts';
import { allowancesSchema } from '../../config/allowances.ts';
import { type Abilities, abilities } from '../../sandbox/abilities.ts';
import { runShell } from '../../sandbox/shell.ts';
import { readText, realPath, removeTree } from '../../system/files.ts';
import { findProgram } from '../../system/programs.ts';

const INSTALL = {
  'apt-get': 'sudo apt-get install bubblewrap',
  dnf: 'sudo dnf install bubblewrap',
  pacman: 'sudo pacman -S bubblewrap',
  zypper: 'sudo zypper install bubblewrap',
  apk: 'sudo apk add bubblewrap',
};

/** Ubuntu 24.04 lets only programs with a profile make user namespaces. */
const APPARMOR = [
  String.raw`printf 'abi <abi/4.0>,\nprofile bwrap /usr/bin/bwrap flags=(unconfined) {\n  userns,\n}\n' | sudo tee /etc/apparmor.d/bwrap`,
  'sudo apparmor_parser -r /etc/apparmor.d/bwrap',
];

/** The commands that give a Linux machine a sandbox. `setting` reads a file under /proc/sys. */
export function linuxCommands(
  has: (program: string) => boolean,
  setting: (name: string) => string | undefined,
): string[] {
  const install = has('bwrap') ? undefined : Object.entries(INSTALL).find(([manager]) => has(manager))?.[1];
  return [
    ...(install ? [install] : []),
    ...(setting('kernel/apparmor_restrict_unprivileged_userns') === '1' ? APPARMOR : []),
    ...(setting('kernel/unprivileged_userns_clone') === '0' ? ['sudo sysctl kernel.unprivileged_userns_clone=1'] : []),
    ...(setting('user/max_user_namespaces') === '0' ? ['sudo sysctl user.max_user_namespaces=15000'] : []),
  ];
}

function howToMend(): string {
  if (process.platform === 'win32') return ' run crewmesh in WSL 2.';
  if (process.platform === 'darwin') return ' start crewmesh outside any other sandbox.';
  const commands = linuxCommands(
    (program) => findProgram(program) !== undefined,
    (name) => readText(`/proc/sys/${name}`)?.trim(),
  );
  if (commands.length > 0) return ` run:${commands.map((command) => `\n    ${command}`).join('')}`;
  return ' let bubblewrap make user namespaces (see docs/safety.md).';
}

const SOCKET = `const at = os.tmpdir() + "/s"; net.createServer(() => process.exit()).listen(at, () => net.connect(at))`;
const BASICS = {
  node: 'node -e 0',
  git: 'git init -q . && git status',
  mktemp: 'mktemp',
  'a local socket': `node -e '${SOCKET}'`,
};

async function brokenBasics(): Promise<string[]> {
  const folder = realPath(mkdtempSync(join(tmpdir(), 'crewmesh-doctor-')));
  try {
    const rights = { write: true, shell: true, directories: [], files: [], allow: allowancesSchema.parse({}) };
    const script = Object.entries(BASICS).map(([name, command]) => `(${command}) >/dev/null 2>&1 && echo "${name}"`);
    const limits = { signal: new AbortController().signal, timeoutMs: 30_000 };
    const { output } = await runShell(script.join('\n'), { folder, rights, ...limits });
    return Object.keys(BASICS).filter((name) => !output.split('\n').includes(name));
  } finally {
    removeTree(folder);
  }
}

function copiesOf({ mounts, overlays }: Abilities): string {
  if (!mounts) return 'Writers get moved copies.';
  return `Writers' copies are at the project's path, with dependencies ${overlays ? 'overlaid' : 'cloned'}.`;
}

export async function checkSandbox(): Promise<Readiness> {
  const able = await abilities();
  if (able.problem) {
    const without = 'Jobs get no shell and no verify, unless you accept unconfined ones with `crewmesh allow shell`.';
    return { ready: false, detail: `None works (${able.problem}). ${without} To get one,${howToMend()}` };
  }
  const broken = await brokenBasics();
  const walls = 'It kept a command from reading the home and from writing outside.';
  const inside =
    broken.length > 0
      ? `These fail inside it: ${broken.join(', ')}.`
      : 'node, git, mktemp and a local socket work inside.';
  return { ready: broken.length === 0, detail: `${walls} ${inside} ${copiesOf(able)}` };
}
