import { readFileSync, statSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import { orNothing } from '../system/files.ts';
import { looksRandom } from '../system/secrets.ts';
import { isSourceName } from './ignored-paths.ts';
import { looksSecret } from './private-paths.ts';

// Keys are also kept under names of people's own choosing. Those files are known by what they hold.

const MOST_BYTES = 100_000;

const KNOWN_KEY =
  /-----BEGIN [A-Z ]*PRIVATE KEY[\s\S]{0,200}?[\w+/]{60}|(?<![\w-])(?:sk-|[sr]k_live_|gh[opsu]_|github_pat_|glpat-|xox[abp]-|hf_|npm_|pypi-|AIza)([\w-]{20,})/g;
const NAMED_KEY = /(?:key|token|secret|password|authorization)["']?[ \t]*[=:][ \t]*["']?(?:Bearer )?([\w+=.-]{16,})/gi;
const PLACEHOLDER = /(.)\1{5}|123456|example|your/i;
const KEY_FOLDER = /^\.?(secrets?|credentials)$|^\.(ssh|aws|gnupg|kube)$/;

/** Source does not count: its keys are mostly made up for tests, which would fail without it. */
export function keysIn(path: string): string[] {
  const name = basename(path);
  if (isSourceName(name)) return [];
  if (KEY_FOLDER.test(basename(dirname(path))) && /^[a-z][\w-]*(\.txt)?$/.test(name)) return [path];
  const stats = orNothing(() => statSync(path));
  const text = stats?.isFile() && stats.size <= MOST_BYTES ? orNothing(() => readFileSync(path, 'latin1')) : undefined;
  if (!text || text.includes('\0')) return [];
  // In other files, such as a test's data, a setting called `token` is too often harmless.
  const isSettings = name.includes('mcp') || [name, basename(dirname(path))].some((part) => part.startsWith('.'));
  const found = [...text.matchAll(KNOWN_KEY), ...(isSettings ? text.matchAll(NAMED_KEY) : [])];
  return found
    .filter(([, key]) => key === undefined || (looksRandom(key) && !PLACEHOLDER.test(key)))
    .map(([all]) => all);
}

export const holdsKey = (path: string): boolean => keysIn(path).length > 0;

/** The kinds of committed file into which people type a key. */
export const takesSettings = (name: string): boolean =>
  /^\.\w+rc$|\.(jsonc?|ya?ml|toml|ini|cfg|conf|config|properties|sh|http)$/.test(name);

export const isSecretFile = (path: string): boolean => looksSecret(path) || holdsKey(path);
