import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { deflateSync } from 'node:zlib';
import { readText } from '../system/files.ts';
import { recordsOf, tryGit } from '../system/git.ts';
import { looksSecret } from './private-paths.ts';
import { NOTICE } from './stand-ins.ts';
import type { Withheld } from './survey.ts';

// Git keeps a file that was staged or stashed, and prints it however well the file itself is hidden.

export interface Staged {
  path: string;
  id: string;
  /** The last commit has no such file. */
  isNew: boolean;
}

/** The files whose staged content is not the last commit's. */
export async function stagedIn(top: string): Promise<Staged[]> {
  const args = ['diff', '--cached', '--raw', '-z', '--no-abbrev', '--no-renames', '--diff-filter=AM'];
  const records = recordsOf((await tryGit(args, { cwd: top, config: { 'safe.directory': top } })).stdout);
  return records.flatMap((record, index) => {
    const id = index % 2 === 0 && /^:\d+ 100\d+ \w+ (\w+)/.exec(record)?.[1];
    return id ? [{ path: join(top, records[index + 1] ?? ''), id, isNew: record.endsWith('A') }] : [];
  });
}

/** Git stores a staged file as an object of its own. In its place it finds one that holds the notice. */
export const hiddenObject = (common: string, id: string): Withheld => ({
  path: join(common, 'objects', id.slice(0, 2), id.slice(2)),
  isFolder: false,
  why: 'staged',
  standIn: deflateSync(`blob ${NOTICE.length}\0${NOTICE}`),
});

export const withoutStash = (packedRefs: string): string => packedRefs.replace(/^\w+ refs\/stash\n/m, '');

export const stashLog = (common: string): string => join(common, 'logs', 'refs', 'stash');

/** Old stashes are packed with the history, so if one holds a secret, all that leads to them is hidden. */
export async function hiddenStash(top: string, common: string): Promise<Withheld[]> {
  const stashes = readText(stashLog(common))?.match(/(?<=^\w+ )\w+/gm);
  if (!stashes) return [];
  const args = ['rev-list', '--objects', '--stdin', '--not', '--branches', '--remotes', '--tags'];
  const { stdout } = await tryGit(args, { cwd: top, input: `${stashes.join('\n')}\n` });
  if (
    !String(stdout)
      .match(/(?<=^\w+ ).+/gm)
      ?.some(looksSecret)
  )
    return [];
  const packed = readText(join(common, 'packed-refs')) ?? '';
  const standIns = {
    [stashLog(common)]: '',
    // Git stops at a ref that is empty.
    [join(common, 'refs', 'stash')]: 'ref: HEAD\n',
    ...(withoutStash(packed) !== packed && { [join(common, 'packed-refs')]: withoutStash(packed) }),
  };
  return Object.entries(standIns)
    .filter(([path]) => existsSync(path))
    .map(([path, standIn]) => ({ path, isFolder: false, why: 'credentials', standIn }));
}
