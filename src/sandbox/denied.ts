import { type Dirent, statSync } from 'node:fs';
import { join, relative, sep } from 'node:path';
import ignore from 'ignore';
import { isInside, orNothing, realPath } from '../system/files.ts';
import { isBuildFile, isDependencyName } from './ignored-paths.ts';
import type { DenyRules } from './rights.ts';
import type { Withheld } from './survey.ts';
import { moved } from './view.ts';

// What a caller's own deny rules name, which its jobs may not read either.

/** Takes an absolute, real path. */
export type DenyTest = (path: string, isFolder?: boolean) => boolean;

/** A path from `folder`, with forward slashes. Empty unless it lies under it. A survey asks this of every file. */
function below(folder: string, path: string): string {
  const start = folder.endsWith(sep) ? folder : folder + sep;
  return path.startsWith(start) ? path.slice(start.length).replaceAll(sep, '/') : '';
}

function listTest({ folder, patterns }: DenyRules['lists'][number]): DenyTest {
  const list = ignore({ allowRelativePaths: true }).add(patterns);
  return (path, isFolder) => {
    const rest = below(folder, path);
    return rest !== '' && list.ignores(isFolder ? `${rest}/` : rest);
  };
}

function policyTest({ folder, rules }: Required<DenyRules>['policy']): DenyTest {
  const compiled = rules.map(({ source, flags, denies }) => ({ pattern: new RegExp(source, flags), denies }));
  const denies = (typed: string): boolean =>
    compiled.find(({ pattern }) => pattern.test(`{\0"file_path":${JSON.stringify(typed)}\0}`))?.denies ?? false;
  // These rules are about files. A folder that matches one may hold a file that another allows.
  return (path) =>
    [path, below(folder, path)].some((typed) => typed && denies(typed)) &&
    !orNothing(() => statSync(path).isDirectory());
}

export function denyTest(rules: DenyRules | undefined): DenyTest {
  const { lists = [], policy, copies = [] } = rules ?? {};
  const tests = [...lists.map(listTest), ...(policy ? [policyTest(policy)] : [])];
  return (path, isFolder) => {
    const original = copies.reduceRight((at, { tree, project }) => moved(at, tree, project), path);
    return tests.some((test) => test(original, isFolder));
  };
}

/** A rule for the top's `build` also names src/build, and some projects commit their `dist`. */
const BUILD_FOLDER = /^(build|dist|target)$/;
/** `.env.*` names these too. */
const SHARED_ENV = /^\.env\.(example|sample|template|dist|defaults|test|testing)$/;

/** Rules often name dependencies and lockfiles, only to spare a model's context. Builds need those. */
const isNeededByBuilds = (name: string, isFolder: boolean): boolean =>
  isFolder ? isDependencyName(name) || BUILD_FOLDER.test(name) : isBuildFile(name) || SHARED_ENV.test(name);

/** Tells whether the rules hide a file of the project at `top` even from commands. */
export function hiddenFileTest(top: string, rules: DenyRules | undefined): (path: string) => boolean {
  const isDenied = denyTest(rules);
  return (path) =>
    isDenied(path) &&
    !relative(top, path)
      .split(sep)
      .some((name, index, all) => isNeededByBuilds(name, index < all.length - 1));
}

/** Rules that name many of these are about a site's assets, which builds need. */
const ASSET = /\.(png|jpe?g|gif|webp|avif|ico|svg|woff2?|[ot]tf|mp[34]|wav)$/i;
/** Each path that is hidden slows every command. */
const MANY = 100;

interface Walk {
  list(folder: string): Dirent[];
  /** What is withheld already, and build output. */
  passed: Set<string>;
}

/** The outermost paths under `top` that the rules hide from commands. */
export function deniedUnder(top: string, isDenied: DenyTest, { list, passed }: Walk): Withheld[] {
  const found = new Map<string, Withheld>();
  const folders = [top];
  for (const folder of folders) {
    for (const entry of list(folder)) {
      const [path, isFolder] = [join(folder, entry.name), entry.isDirectory()];
      if (entry.name === '.git' || passed.has(path) || (isFolder && isDependencyName(entry.name))) continue;
      if (!isDenied(path, isFolder)) {
        if (isFolder) folders.push(path);
        continue;
      }
      if (isNeededByBuilds(entry.name, isFolder)) continue;
      if (entry.isSymbolicLink()) {
        // A link stands for what it leads to.
        const [real, stats] = orNothing(() => [realPath(path), statSync(path)] as const) ?? [];
        if (!real || !stats || !isInside(top, real) || isInside(real, path) || passed.has(real)) continue;
        if (!isNeededByBuilds(entry.name, stats.isDirectory()))
          found.set(real, { path: real, isFolder: stats.isDirectory(), why: 'denied' });
      } else found.set(path, { path, isFolder, why: 'denied' });
    }
  }
  const assets = [...found.values()].filter(({ path, isFolder }) => !isFolder && ASSET.test(path));
  if (assets.length > MANY) for (const { path } of assets) found.delete(path);
  // A folder that holds nothing else takes one mount. The deepest go first.
  for (const folder of found.size > MANY ? folders.slice(1).reverse() : []) {
    const paths = list(folder).map(({ name }) => join(folder, name));
    if (paths.length === 0 || !paths.every((path) => found.has(path))) continue;
    for (const path of paths) found.delete(path);
    found.set(folder, { path: folder, isFolder: true, why: 'denied' });
  }
  return [...found.values()];
}
