import { existsSync, lstatSync } from 'node:fs';
import { join } from 'node:path';
import { entriesOf, orNothing, readText, realPath } from '../system/files.ts';
import { lazy } from '../system/lazy.ts';
import { isSecret } from '../system/secrets.ts';
import { holdsLogin } from './credentials.ts';
import { isDependencyName } from './ignored-paths.ts';
import { holdsKey } from './key-files.ts';
import { looksSecret } from './private-paths.ts';
import { isKnownToolchain } from './toolchains.ts';

// The secrets in folders that show for the sake of their programs.

const MOST_FOLDERS = 30;
/** A machine may have dozens, and each command pays for the search. */
const MOST_IN_AN_INSTALLATION = 8;

/** A toolchain's own .pem files are the certificates that it trusts, and an .npmrc is npm's own defaults. */
function isSecretOfTool(path: string, name: string): boolean {
  if (/\.(pem|npmrc)$/.test(name)) return holdsKey(path);
  return name === 'credentials' || (looksSecret(name) && !/\.(jks|keystore|p12)$/.test(name));
}

/** Where virtualenvwrapper, conda and npm keep the variables and logins of one environment. */
const OF_AN_ENVIRONMENT = ['bin/postactivate', 'etc/conda/activate.d/env_vars.sh', 'conda-meta/state', 'etc/npmrc'];

function loginsOfEnvironments(tools: string): string[] {
  const holders = /envs$/.test(tools) ? [tools] : [join(tools, 'envs'), join(tools, 'versions', 'node')];
  return holders
    .filter((folder) => existsSync(folder))
    .flatMap((folder) =>
      entriesOf(folder).flatMap(({ name }) => OF_AN_ENVIRONMENT.map((file) => join(folder, name, file))),
    )
    .filter((path) => existsSync(path) && holdsLogin(orNothing(() => readText(path))));
}

/** A link or a variable can lead to any folder, such as another project. That is searched further than a toolchain. */
export function secretsAmong(tools: string, isInProject: (path: string) => boolean, isInstalled: boolean): string[] {
  const most = isKnownToolchain(tools) ? 1 : isInstalled ? MOST_IN_AN_INSTALLATION : MOST_FOLDERS;
  const [folders, secrets] = [[tools], loginsOfEnvironments(tools)];
  for (const folder of folders) {
    for (const entry of entriesOf(folder)) {
      const path = join(folder, entry.name);
      if (entry.isSocket() || (entry.isFile() && isSecretOfTool(path, entry.name))) secrets.push(path);
      const isSearched = entry.isDirectory() && entry.name !== '.git' && !isDependencyName(entry.name);
      if (isSearched && folders.length < most && !isInProject(path)) folders.push(path);
    }
  }
  return secrets;
}

const closedToOthers = lazy((): string[] => {
  const [folders, closed] = [['/etc'], [] as string[]];
  for (const folder of folders) {
    for (const entry of entriesOf(folder).filter((each) => !each.isSymbolicLink())) {
      const path = join(folder, entry.name);
      const mode = orNothing(() => lstatSync(path).mode) ?? 0;
      if ((mode & (entry.isDirectory() ? 0o005 : 0o004)) === 0) closed.push(path);
      else if (entry.isDirectory()) folders.push(path);
    }
  }
  return closed;
});

/** Root would read what /etc keeps from other users. */
export const systemSecrets = (): string[] =>
  process.getuid?.() === 0 ? closedToOthers().filter((path) => existsSync(path)) : [];

const PROFILES = ['/etc/environment', '/etc/profile', '/etc/bash.bashrc', '/etc/bashrc'];
/** Of a value that is written out. One that a command or another variable gives is no secret in itself. */
const ASSIGNMENT = /^([ \t]*(?:export[ \t]+)?(\w+)=)("[^"$`]*"|'[^']*'|[^\s"'$`();]+)/gm;

/** A login shell would export the keys in the system's profiles again. Gives those that hold one, without it. */
export function cleanedProfiles(): { path: string; text: string }[] {
  if (process.platform !== 'linux') return [];
  const paths = [...PROFILES, ...entriesOf('/etc/profile.d').map(({ name }) => join('/etc/profile.d', name))];
  return paths.flatMap((path) => {
    const saved = orNothing(() => readText(path)) ?? '';
    const text = saved.replace(ASSIGNMENT, (all, start, name, value) =>
      isSecret(name, value.replace(/^["']/, '')) ? start : all,
    );
    return text === saved ? [] : [{ path: realPath(path), text }];
  });
}
