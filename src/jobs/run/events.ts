import { sep } from 'node:path';
import type { Emit } from '../../agents/agent.ts';
import { tooMuchOutput } from '../../agents/process/cli.ts';
import { maxOutput } from '../../config/environment.ts';
import { redact } from '../../sandbox/redact.ts';
import { oneLine, plain, tail } from '../../system/text.ts';
import type { Job } from '../job.ts';
import { addUsage } from '../state.ts';

const LAST_WORDS = 500;
const MOST_REFUSALS = 5;

/** Turns the events of one turn into the job's record and log. `flush` writes the text that is still held. */
export function recordEvents(job: Job, toProject: (text: string) => string): { emit: Emit; flush(): void } {
  const { record } = job;
  const limit = maxOutput();
  let bytes = 0;
  let unlogged = '';
  let startsParagraph = true;
  const flush = (): void => {
    if (unlogged) job.log({ type: 'text', text: unlogged });
    unlogged = '';
  };
  const label = (text: string): string => oneLine(redact(toProject(text)));
  // The folder's own path would fill the line.
  const stepLabel = (title: string): string => oneLine(redact(toProject(title)).replaceAll(record.folder + sep, ''));

  function hear(piece: string): void {
    if (bytes > limit || !piece) return;
    bytes += Buffer.byteLength(piece);
    const text = startsParagraph && job.answer && !piece.startsWith('\n') ? `\n\n${piece}` : piece;
    startsParagraph = false;
    // A stream comes a token at a time; one entry for each burst keeps the log small.
    if (!unlogged) setImmediate(flush);
    unlogged += text;
    job.answer += text;
    job.progress({
      lastWords: tail((record.lastWords ?? '') + tail(text, LAST_WORDS), LAST_WORDS),
      activity: 'writing',
    });
    if (bytes > limit) void job.stop(tooMuchOutput(limit));
  }

  const emit: Emit = (event) => {
    if (event.type !== 'text') flush();
    switch (event.type) {
      case 'text':
        return hear(event.text);
      case 'session':
        return event.id === record.session ? undefined : job.save({ session: event.id });
      case 'model':
        return job.progress({ model: oneLine(event.name) });
      case 'usage':
        return job.progress({ usage: addUsage(record.usage, event.usage) });
      case 'waiting':
        return job.progress({ activity: event.text });
      case 'note':
        return job.note(event.text);
      case 'stderr':
        return job.progress({ stderr: plain(tail(redact(event.text), 4000)).trim() });
      case 'step':
        startsParagraph = true;
        job.log({ type: 'step', text: stepLabel(event.title) });
        return job.progress({ steps: record.steps + 1, activity: stepLabel(event.title) });
      case 'refused':
        job.log({ type: 'refused', text: label(event.what) });
        return job.progress({ refused: [...new Set([...record.refused, label(event.what)])].slice(0, MOST_REFUSALS) });
    }
  };
  return { emit, flush };
}
