import { homedir } from 'node:os';
import { sep } from 'node:path';
import { styleText } from 'node:util';
import { plain } from '../system/text.ts';

/** Prints a line. On a terminal, text from an agent or a file stays text; a pipe gets it unchanged. */
export function print(text: string): void {
  process.stdout.write(`${process.stdout.isTTY ? plain(text) : text}\n`);
}

export function warn(text: string): void {
  process.stderr.write(`crewmesh: ${plain(text)}\n`);
}

/** JSON leaves the upper control characters as they are, and a terminal obeys some. */
export function printJson(value: unknown): void {
  const escaped = (mark: string): string => `\\u00${mark.charCodeAt(0).toString(16)}`;
  process.stdout.write(`${JSON.stringify(value, null, 2).replace(/[\x7f-\x9f]/g, escaped)}\n`);
}

export type Style = Parameters<typeof styleText>[0];

export const hasColour = (): boolean =>
  Boolean(process.stdout.isTTY) && !process.env.NO_COLOR && process.env.TERM !== 'dumb';

/** Colours text that is already `plain`, where the output takes colour. */
export const paint = (style: Style | undefined, text: string): string =>
  style && hasColour() ? styleText(style, text) : text;

export const withTilde = (path: string): string =>
  path.startsWith(homedir() + sep) ? `~${path.slice(homedir().length)}` : path;
