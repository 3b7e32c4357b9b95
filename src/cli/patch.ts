import { isFinished, type JobRecord } from '../jobs/index.ts';
import { spelledOut } from '../system/text.ts';
import type { Style } from './output.ts';

/** For a terminal. Dropping an escape code would hide the code inside it from whoever reviews the patch. */
export function patchLines(record: JobRecord, patch: Buffer): string[] {
  const nothing = `${record.id} ${isFinished(record) ? 'changed nothing' : 'has changed nothing so far'}.`;
  return (patch.toString().trimEnd() || nothing).split(/\r?\n/).map(spelledOut);
}

const LINE_STYLES: Record<string, Style> = { '+': 'green', '-': 'red', '@': 'cyan' };

const HEADER = /^(diff --git |(---|\+\+\+) ("?[ab]\/|\/dev\/null$))/;

export const patchStyle = (line: string): Style | undefined =>
  HEADER.test(line) ? 'bold' : LINE_STYLES[line.charAt(0)];
