import type { JobRecord } from '../../jobs/index.ts';
import { disarmed, jobsReply, type ReplyOptions } from '../../replies/job-reply.ts';
import { plain } from '../../system/text.ts';
import { colourOf } from '../job-table.ts';
import { hasColour, paint } from '../output.ts';
import { Markdown } from './markdown.ts';

/** The results of jobs for a terminal: each status in its colour, and each answer rendered. */
export function renderResults(records: JobRecord[], options: ReplyOptions, width: number): string {
  let markdown: Markdown | undefined;
  const layout: ReplyOptions['layout'] = (record, [headline = '', ...lines], answer) => {
    // Without colour, Markdown's own marks are all that sets code and headings apart.
    if (answer && hasColour()) markdown ??= new Markdown();
    const status = [paint(colourOf(record), plain(headline)), ...lines.map(plain)].join('\n');
    // Rendering and wrapping can bring a job id to the start of a line.
    return status + (answer && `\n\n${disarmed(markdown?.render(answer, width) ?? plain(answer))}`);
  };
  return jobsReply(records, { ...options, whole: true, layout }).text;
}
