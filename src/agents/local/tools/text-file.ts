import { isUtf8 } from 'node:buffer';
import { chmodSync, mkdirSync, readFileSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { ifPresent, writeAtomic } from '../../../system/files.ts';

const MAX_FILE_BYTES = 20_000_000;

export const BOM = '\uFEFF';

/** A text file's bytes. Throws, in words for the model, for anything else. */
export function readTextBytes(path: string): Buffer {
  const stats = ifPresent(() => statSync(path));
  if (!stats) throw new Error('No such file. Use list_files to see what there is.');
  if (!stats.isFile()) throw new Error('That is not a file. Use list_files for a folder.');
  if (stats.size > MAX_FILE_BYTES) throw new Error('The file is over 20 MB, too large to read.');
  const bytes = readFileSync(path);
  if (bytes.includes(0)) throw new Error('The file is binary or UTF-16, not UTF-8 text.');
  return bytes;
}

/** As the model sees a file: no byte order mark, and \n for every line end. */
export const asShown = (bytes: Buffer): string => withLineEnds(new TextDecoder().decode(bytes), '\n');

/** The exact text, byte order mark included, for a change that must leave the rest alone. */
export function readForEditing(path: string): string {
  const bytes = readTextBytes(path);
  if (!isUtf8(bytes)) throw new Error('The file is not UTF-8, and editing it would damage its other characters.');
  return bytes.toString();
}

export const withLineEnds = (text: string, lineEnd: string): string => text.replace(/\r?\n/g, lineEnd);

/** The line end in use at `offset`, or undefined in a text of one line. */
export function lineEndAt(text: string, offset: number): string | undefined {
  const next = text.indexOf('\n', offset);
  const at = next < 0 ? text.lastIndexOf('\n') : next;
  if (at < 0) return undefined;
  return text[at - 1] === '\r' ? '\r\n' : '\n';
}

/** Replaces the file, so that nothing is written through a hard link. Its mode stays. */
export function saveText({ source, target }: { source: string; target: string }, text: string): void {
  const mode = ifPresent(() => statSync(source).mode);
  mkdirSync(dirname(target), { recursive: true });
  writeAtomic(target, text, mode ?? 0o666);
  if (mode) chmodSync(target, mode);
}
