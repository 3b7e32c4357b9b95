import { readFileSync, statSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import { orNothing } from '../system/files.ts';
import { looksRandom } from '../system/secrets.ts';
import { isSourceName } from './ignored-paths.ts';
import { looksSecret } from './private-paths.ts';

// Keys are also kept under names of people's own choosing. Those files are known by what they hold.

export const MOST_KEY_FILE_BYTES = 100_000;

const PRIVATE_KEY_START = /-----BEGIN [A-Z ]*PRIVATE KEY[\s\S]{0,200}?/.source;
const TOKEN_START = /(?<![\w-])(?:sk-|[sr]k_live_|gh[opsu]_|github_pat_|glpat-|xox[abp]-|hf_|npm_|pypi-|AIza)/.source;
const KNOWN_KEY = new RegExp(`${PRIVATE_KEY_START}[\\w+/]{60}|${TOKEN_START}([\\w-]{20,})`, 'g');
const MASKED_KEY = new RegExp(`(?:${PRIVATE_KEY_START}|${TOKEN_START})HIDDEN`, 'g');
const NAMED_KEY = /(?:key|token|secret|password|authorization)["']?[ \t]*[=:][ \t]*["']?(?:Bearer )?([\w+=.-]{16,})/gi;
const PLACEHOLDER = /(.)\1{5}|123456|example|your/i;
export const KEY_FOLDER = /^\.?(secrets?|credentials)$|^\.(ssh|aws|gnupg|kube)$/;

const HANDWRITTEN = /\.([cm]?[jt]sx?|vue|svelte|py|go|rs|java|kt|scala|cs|swift|dart|rb|php|exs?|lua|[ch](c|pp)?|mm?)$/;
const OF_TESTS =
  /[._-](test|spec)\.\w+$|Tests?\.\w+$|[/\\](test_[^/\\]*|(tests?|spec|__tests__|fixtures)[/\\][^/\\]*)$/;

/** Whether source is of the kind into which people paste a key. In tests, keys are mostly made up. */
export const takesKeys = (path: string): boolean => HANDWRITTEN.test(path) && !OF_TESTS.test(path);

const isReal = (key: string | undefined): boolean => key === undefined || (looksRandom(key) && !PLACEHOLDER.test(key));

/** The keys in `text`, as the content of a file at `path`. */
export function keysInText(path: string, text: string): string[] {
  const name = basename(path);
  const isSource = isSourceName(name);
  if (isSource && !takesKeys(path)) return [];
  if (KEY_FOLDER.test(basename(dirname(path))) && /^[a-z][\w-]*(\.txt)?$/.test(name)) return [path];
  if (text.includes('\0')) return [];
  // In other files, such as a test's data, a setting called `token` is too often harmless.
  const isSettings =
    !isSource && (name.includes('mcp') || [name, basename(dirname(path))].some((part) => part.startsWith('.')));
  const found = [...text.matchAll(KNOWN_KEY), ...(isSettings ? text.matchAll(NAMED_KEY) : [])];
  return found.filter(([, key]) => isReal(key)).map(([all]) => all);
}

/** Empty for anything but a file that is small enough to be searched. */
export function readIfSmall(path: string, mostBytes = MOST_KEY_FILE_BYTES): string {
  const stats = orNothing(() => statSync(path));
  return (stats?.isFile() && stats.size <= mostBytes && orNothing(() => readFileSync(path, 'latin1'))) || '';
}

export const keysIn = (path: string): string[] => keysInText(path, readIfSmall(path));

export const holdsKey = (path: string): boolean => keysIn(path).length > 0;

const PRIVATE_KEY = /(?<=-----BEGIN [A-Z ]*PRIVATE KEY)[\s\S]{60,8000}?(?=-----END )/g;

/** Source or a diff with a word in place of each well-known key. Its lines stay as they are. */
export const maskKeys = (text: string): string =>
  text
    .replace(PRIVATE_KEY, (body) =>
      /[\w+/]{60}/.test(body) ? body.replace(/(?<!\\)[A-Za-z\d][A-Za-z\d+/]{15,}/g, 'HIDDEN') : body,
    )
    .replace(KNOWN_KEY, (all, key) => (isReal(key) ? all.replace(key ?? /[\w+/]{60}$/, 'HIDDEN') : all));

export const countMasks = (text: string): number => (text.includes('HIDDEN') && text.match(MASKED_KEY)?.length) || 0;

/** The kinds of committed file into which people type a key. */
export const takesSettings = (name: string): boolean =>
  /^\.\w+rc$|\.(jsonc?|ya?ml|toml|ini|cfg|conf|config|properties|sh|http)$|^(config|settings|constants|env)\.\w+$/i.test(
    name,
  );

/** Whether a file is hidden whole unless it is committed. Source is not: builds need it. */
export const isSecretFile = (path: string): boolean =>
  looksSecret(path) || (!isSourceName(basename(path)) && holdsKey(path));
