import { existsSync } from 'node:fs';
import { isAbsolute, join, posix, relative } from 'node:path';
import picomatch from 'picomatch';
import { advice, field } from '../system/advice.ts';
import { CrewError } from '../system/errors.ts';
import { realPath, withSlashes } from '../system/files.ts';

const LOCKFILES = new Map([
  [
    'package.json',
    ['package-lock.json', 'npm-shrinkwrap.json', 'pnpm-lock.yaml', 'yarn.lock', 'bun.lock', 'bun.lockb'],
  ],
  ['deno.json', ['deno.lock']],
  ['pyproject.toml', ['uv.lock', 'poetry.lock', 'pdm.lock']],
  ['requirements.txt', []],
  ['Pipfile', ['Pipfile.lock']],
  ['Cargo.toml', ['Cargo.lock']],
  ['go.mod', ['go.sum']],
  ['Gemfile', ['Gemfile.lock']],
  ['composer.json', ['composer.lock']],
]);

export const isManifest = (path: string): boolean => LOCKFILES.has(posix.basename(path));

/** The folders above a relative path, nearest first. */
export function parentsOf(path: string): string[] {
  const parent = posix.dirname(path);
  return parent === '.' || parent === path ? [] : [parent, ...parentsOf(parent)];
}

/** Those beside the manifest, and those of a workspace above it. */
function lockfilesOf(folder: string, manifest: string): string[] {
  const names = LOCKFILES.get(posix.basename(manifest)) ?? [];
  const [beside = [], ...above] = [...parentsOf(manifest), '.'].map((parent) =>
    names.map((name) => posix.join(parent, name)),
  );
  return [...beside, ...above.flat().filter((path) => existsSync(join(folder, path)))];
}

function normaliseOne(folder: string, typed: string): string {
  const refuse = (reason: string): CrewError =>
    new CrewError(
      'bad_input',
      advice`${field('owns')} has "${typed}", which ${reason}.`,
      `List paths or globs inside ${folder}.`,
    );
  if (!typed.trim()) throw refuse('is empty');
  if (typed.startsWith('!')) throw refuse('is a negation');
  const path = isAbsolute(typed) ? relative(folder, realPath(typed)) : typed;
  const glob = posix.normalize(withSlashes(path)).replace(/\/$/, '');
  if (isAbsolute(glob) || /^(\.\.|~)(\/|$)/.test(glob)) throw refuse('leaves the working directory');
  return glob === '.' ? '**' : glob;
}

/** Globs relative to `folder`, with the lockfiles of any manifest among them. */
export function normaliseOwns(folder: string, owns: string[]): string[] {
  const globs = owns.map((typed) => normaliseOne(folder, typed));
  return [...new Set(globs.flatMap((glob) => [glob, ...lockfilesOf(folder, glob)]))];
}

/** Brackets and parentheses are plain characters: web frameworks use them in folder names. */
const GLOB_START = /[*?{]/;
const compile = (glob: string): ((path: string) => boolean) =>
  picomatch(glob.replace(/[[\]()]/g, '\\$&'), { dot: true, nonegate: true });

/** A plain path also covers what lies under it. A glob covers only what it matches. */
export function ownsMatcher(owns: string[]): (relativePath: string) => boolean {
  const paths = new Set(owns);
  const globs = owns.filter((entry) => GLOB_START.test(entry)).map(compile);
  return (relativePath) => {
    const path = withSlashes(relativePath);
    if (path.startsWith('../')) return false;
    return [path, ...parentsOf(path)].some((each) => paths.has(each)) || globs.some((matches) => matches(path));
  };
}

/** Whether an entry spells a path out, as `dist/**` does `dist`, and does not merely reach it by a wildcard. */
export function spelledOutBy(owns: string[]): (relativePath: string) => boolean {
  const starts = owns.flatMap((entry) => [entry, ...parentsOf(entry)]).filter((start) => !/(^|\/)\*+$/.test(start));
  const matchers = [...new Set(starts)].map(compile);
  return (relativePath) => matchers.some((matches) => matches(relativePath));
}

/** An entry of the `owns` at `index`, with the plain text around its wildcards. */
interface Claim {
  index: number;
  entry: string;
  covers(path: string): boolean;
  start: string;
  end: string;
  isFile: boolean;
}

function claimOf(entry: string, index: number): Claim {
  const isGlob = GLOB_START.test(entry);
  const start = `${entry}/`.split(GLOB_START)[0] ?? '';
  // A plain path is a folder, with any ending below it, unless it has an extension.
  const end = (isGlob ? entry.split(/[*?}]\/?/).at(-1) : /[^/](\.[a-z]\w*)$/i.exec(entry)?.[1]) ?? '';
  return { index, entry, covers: isGlob ? compile(entry) : () => true, start, end, isFile: !isGlob && end !== '' };
}

/** `inner` starts with the start of `outer`. */
function mayMeet(outer: Claim, inner: Claim): boolean {
  if (outer.isFile || inner.isFile) return outer.start === inner.start || outer.covers(inner.entry);
  return outer.end.endsWith(inner.end) || inner.end.endsWith(outer.end) || outer.covers(inner.entry);
}

/** For each `owns`, the earlier ones with which it could share a file. A needless yes only costs parallelism. */
export function earlierOverlaps(lists: string[][]): Set<number>[] {
  const overlaps = lists.map(() => new Set<number>());
  const claims = lists.flatMap((owns, index) => owns.map((entry) => claimOf(entry, index)));
  // In this order, the claims that reach down to a path come just before it, so no others need comparing.
  claims.sort((a, b) => Number(a.start > b.start) - Number(a.start < b.start));
  const reaching: Claim[] = [];
  for (const claim of claims) {
    while (!claim.start.startsWith(reaching.at(-1)?.start ?? '')) reaching.pop();
    for (const outer of reaching) {
      if (outer.index === claim.index || !mayMeet(outer, claim)) continue;
      overlaps[Math.max(outer.index, claim.index)]?.add(Math.min(outer.index, claim.index));
    }
    reaching.push(claim);
  }
  return overlaps;
}

export const ownsOverlap = (a: string[], b: string[]): boolean => earlierOverlaps([a, b]).some(({ size }) => size > 0);
