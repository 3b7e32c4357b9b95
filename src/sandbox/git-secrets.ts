import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { deflateSync } from 'node:zlib';
import { readText } from '../system/files.ts';
import { recordsOf, tryGit } from '../system/git.ts';
import type { DenyTest } from './denied.ts';
import { keysInText, MOST_KEY_FILE_BYTES } from './key-files.ts';
import { looksSecret } from './private-paths.ts';
import { NOTICE } from './stand-ins.ts';
import type { Withheld } from './survey.ts';

// Git keeps a file that was staged or stashed, and prints it however well the file itself is hidden.

export interface Staged {
  path: string;
  id: string;
  /** The last commit has no such file. */
  isNew: boolean;
  /** Its mode and id in the last commit, which are zeros for a new file. */
  committed: string;
}

/** The files whose staged content is not the last commit's. */
export async function stagedIn(top: string): Promise<Staged[]> {
  const args = ['diff', '--cached', '--raw', '-z', '--no-abbrev', '--no-renames', '--diff-filter=AM'];
  const records = recordsOf((await tryGit(args, { cwd: top, config: { 'safe.directory': top } })).stdout);
  return records.flatMap((record, index) => {
    const [, mode, old, id] = (index % 2 === 0 && /^:(\d+) 100\d+ (\w+) (\w+)/.exec(record)) || [];
    const path = join(top, records[index + 1] ?? '');
    return id ? [{ path, id, isNew: record.endsWith('A'), committed: `${mode} ${old}` }] : [];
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

const MOST_STASHED_BYTES = 8 * 2 ** 20;

async function holdSecret(top: string, stashes: string[], isDenied: DenyTest): Promise<boolean> {
  const args = ['rev-list', '--objects', '--stdin', '--not', '--branches', '--remotes', '--tags'];
  const objects = String((await tryGit(args, { cwd: top, input: `${stashes.join('\n')}\n` })).stdout);
  const named = [...objects.matchAll(/^\w+ (.+)/gm)];
  if (named.some(([, path = '']) => looksSecret(path) || isDenied(join(top, path)))) return true;
  if (named.length === 0) return false;
  const { stdout } = await tryGit(['cat-file', '--batch=%(objecttype) %(objectsize) %(rest)'], {
    cwd: top,
    input: named.map(([line]) => `${line}\n`).join(''),
    maxBytes: MOST_STASHED_BYTES,
  });
  const text = stdout.toString('latin1');
  const heading = /(\w+) (\d+) (.*)\n/y;
  for (let found = heading.exec(text); found; found = heading.exec(text)) {
    const [, type, size, path = ''] = found;
    const content = text.slice(heading.lastIndex, heading.lastIndex + Number(size));
    const isRead = type === 'blob' && content.length <= MOST_KEY_FILE_BYTES;
    if (isRead && keysInText(join(top, path), content).length > 0) return true;
    heading.lastIndex += content.length + 1;
  }
  return false;
}

/** Old stashes are packed with the history, so if one holds a secret, all that leads to them is hidden. */
export async function hiddenStash(top: string, common: string, isDenied: DenyTest): Promise<Withheld[]> {
  const stashes = readText(stashLog(common))?.match(/(?<=^\w+ )\w+/gm);
  if (!stashes || !(await holdSecret(top, stashes, isDenied))) return [];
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
