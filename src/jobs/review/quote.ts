import type { Claim } from './findings.ts';
import { addedLines, type FilePatch, oldSides } from './patch.ts';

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
const indentOf = (line = ''): string => /^[ \t]*/.exec(line)?.[0] ?? '';

/** What a model copies along with code: a diff's signs and its old side, or a viewer's line numbers. */
const MARGINS = [/^[+ ]/, /^([+ ]|-[^\n]*)/, /^ *\d+(\t|→|: ?| ?\| ?)/];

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

/** White space counts for nothing, since models keep neither indentation nor line breaks. */
function matchesIn(content: string, quote: string): Match[] {
  const [squeezed = '', wanted = ''] = [content, quote].map((text) => text.replace(/[ \t\r\n]+/g, ''));
  let [offset, seen, line] = [-1, -1, 1];
  /** Walks on through `content` to a character of `squeezed`. */
  const walkTo = (index: number): [offset: number, line: number] => {
    while (seen < index) {
      const character = content.charAt(++offset);
      if (character === '\n') line++;
      else if (!' \t\r'.includes(character)) seen++;
    }
    return [offset, line];
  };
  const matches: Match[] = [];
  for (let at = squeezed.indexOf(wanted); at >= 0; at = squeezed.indexOf(wanted, at + wanted.length)) {
    const [[start, first], [last, lastLine]] = [walkTo(at), walkTo(at + wanted.length - 1)];
    matches.push({ start, end: last + 1, line: first, lastLine });
  }
  return matches;
}

/** How far a model may miscount and still mean the line that it names. */
const LINES_OFF = 3;

/** The spot at the line that a claim names. If none is there, one that the change touched comes first. */
function likeliest<T extends Spot>(
  spots: T[],
  line: number | undefined,
  isChanged: (spot: T) => boolean,
): T | undefined {
  const distance = (spot: T): number => Math.max(spot.line - (line ?? 1), (line ?? 1) - spot.lastLine, 0);
  const sorted = spots.toSorted((a, b) => distance(a) - distance(b));
  return sorted.find((spot) => line && distance(spot) <= LINES_OFF) ?? sorted.find(isChanged) ?? sorted[0];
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

/** For a quote of lines that the change removed: where they would stand now. */
const removedSpots = (patch: FilePatch, quote: string): Spot[] =>
  oldSides(patch).flatMap((lines) => {
    const content = lines.map(({ text }) => text).join('\n');
    return readingsOf(quote, [/^[- ]/])
      .flatMap((reading) => matchesIn(content, reading))
      .flatMap((match) => lines.slice(match.line - 1, match.lastLine).find(({ isRemoved }) => isRemoved) ?? [])
      .map((removed) => ({ line: removed.line, lastLine: removed.line }));
  });

/** Where a claim's quote stands in a file, or stood before `patch` removed it. */
export function findQuote({ quote, line, fix }: Claim, file?: Buffer, patch?: FilePatch): Spot | undefined {
  const content = file?.toString('latin1') ?? '';
  const readings = readingsOf(quote, MARGINS).map(asBytes);
  const reading = readings.find((each) => matchesIn(content, each).length > 0);
  const matches = reading ? matchesIn(content, reading) : [];
  const added = patch ? addedLines(patch) : [];
  const isAdded = (spot: Spot): boolean => added.some((at) => at >= spot.line && at <= spot.lastLine);
  // A line that was only edited or moved is among the removed ones too.
  const removed = patch && !matches.some(isAdded) ? removedSpots(patch, quote) : [];
  const spot = likeliest([...matches, ...removed], line, (each) => removed.includes(each) || isAdded(each));
  const match = matches.find((each) => each === spot);
  if (!match || !reading) return spot;
  const fixed = fix === undefined ? undefined : withFix(content, match, reading, asBytes(fix));
  return { line: match.line, lastLine: match.lastLine, span: `${match.start}-${match.end}`, fixed };
}
