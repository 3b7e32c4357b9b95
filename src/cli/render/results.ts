import { randomUUID } from 'node:crypto';
import wrapAnsi from 'wrap-ansi';
import type { Status } from '../../jobs/index.ts';
import { disarmed, type Reply, type ReplyOptions } from '../../replies/job-reply.ts';
import { plain } from '../../system/text.ts';
import { colourOf } from '../job-table.ts';
import { hasColour, paint } from '../output.ts';
import { Markdown } from './markdown.ts';

const HEADLINE = /^job_\w{8} (\w+)/;
const FINDING = /^(reproduced|unproved) (.+?) ((?:high|medium|low) \(.*?\)): (.*)/;
/** The table of a `best`, which has no rule under its heading. */
const RANKING = /^(\| rank \|.*)((?:\n\| \d+ \|.*)+)/gm;

/** A reply for a terminal: statuses in their colours, and answers and findings rendered. */
export function renderReply(replyOf: (options: ReplyOptions) => Reply, options: ReplyOptions, width: number): string {
  // Without colour, Markdown's own marks are all that sets code and headings apart.
  if (!hasColour()) return plain(replyOf(options).text);
  let markdown: Markdown | undefined;
  function render(text: string, room = width): string {
    markdown ??= new Markdown();
    return markdown.render(text, room);
  }

  // Markdown is set aside under a name that no agent can know, so that all the rest can be made plain text at once.
  const aside = new Map<string, string>();
  function setAside(text: string): string {
    const name = randomUUID();
    aside.set(name, text);
    return name;
  }
  const reply = plain(replyOf({ ...options, showAnswer: setAside }).text).replace(
    RANKING,
    (_, heading: string, rows: string) => setAside(`${heading}\n${heading.replace(/[^|]+/g, '---')}${rows}`),
  );

  function shown(line: string): string {
    const text = aside.get(line);
    // Rendering and wrapping can bring a job id to the start of a line.
    if (text !== undefined) return disarmed(render(text));
    const status = HEADLINE.exec(line)?.[1] as Status | undefined;
    if (status)
      return wrapAnsi(line, width - 2)
        .split('\n')
        .map((row) => paint(colourOf({ status }), row))
        .join('\n  ');
    const [, verdict, place = '', source = '', problem = ''] = FINDING.exec(line) ?? [];
    if (!verdict) return line;
    const heading = [paint(verdict === 'reproduced' ? 'red' : 'yellow', verdict), paint('bold', place), source];
    return `${heading.join(' ')}\n${disarmed(render(problem, width - 2)).replace(/^/gm, '  ')}`;
  }
  return reply.split('\n').map(shown).join('\n');
}
