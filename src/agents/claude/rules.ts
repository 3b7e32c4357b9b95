import { privatePaths } from '../../sandbox/private-paths.ts';
import { isInside } from '../../system/files.ts';
import type { ConversationSetup } from '../agent.ts';

/** An absolute path as Claude Code's rules write it: a glob, behind two slashes. */
function asPattern(path: string): string {
  const slashed = process.platform === 'win32' ? path.replace(/^(\w):/, '/$1').replaceAll('\\', '/') : path;
  return `/${slashed.replace(/[[*?]/g, '[$&]')}`;
}

/** A rule's path may start at the folder that its file is for. In our own settings file it would match nothing. */
export const anchored = (rule: string, base: string): string =>
  rule.replace(/^(Read|Edit)\((?!\/\/|~\/|!)(?:\.?\/)?/, (_, tool) => `${tool}(${asPattern(base)}/`);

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
