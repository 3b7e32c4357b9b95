import { existsSync } from 'node:fs';
import { distance } from 'fastest-levenshtein';
import * as z from 'zod';
import { head, plural } from '../../../system/text.ts';
import { DROPPED_ARGUMENT } from '../context.ts';
import { readable, writable } from './access.ts';
import { asShown, BOM, lineEndAt, readForEditing, readTextBytes, saveText, withLineEnds } from './text-file.ts';
import { defineTool, linesThatFit } from './tool.ts';

export const readFile = defineTool({
  name: 'read_file',
  description: 'Read a text file, or `limit` lines of it from line `offset`.',
  input: { path: z.string(), offset: z.coerce.number().optional(), limit: z.coerce.number().optional() },
  run({ path, offset = 1, limit = 0 }, context) {
    const text = asShown(readTextBytes(readable(context.sandbox, path).real));
    if (!text) return '(The file is empty.)';
    const lines = text.split(/(?<=\n)/);
    const first = Math.max(1, Math.floor(offset));
    if (first > lines.length) throw new Error(`The file has only ${plural(lines.length, 'line')}.`);
    const shown = linesThatFit(
      lines.slice(first - 1, limit >= 1 ? first - 1 + Math.floor(limit) : undefined),
      context.outputLimit,
    );
    const whole = shown.join('');
    const page = head(whole, context.outputLimit);
    const last = first + shown.length - 1;
    const cut = page.length < whole.length ? `\n[Line ${last} is cut short. Use search to see a part of it.]\n` : '';
    const more = `[Lines ${first}-${last} of ${lines.length}. For the rest, call read_file with offset ${last + 1}.]`;
    return page + cut + (last < lines.length ? more : '');
  },
});

/** A small model copies its own earlier calls, and after a trim those hold a placeholder. */
function refusePlaceholder(text: string): void {
  if (text.trim() === DROPPED_ARGUMENT)
    throw new Error('That is a placeholder, so nothing was written. Give the text.');
}

/** Reported as a success, it would be repeated until the steps ran out. */
const NO_CHANGE =
  'That would leave the file as it is. Make a different change, or answer in words if you have finished.';

export const writeFile = defineTool({
  name: 'write_file',
  description: 'Create or replace a whole file.',
  input: { path: z.string(), content: z.string() },
  run({ path, content }, context) {
    refusePlaceholder(content);
    const file = writable(context.sandbox, path);
    const before = existsSync(file.source) ? readForEditing(file.source) : '';
    const lineEnd = lineEndAt(before, 0);
    const mark = before.startsWith(BOM) && !content.startsWith(BOM) ? BOM : '';
    const text = mark + (lineEnd ? withLineEnds(content, lineEnd) : content);
    if (text && text === before) throw new Error(NO_CHANGE);
    saveText(file, text);
    return `Wrote ${path}.`;
  },
});

/** The lines of `text` that look most like `wanted`, judged by its longest line. */
function nearestText(text: string, wanted: string): string {
  const gist = (line: string): string => line.trim().slice(0, 120);
  const wantedLines = wanted.split('\n').map(gist);
  const anchor = wantedLines.reduce((longest, line) => (line.length > longest.length ? line : longest));
  const lines = text.split('\n', 50_000);
  // As a share of the length, or a blank line would be the nearest to any short text.
  const distances = lines.map(gist).map((line) => distance(line, anchor) / Math.max(line.length, anchor.length, 1));
  const best = distances.indexOf(distances.reduce((least, next) => Math.min(least, next)));
  const start = Math.max(0, best - wantedLines.indexOf(anchor));
  return `from line ${start + 1}:\n${lines.slice(start, start + wantedLines.length + 1).join('\n')}`;
}

/** Where an offset into the text with \n line ends lies in the text as saved. */
function savedOffset(saved: string, offset: number): number {
  let at = offset;
  for (let pair = saved.indexOf('\r\n'); pair >= 0 && pair < at; pair = saved.indexOf('\r\n', pair + 2)) at++;
  return at;
}

export const editFile = defineTool({
  name: 'edit_file',
  description: 'Replace old_text, which must occur exactly once in the file, with new_text.',
  input: { path: z.string(), old_text: z.string(), new_text: z.string() },
  run({ path, old_text, new_text }, context) {
    refusePlaceholder(new_text);
    const file = writable(context.sandbox, path);
    const saved = readForEditing(file.source);
    const [text, wanted] = [withLineEnds(saved, '\n'), withLineEnds(old_text, '\n')];
    if (old_text === new_text) throw new Error(NO_CHANGE);
    if (!wanted) throw new Error('old_text is empty. Use write_file for a whole file.');
    const found = text.indexOf(wanted);
    if (found < 0) {
      const nearest = head(nearestText(text, wanted), context.outputLimit);
      throw new Error(
        `old_text is not in the file. Copy it exactly, or call write_file with the whole file. The nearest text, ${nearest}`,
      );
    }
    if (text.includes(wanted, found + 1))
      throw new Error('old_text occurs more than once. Include the lines around it.');
    const [start, end] = [savedOffset(saved, found), savedOffset(saved, found + wanted.length)];
    saveText(file, saved.slice(0, start) + withLineEnds(new_text, lineEndAt(saved, start) ?? '\n') + saved.slice(end));
    return `Edited ${path}.`;
  },
});
