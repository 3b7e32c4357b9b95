import type { Claim } from './findings.ts';
import { type FilePatch, oldSides } from './patch.ts';

// Finding a reviewer's quote. Files are handled as Latin-1, a character for each byte, so that a fix changes no others.

export interface Spot {
  line: number;
  lastLine: number;
  /** The bytes that it covers, unless it was removed. */
  span?: string;
  /** The whole file with the claim's fix. */
  fixed?: Buffer;
}

const asBytes = (text: string): string => Buffer.from(text).toString('latin1');
const trimmed = (text: string): string => text.replace(/^[ \t\r\n]+/, '').replace(/(?<![ \t\r\n])[ \t\r\n]+$/, '');
const breaksIn = (text: string): number => text.split('\n').length - 1;
const indentOf = (line = ''): string => /^[ \t]*/.exec(line)?.[0] ?? '';

/** What a model copies along with code: the signs of a diff's new side, or a viewer's line numbers. */
const MARGINS = [/^[+ ]/, /^ *\d+(\t|→|: ?| ?\| ?)/];

/** The text without `margin`, if each of its lines has that. */
function without(margin: RegExp, text: string): string | undefined {
  const lines = text.split('\n');
  const hasMargin = lines.every((line) => !line || margin.test(line));
  return hasMargin ? lines.map((line) => line.replace(margin, '')).join('\n') : undefined;
}

const readingsOf = (quote: string, margins: RegExp[]): string[] =>
  [quote, ...margins.flatMap((margin) => without(margin, quote) ?? [])].filter((reading) => reading.trim());

interface Match {
  start: number;
  end: number;
  line: number;
  lastLine: number;
}

/** Any run of white space stands for any other, since models do not keep indentation or line ends. */
function matchesIn(content: string, quote: string): Match[] {
  const words = trimmed(quote).split(/[ \t\r\n]+/);
  const pattern = new RegExp(words.map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')).join('[ \t\r\n]+'), 'g');
  let [line, counted] = [1, 0];
  return [...content.matchAll(pattern)].map(({ index: start, 0: found }) => {
    line += breaksIn(content.slice(counted, start));
    counted = start;
    return { start, end: start + found.length, line, lastLine: line + breaksIn(found) };
  });
}

function nearest<T extends Spot>(spots: T[], line = 1): T | undefined {
  const distance = (spot: T): number => Math.max(spot.line - line, line - spot.lastLine, 0);
  return spots.toSorted((a, b) => distance(a) - distance(b))[0];
}

/** The fix gets the file's line ends, and whatever indentation the quote had lost. */
function withFix(content: string, { start, end }: Match, quote: string, fix: string): Buffer | undefined {
  const found = content.slice(start, end).split('\n');
  const quoted = trimmed(quote).split('\n');
  const before = content.slice(content.lastIndexOf('\n', start) + 1, start);
  const [first = '', ...rest] = trimmed(fix).split(/\r?\n/);
  const [real, given] = found.length > 1 ? [found.at(-1), quoted.at(-1)] : [before, quote];
  const lost = indentOf(real).slice(indentOf(given).length);
  // A quote of one line does not show whether the fix's further lines are indented as the file is.
  const isIndented = found.length === 1 && rest.every((line) => !line || line.startsWith(indentOf(real)));
  const opensBlock = first.endsWith(':') && indentOf(rest[0]).length <= indentOf(real).length;
  const lines = [first, ...rest.map((line) => (line && (!isIndented || opensBlock) ? lost + line : line))];
  const fixed = content.slice(0, start) + lines.join(content.includes('\r\n') ? '\r\n' : '\n') + content.slice(end);
  return fixed === content ? undefined : Buffer.from(fixed, 'latin1');
}

/** The occurrence of the quote that is nearest to the line which the claim names. */
export function findInFile(file: Buffer, { quote, line, fix }: Claim): Spot | undefined {
  const content = file.toString('latin1');
  for (const reading of readingsOf(quote, MARGINS).map(asBytes)) {
    const match = nearest(matchesIn(content, reading), line);
    if (!match) continue;
    const fixed = fix === undefined ? undefined : withFix(content, match, reading, asBytes(fix));
    return { line: match.line, lastLine: match.lastLine, span: `${match.start}-${match.end}`, fixed };
  }
  return undefined;
}

/** For a quote of lines that the change removed: where they would stand now. */
export function findRemoved(patch: FilePatch, { quote, line }: Claim): Spot | undefined {
  const spots = oldSides(patch).flatMap((lines) => {
    const content = lines.map(({ text }) => text).join('\n');
    return readingsOf(quote, [/^[- ]/])
      .flatMap((reading) => matchesIn(content, reading))
      .flatMap((match) => lines.slice(match.line - 1, match.lastLine).find(({ isRemoved }) => isRemoved) ?? [])
      .map((removed) => ({ line: removed.line, lastLine: removed.line }));
  });
  return nearest(spots, line);
}
