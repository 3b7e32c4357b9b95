import { styleText } from 'node:util';
import { plain } from '../system/text.ts';

/** Prints a line. On a terminal, text from an agent or a file stays text; a pipe gets it unchanged. */
export function print(text: string): void {
  process.stdout.write(`${process.stdout.isTTY ? plain(text) : text}\n`);
}

export function printJson(value: unknown): void {
  process.stdout.write(`${JSON.stringify(value, null, 2)}\n`);
}

/** Colours text that is already `plain`, unless the output is no terminal or NO_COLOR is set. */
export function paint(style: Parameters<typeof styleText>[0], text: string): string {
  return process.stdout.isTTY && !process.env.NO_COLOR ? styleText(style, text) : text;
}
