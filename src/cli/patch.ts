import { isFinished } from '../jobs/index.ts';
import { CrewError } from '../system/errors.ts';
import { spelledOut } from '../system/text.ts';
import { cliCaller, jobs } from './jobs.ts';
import type { Style } from './output.ts';

/** A running job's writes are measured after each turn, so an empty patch would not mean that it wrote nothing. */
export async function patchOf(id: string): Promise<Buffer> {
  const record = await jobs.check(id, cliCaller());
  const patch = await jobs.diff(id, cliCaller());
  if (patch.length > 0 || isFinished(record)) return patch;
  throw new CrewError('refused', `${id} is ${record.status}, and has no diff yet.`, 'Wait for it to end.');
}

/** For a terminal. Dropping an escape code would hide the code inside it from whoever reviews the patch. */
export const patchLines = (id: string, patch: Buffer): string[] =>
  (patch.toString().trimEnd() || `${id} changed nothing.`).split(/\r?\n/).map(spelledOut);

const LINE_STYLES: Record<string, Style> = { '+': 'green', '-': 'red', '@': 'cyan', d: 'bold' };

export const patchStyle = (line: string): Style | undefined => LINE_STYLES[line.charAt(0)];
