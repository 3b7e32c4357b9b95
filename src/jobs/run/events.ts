import { sep } from 'node:path';
import type { Emit } from '../../agents/agent.ts';
import { tooMuchOutput } from '../../agents/process/cli.ts';
import { maxOutput } from '../../config/environment.ts';
import { redact } from '../../system/secrets.ts';
import { oneLine, plain, tail } from '../../system/text.ts';
import type { Run } from './run.ts';
import { spend } from './tree.ts';

const LAST_WORDS = 500;
const MOST_REFUSALS = 5;

/** Turns the events of one turn into the job's record and log. `flush` writes the text that is still held. */
export function recordEvents(run: Run, toProject: (text: string) => string): { emit: Emit; flush(): void } {
  const limit = maxOutput();
  let bytes = 0;
  let unlogged = '';
  let startsParagraph = true;
  const flush = (): void => {
    if (unlogged) run.log({ type: 'text', text: unlogged });
    unlogged = '';
  };
  const label = (text: string): string => oneLine(redact(toProject(text)));
  // The folder's own path would fill the line.
  const stepLabel = (title: string): string =>
    oneLine(redact(toProject(title)).replaceAll(run.record.folder + sep, ''));

  function hear(piece: string): void {
    if (bytes > limit || !piece) return;
    bytes += Buffer.byteLength(piece);
    const text = startsParagraph && run.answer && !piece.startsWith('\n') ? `\n\n${piece}` : piece;
    startsParagraph = false;
    // A stream comes a token at a time; one entry for each burst keeps the log small.
    if (!unlogged) setImmediate(flush);
    unlogged += text;
    run.answer += text;
    run.progress({
      lastWords: tail((run.record.lastWords ?? '') + tail(text, LAST_WORDS), LAST_WORDS),
      activity: 'writing',
    });
    if (bytes > limit) void run.stop(tooMuchOutput(limit));
  }

  const emit: Emit = (event) => {
    if (event.type !== 'text') flush();
    switch (event.type) {
      case 'text':
        return hear(event.text);
      case 'session':
        return event.id === run.record.session ? undefined : run.save({ session: event.id });
      case 'model':
        return run.progress({ model: oneLine(event.name) });
      case 'usage':
        return spend(run, event.usage);
      case 'waiting':
        return run.progress({ activity: label(event.text) });
      case 'note':
        return run.note(event.text);
      case 'stderr':
        return run.progress({ stderr: plain(tail(redact(event.text), 4000)).trim() });
      case 'step':
        startsParagraph = true;
        run.log({ type: 'step', text: stepLabel(event.title) });
        return run.progress({ steps: run.record.steps + 1, activity: stepLabel(event.title) });
      case 'refused':
        run.log({ type: 'refused', text: label(event.what) });
        return run.progress({
          refused: [...new Set([...run.record.refused, label(event.what)])].slice(0, MOST_REFUSALS),
          refusedAccess: [...new Set([...(run.record.refusedAccess ?? []), ...(event.access ? [event.access] : [])])],
        });
    }
  };
  return { emit, flush };
}
