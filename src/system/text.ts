import stripAnsi from 'strip-ansi';

/** Text that a terminal shows as text: no escape codes, and no control characters but tab and newline. */
export const plain = (text: string): string => stripAnsi(text).replace(/[^\P{Cc}\t\n]/gu, '');

/** Spells out what a terminal would obey or `plain` would hide, for names and code, where every character counts. */
export const spelledOut = (line: string): string =>
  line.replace(/[^\P{Cc}\t]|[\u2028\u2029\p{Bidi_Control}]/gu, (mark) => `\\u{${mark.charCodeAt(0).toString(16)}}`);

/** Cutting by length can split a surrogate pair, and some hosts reject the half that is left. */
const whole = (text: string): string => text.replace(/^[\uDC00-\uDFFF]|[\uD800-\uDBFF]$/g, '');

export const head = (text: string, length: number): string => whole(text.slice(0, length));

export const tail = (text: string, length: number): string => whole(text.slice(Math.max(0, text.length - length)));

/** One short line, for a status or a list. */
export function oneLine(text: string, length = 100): string {
  const line = plain(head(text, length * 8))
    .replace(/\s+/g, ' ')
    .trim();
  return line.length > length ? `${head(line, length - 1)}…` : line;
}

/** Keeps the start and the end, where a command's output says most. */
export function clipMiddle(text: string, length: number): string {
  if (text.length <= length) return text;
  const [start, end] = [head(text, Math.floor(length / 3)), tail(text, Math.floor((length * 2) / 3))];
  return `${start}\n[… ${text.length - start.length - end.length} characters left out …]\n${end}`;
}

export const plural = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? '' : 's'}`;

/** The first few of a list that may be long. */
export function someOf(items: string[], most = 10): string {
  const rest = items.length - most;
  return items.slice(0, most).map(spelledOut).join(', ') + (rest > 0 ? ` and ${rest} more` : '');
}

/** One word for a POSIX shell, whatever it holds. */
export const shellQuote = (word: string): string =>
  /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;

export const escapeRegExp = (text: string): string => text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');

/** A moment in the ISO layout, but on the user's clock. */
export const localTime = (time: number): string =>
  new Date(time - new Date(time).getTimezoneOffset() * 60_000).toISOString().slice(0, 19);

export const withoutKeys = (text: string, keys: string[]): string =>
  keys.reduce((result, key) => result.replaceAll(key, '[key]'), text);
