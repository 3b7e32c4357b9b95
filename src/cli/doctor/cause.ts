import { homedir } from 'node:os';
import { dirname, join, relative } from 'node:path';
import type { Allowances } from '../../config/allowances.ts';
import { withheldVariables } from '../../sandbox/environment.ts';
import { privatePathTest } from '../../sandbox/private-paths.ts';
import type { Rights } from '../../sandbox/rights.ts';
import { isShown } from '../../sandbox/rules.ts';
import { openSandbox } from '../../sandbox/sandbox.ts';
import { existing, isTooWide, topOf } from '../../sandbox/view.ts';
import { isInside, listFolder, realPath } from '../../system/files.ts';
import { shellQuote, someOf } from '../../system/text.ts';

// What the sandbox kept from a command, and which of it the command needs.

export interface Missing {
  variables: string[];
  /** In the project. */
  files: string[];
  /** In the home, and beside the project. */
  outside: string[];
}

/** These hold a folder for each tool, so they are tried a tool at a time. */
const SHARED = ['.config', '.cache', '.local', '.local/share'];

export async function findMissing(folder: string, rights: Rights): Promise<Missing> {
  const sandbox = await openSandbox({ folder, rights });
  const [top, home, rules, isPrivate] = [topOf(folder), realPath(homedir()), sandbox.rules(), privatePathTest()];
  const shared = SHARED.map((name) => join(home, name));
  const around = [home, ...shared, dirname(top)].flatMap((path) => listFolder(path).map((name) => join(path, name)));
  const isOurs = (path: string): boolean => path.endsWith('/crewmesh') && shared.includes(dirname(path));
  const isCandidate = (path: string): boolean =>
    !(
      isTooWide(path) ||
      isInside(path, top) ||
      shared.includes(path) ||
      isPrivate(path) ||
      isOurs(path) ||
      isShown(rules, path)
    );
  return {
    variables: withheldVariables(rights.allow),
    files: sandbox.ofProject.filter(({ why }) => why === 'ignored' || why === 'secret').map(({ path }) => path),
    outside: existing(around).filter(isCandidate),
  };
}

export function describeMissing({ variables, files }: Missing, folder: string): string {
  return [
    'The sandbox withheld:',
    ...(variables.length > 0 ? [`  variables: ${someOf(variables, 20)}`] : []),
    ...(files.length > 0
      ? [
          `  files: ${someOf(
            files.map((path) => relative(folder, path)),
            20,
          )}`,
        ]
      : []),
    '  your home and other projects, but for toolchains, their caches and their settings',
  ].join('\n');
}

type Grant = ['env' | 'read', string];

const withGrants = (allow: Allowances, grants: Grant[]): Allowances => {
  const of = (kind: Grant[0]): string[] => grants.filter(([other]) => other === kind).map(([, value]) => value);
  return { ...allow, env: [...allow.env, ...of('env')], read: [...(allow.read ?? []), ...of('read')] };
};

/** The `crewmesh allow` lines with which a failing command passes, found by halving. None if all of them do not help. */
export async function findCause(
  { variables, files, outside }: Missing,
  allow: Allowances,
  passes: (allow: Allowances) => Promise<boolean>,
): Promise<string[]> {
  // With the user's secrets in reach, a try gets no way out of the machine.
  const passesWith = (grants: Grant[]): Promise<boolean> =>
    passes(withGrants({ ...allow, network: false, host: [] }, grants));
  /** Given that it fails with `granted` alone, and passes with the `candidates` added. */
  async function needed(candidates: Grant[], granted: Grant[]): Promise<Grant[]> {
    if (candidates.length === 1) return candidates;
    const [left, right] = [candidates.slice(0, candidates.length >> 1), candidates.slice(candidates.length >> 1)];
    for (const half of [left, right]) if (await passesWith([...granted, ...half])) return needed(half, granted);
    const ofLeft = await needed(left, [...granted, ...right]);
    return [...ofLeft, ...(await needed(right, [...granted, ...ofLeft]))];
  }
  const all = [
    ...variables.map((name): Grant => ['env', name]),
    ...[...files, ...outside].map((path): Grant => ['read', path]),
  ];
  if (all.length === 0 || !(await passesWith(all))) return [];
  return (await needed(all, [])).map(([kind, value]) => `crewmesh allow ${kind} ${shellQuote(value)}`);
}
