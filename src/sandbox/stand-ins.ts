import { existsSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { digest, listFolder, readText, resolveTyped } from '../system/files.ts';
import { ownFolder } from '../system/owner.ts';
import { holdsLogin, withoutCredentials } from './credentials.ts';
import { gitFoldersOf, globalGitConfigs, MOST_INCLUDE_DEPTH, userGitConfigs } from './git-folders.ts';
import { countMasks } from './key-files.ts';
import type { Withheld } from './survey.ts';
import { seenTop, type View } from './view.ts';

// A stand-in is a file that shows in the place of one that holds a secret.

/** A comment, so that a program that loads it as settings finds none. Git would not list a device such as /dev/null. */
export const NOTICE = '# Hidden: it may hold secrets, and the task did not name it in `files`.\n';

export const DENIED_NOTICE = '# Hidden: the deny rules of whoever asked for this task name it.\n';

/** How many notices and masked keys a text holds, as it does if a job has copied a hidden file. */
export const countStandIns = (text: string): number =>
  [NOTICE, DENIED_NOTICE].reduce((count, notice) => count + text.split(notice).length - 1, countMasks(text));

export function fileHolding(content: string | Buffer, folder = ownFolder('stand-ins')): string {
  const file = join(folder, digest(content));
  if (!existsSync(file)) writeFileSync(file, content);
  return file;
}

const FOUND_THROUGH = {
  npm_config_userconfig: '.npmrc',
  PIP_CONFIG_FILE: '.config/pip/pip.conf',
  UV_CONFIG_FILE: '.config/uv/uv.toml',
};

// Git stops at any of its files that it may not read, so it must be led past each one that is hidden.

export const gitStandIns = (): string => ownFolder('stand-ins', 'git');

/** The user's config without its logins, which includes the same of each file that it included. */
function cleanConfig(file: string, depth = 0): string {
  const text = depth > MOST_INCLUDE_DEPTH ? '' : withoutCredentials(readText(file) ?? '');
  return text.replace(/^([ \t]*path *= *)"?([^"\r\n]+)"?/gim, (line, start, typed) => {
    const included = resolveTyped(dirname(file), typed.trim());
    if (!statSync(included, { throwIfNoEntry: false })?.isFile()) return line;
    return `${start}"${fileHolding(cleanConfig(included, depth + 1), gitStandIns())}"`;
  });
}

function userConfigStandIn(): string | undefined {
  if (!userGitConfigs().map(readText).some(holdsLogin)) return undefined;
  return fileHolding(
    globalGitConfigs()
      .map((file) => cleanConfig(file))
      .join('\n'),
    gitStandIns(),
  );
}

/** The repo's git folder again, as links, but with the stand-ins of its config and of its packed refs. */
function gitFolderStandIn(view: View, withheld: Withheld[]): string | undefined {
  const common = gitFoldersOf(seenTop(view))?.common;
  const standIns = new Map(
    withheld.flatMap(({ path, standIn }) =>
      dirname(path) === common && standIn !== undefined ? [[path, standIn]] : [],
    ),
  );
  if (!common || standIns.size === 0) return undefined;
  const names = listFolder(common);
  const folder = ownFolder('stand-ins', digest(JSON.stringify([common, [...standIns], names])));
  if (listFolder(folder).length > 0) return folder;
  for (const name of names) {
    const standIn = standIns.get(join(common, name));
    if (standIn === undefined) symlinkSync(join(common, name), join(folder, name));
    else writeFileSync(join(folder, name), standIn);
  }
  return folder;
}

/** Where nothing can be mounted over a file, these lead the commonest tools to its stand-in. */
export function standInVariables(view: View, withheld: Withheld[]): Record<string, string> {
  const variables = Object.entries(FOUND_THROUGH).flatMap(([name, usual]) => {
    const text = readText(process.env[name] ?? join(homedir(), usual)) ?? '';
    const clean = withoutCredentials(text);
    return clean === text ? [] : [[name, fileHolding(clean)]];
  });
  const common = gitFolderStandIn(view, withheld);
  const ofUser = userConfigStandIn();
  return {
    ...Object.fromEntries(variables),
    ...(ofUser && { GIT_CONFIG_GLOBAL: ofUser }),
    ...(common && { GIT_COMMON_DIR: common }),
  };
}
