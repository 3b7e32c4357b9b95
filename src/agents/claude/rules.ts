import { homedir } from 'node:os';
import { parse } from 'node:path';
import { privatePaths } from '../../sandbox/private-paths.ts';
import type { DenyRules } from '../../sandbox/rights.ts';
import { isInside, realPath } from '../../system/files.ts';
import type { ConversationSetup } from '../agent.ts';

/** An absolute path as Claude Code's rules write it: a glob, behind two slashes. */
function asPattern(path: string): string {
  const slashed = process.platform === 'win32' ? path.replace(/^(\w):/, '/$1').replaceAll('\\', '/') : path;
  return `/${slashed.replace(/[[*?]/g, '[$&]')}`;
}

/** A rule's path may start at the folder that its file is for. In our own settings file it would match nothing. */
export const anchored = (rule: string, base: string): string =>
  rule.replace(/^(Read|Edit)\((?!\/\/|~\/|!)(?:\.?\/)?/, (_, tool) => `${tool}(${asPattern(base)}/`);

/** Where a rule's pattern starts. `base` is the folder that its file is for, and `cwd` where Claude Code works. */
function startOf(pattern: string, { base, cwd }: { base: string; cwd: string }): [string, string] {
  if (pattern.startsWith('//')) return [parse(cwd).root, pattern.slice(process.platform === 'win32' ? 3 : 1)];
  if (pattern.startsWith('~/')) return [realPath(homedir()), pattern.slice(1)];
  return pattern.startsWith('/') ? [base, pattern] : [cwd, pattern.replace(/^(!?)\.\//, '$1')];
}

/** What one file's deny rules forbid reading. Their patterns are those of a .gitignore. */
export function readPatterns(rules: string[], places: { base: string; cwd: string }): DenyRules['lists'] {
  const patterns = rules.flatMap((rule) => (rule === 'Read' ? '//**' : (/^Read\((.+)\)$/s.exec(rule)?.[1] ?? [])));
  const starts = patterns.map((pattern) => startOf(pattern, places));
  return [...new Set(starts.map(([folder]) => folder))].map((folder) => ({
    folder,
    // `dir/**` forbids the folder itself too.
    patterns: starts.flatMap(([start, pattern]) => (start === folder ? [pattern.replace(/(.)\/\*\*$/, '$1')] : [])),
  }));
}

/** The rules that name one path, in the form that an approval takes. */
export const readRules = (path: string, isFolder: boolean): { toolName: string; ruleContent: string }[] =>
  [asPattern(path), ...(isFolder ? [`${asPattern(path)}/**`] : [])].map((ruleContent) => ({
    toolName: 'Read',
    ruleContent,
  }));

/** Its file tools stay inside the task's folders, so only the private paths inside those need a rule. */
export function hidingRules({ folder, rights }: ConversationSetup): string[] {
  return privatePaths()
    .filter((path) => [folder, ...rights.directories].some((readable) => isInside(readable, path)))
    .flatMap((path) => readRules(path, true))
    .map(({ ruleContent }) => `Read(${ruleContent})`);
}
