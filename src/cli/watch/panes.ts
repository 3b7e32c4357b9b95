import { createReadStream } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import pLimit from 'p-limit';
import type { LoggedEntry } from '../../jobs/index.ts';
import { jsonOrUndefined } from '../../system/lines.ts';
import { formatEntry, joinText } from '../job-log.ts';
import { replyOptions } from '../job-output.ts';
import { cliCaller, jobs } from '../jobs.ts';
import type { Style } from '../output.ts';
import { patchLines, patchStyle } from '../patch.ts';
import { Pager } from './pager.ts';
import { screenSize } from './screen.ts';

/** One job, opened. */
export interface Pane {
  id: string;
  kind: 'answer' | 'log' | 'diff';
  pager: Pager;
  /** Takes in what has changed. */
  update(): Promise<void>;
}

const ENTRY_STYLES: Record<string, Style> = { step: 'cyan', question: 'yellow', refused: 'red', note: 'dim' };

/** Reads each byte of the log once. */
function logPane(id: string): Pane {
  const pager = new Pager('end', (line) => ENTRY_STYLES[/^[\d:]{8} (\w+):/.exec(line)?.[1] ?? '']);
  const oneAtATime = pLimit(1);
  let start = 0;
  /** The last entry, which more text may extend, and the line on which it starts. */
  let open: { entries: LoggedEntry[]; line: number } = { entries: [], line: 0 };

  async function readMore(): Promise<void> {
    const bytes = await buffer(createReadStream(jobs.file(id, 'log.jsonl'), { start }));
    const parsed = bytes.toString().split('\n').map(jsonOrUndefined) as (LoggedEntry | undefined)[];
    // A last entry that does not parse is still being written.
    start += parsed.at(-1) ? bytes.length : Math.max(0, bytes.lastIndexOf('\n'));
    const added = parsed.filter((entry) => entry !== undefined);
    if (added.length === 0) return;
    let line = open.line;
    for (const entry of joinText([...open.entries, ...added])) {
      pager.write(formatEntry(entry), line);
      open = entry.type === 'text' ? { entries: [entry], line } : { entries: [], line: pager.length };
      line = pager.length;
    }
  }
  return { id, kind: 'log', pager, update: () => oneAtATime(readMore) };
}

function diffPane(id: string): Pane {
  const pager = new Pager('top', patchStyle);
  const update = async (): Promise<void> => {
    const [record, patch] = await Promise.all([jobs.check(id, cliCaller()), jobs.diff(id, cliCaller())]);
    pager.write(patchLines(record, patch).join('\n'), 0);
  };
  return { id, kind: 'diff', pager, update };
}

function answerPane(id: string): Pane {
  const pager = new Pager('top', () => undefined);
  const update = async (): Promise<void> => {
    const { renderReply } = await import('../render/results.ts');
    const { jobsReply } = await import('../../replies/job-reply.ts');
    const records = [await jobs.check(id, cliCaller())];
    const text = renderReply(
      (options) => jobsReply(records, { ...options, whole: true }),
      replyOptions(),
      screenSize().width - 2,
    );
    // It begins with the headline, which the view shows above every pane.
    pager.writeColoured(text.replace(/^.*(\n {2}.*)*\n*/, '') || 'It gave no answer.');
  };
  return { id, kind: 'answer', pager, update };
}

const PANES = { answer: answerPane, log: logPane, diff: diffPane };

export async function openPane(kind: Pane['kind'], id: string): Promise<Pane> {
  const pane = PANES[kind](id);
  await pane.update();
  return pane;
}
