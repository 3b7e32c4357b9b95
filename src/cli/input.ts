import { fstatSync } from 'node:fs';
import type { Readable } from 'node:stream';
import { checkPromptSize } from '../jobs/index.ts';
import { CrewError } from '../system/errors.ts';
import { decodeText } from '../system/files.ts';
import { warn } from './output.ts';

/** Text from a file or a pipe, which an error calls `name`. It stops reading at the limit, by default a prompt's. */
export async function readInput(input: Readable, name: string, limit?: number): Promise<string> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of input) {
    bytes += chunk.length;
    checkPromptSize(bytes, name, limit);
    chunks.push(chunk);
  }
  return decodeText(Buffer.concat(chunks), name);
}

const readStdin = (): Promise<string> => readInput(process.stdin, 'The text on stdin');

interface StdinOption {
  stdin?: boolean;
}

/** Beside typed text, stdin is read only when asked for: a script may have left it open, or be looping over it. */
export async function typedOrPiped(typed: string | undefined, what: string, { stdin }: StdinOption): Promise<string> {
  if (typed === undefined || typed === '-') {
    const piped = typed || stdin || !process.stdin.isTTY ? await readStdin() : '';
    if (piped.trim()) return piped;
    throw new CrewError(
      'bad_input',
      `There is no ${what}.`,
      'Give it in quotes, before any list of paths, or on stdin.',
    );
  }
  if (stdin) return `${typed}\n\n${await readStdin()}`;
  const input = fstatSync(0);
  if (input.isFIFO() || input.isFile()) warn(`stdin is not read; --stdin adds it to the ${what}.`);
  return typed;
}
