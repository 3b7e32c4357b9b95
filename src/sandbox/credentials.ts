import { isSecret, looksRandom } from '../system/secrets.ts';

const IN_URL = /(\bhttps?:\/\/)[^\s/"'<>]*@|(:\/\/)[^\s/:@"'<>]*:[^\s/"'<>]*@/gi;
const XML_SECRET =
  /<(servers|proxies|packageSourceCredentials|apikeys|[\w.-]*(?:pass(?:word|phrase)?|pwd?|login|token|secret|key))>.*?<\/\1>/gis;
const SETTING = /^\s*(?:\[[^\]]*\]\s*)?["']?(.+?)["']?\s*(?:=|:\s|\s+")\s*(.*)$/;
/** Names that hold a login without saying so. */
const LOGIN = /extraheader|^helper$|AuthIdent/i;
const ONE_WORD = /^["']?[\w+=.-]{20,}["']?$/;

function holdsCredential(line: string): boolean {
  // Without its heading, what follows would belong to the section before.
  if (/^\s*\[[^\]=]*\]$/.test(line) && !isSecret('', line)) return false;
  // A key that is no longer in use is often kept as a comment.
  if (/^\s*[#;].*[\w+=-]{20}/.test(line)) return true;
  const [, name = '', value = ''] = SETTING.exec(line) ?? [];
  const words = name.replace(/([a-z])([A-Z])/g, '$1_$2').replace(/\W/g, '_');
  if (/^(true|false)\s*$/.test(value)) return false;
  if (ONE_WORD.test(value) && looksRandom(value)) return true;
  return LOGIN.test(name) || isSecret(words, value.replace(/^["']/, '')) || /\b(token|password)\s*=/i.test(value);
}

/** A tool's settings (INI, TOML, YAML, properties or XML) without the logins in them. */
export function withoutCredentials(settings: string): string {
  // In UTF-16 no login would be recognised.
  if (settings.includes('\0')) return '';
  const text = settings.replace(/\r(?!\n)/g, '\n').replace(IN_URL, '$1$2');
  if (text.trimStart().startsWith('<')) return text.replace(/<!--.*?-->/gs, '').replace(XML_SECRET, '');
  // A line that ends in a backslash goes on in the next.
  return text
    .split(/(?<=(?<!\\\r?)\n)/)
    .filter((line) => !holdsCredential(line.replace(/\\\r?\n/g, ' ').trimEnd()))
    .join('');
}

export const holdsLogin = (settings = ''): boolean => withoutCredentials(settings) !== settings;
