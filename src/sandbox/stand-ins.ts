import { existsSync, symlinkSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { digest, listFolder, readText } from '../system/files.ts';
import { ownFolder } from '../system/owner.ts';
import { withoutCredentials } from './credentials.ts';
import { gitFoldersOf } from './git-folders.ts';
import type { Withheld } from './survey.ts';
import { seenTop, type View } from './view.ts';

// A stand-in is a file that shows in the place of one that holds a secret.

export function fileHolding(content: string): string {
  const file = join(ownFolder('stand-ins'), digest(content));
  if (!existsSync(file)) writeFileSync(file, content);
  return file;
}

const FOUND_THROUGH = {
  GIT_CONFIG_GLOBAL: '.gitconfig',
  npm_config_userconfig: '.npmrc',
  PIP_CONFIG_FILE: '.config/pip/pip.conf',
  UV_CONFIG_FILE: '.config/uv/uv.toml',
};

/** Git stops at a config that it may not read. This is its folder again, as links, but with that file's stand-in. */
function gitFolderStandIn(view: View, withheld: Withheld[]): string | undefined {
  const common = gitFoldersOf(seenTop(view))?.common;
  const config = common && withheld.find(({ path }) => path === join(common, 'config'))?.standIn;
  if (!common || config === undefined) return undefined;
  const names = listFolder(common).filter((name) => name !== 'config');
  const folder = ownFolder('stand-ins', digest(JSON.stringify([common, config, names])));
  if (existsSync(join(folder, 'config'))) return folder;
  for (const name of names) symlinkSync(join(common, name), join(folder, name));
  writeFileSync(join(folder, 'config'), config);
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
  return { ...Object.fromEntries(variables), ...(common && { GIT_COMMON_DIR: common }) };
}
