import type { JobRecord, Jobs, Moved } from '../jobs/index.ts';
import { type Advice, advice, tool } from '../system/advice.ts';
import { writeAtomic } from '../system/files.ts';
import { head, someOf } from '../system/text.ts';
import { headline } from './headline.ts';
import { describeChanges, disarmed } from './job-reply.ts';

/** A patch is read in order to be judged, so it gets more room than an answer's preview. */
const PATCH_BYTES = 16_000;

export const movedLines = ({ changes, batch }: Moved): Advice =>
  advice`changed: ${describeChanges(changes, 100)}${batch && advice`\nIts batch ${batch} has resumed; ${tool('wait_job', batch)} gives the result.`}`;

function summaryOf(filePatch: string): string {
  const name = /^diff --git "?a\/.*? "?b\/(.*?)"?$/m.exec(filePatch)?.[1] ?? '?';
  const hunks = filePatch.slice(Math.max(0, filePatch.indexOf('\n@@')));
  const count = (sign: RegExp): number => hunks.match(sign)?.length ?? 0;
  return filePatch.includes('\nGIT binary patch\n')
    ? `${name} (binary)`
    : `${name} (+${count(/^\+/gm)} -${count(/^-/gm)})`;
}

/** A short patch whole. A long one is saved, and summed up above those of its files that fit. */
export function patchReply(record: JobRecord, patch: Buffer, jobs: Jobs, replyBytes: number): string {
  const files = patch
    .toString()
    .split(/^(?=diff --git )/m)
    .filter(Boolean);
  if (files.length === 0) return `${headline(record)}\nchanged: nothing`;
  let room = Math.min(PATCH_BYTES, replyBytes - 4000);
  const shown = files.filter((file) => {
    const fits = !file.includes('\nGIT binary patch\n') && Buffer.byteLength(file) <= room;
    if (fits) room -= Buffer.byteLength(file);
    return fits;
  });
  const lines = [headline(record)];
  if (shown.length < files.length) {
    const saved = jobs.file(record.id, 'work.patch');
    writeAtomic(saved, patch);
    lines.push(`changed: ${head(someOf(files.map(summaryOf), 50), 3000)}`);
    lines.push(`${shown.length} of ${files.length} files are shown. The whole patch: ${saved}`);
  }
  return `${lines.join('\n')}\n\n${disarmed(shown.join(''))}`.trimEnd();
}
