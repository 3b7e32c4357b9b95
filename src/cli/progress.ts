import type { JobRecord } from '../jobs/index.ts';
import { headline } from '../replies/headline.ts';
import { oneLine, plain } from '../system/text.ts';

const CLEAR_LINE = '\r\x1b[K';
/** On a narrower line the model and the tokens would crowd out the step. */
const ROOM_FOR_FIGURES = 110;

export const progressLine = (record: JobRecord): string =>
  oneLine([headline(record), record.question ?? record.activity].filter(Boolean).join(' · '), 300);

/** Passes a record whose status or step differs from the last one of its job. */
export function newsFilter(): (record: JobRecord) => boolean {
  const told = new Map<string, string>();
  return ({ id, status, activity, question, earlierRuns }) => {
    const state = [earlierRuns.length, status, activity, question].join();
    const isNews = told.get(id) !== state;
    told.set(id, state);
    return isNews;
  };
}

/** On stderr: one line that is rewritten on a terminal, a plain line for each new step in a pipe. */
export async function showProgress(): Promise<{ update(record: JobRecord): void; stop(): void }> {
  const { stderr } = process;
  // Measuring text is slow to load, and a pipe has no width.
  const cut = stderr.isTTY && process.env.TERM !== 'dumb' ? (await import('./columns.ts')).cut : undefined;
  const isNews = newsFilter();
  let latest: JobRecord | undefined;
  const clear = (): void => void (cut && latest && stderr.write(CLEAR_LINE));
  const draw = (): void => {
    if (!cut || !latest) return;
    // The ^C that a terminal echoes has to fit too, or the line wraps and stays.
    const width = (stderr.columns || 80) - 3;
    const shown = width < ROOM_FOR_FIGURES ? { ...latest, model: undefined, usage: {} } : latest;
    stderr.write(CLEAR_LINE + cut(progressLine(shown), width));
  };
  const clock = cut && setInterval(draw, 1000).unref();

  return {
    update(record) {
      const isNew = isNews(record);
      if (isNew && record.question) {
        clear();
        stderr.write(
          `${record.id} asks: ${plain(record.question)}\nAnswer from another terminal: crewmesh message ${record.id} "…"\n`,
        );
      }
      latest = record;
      if (cut) draw();
      else if (isNew) stderr.write(`${progressLine(record)}\n`);
    },
    stop() {
      clearInterval(clock);
      clear();
    },
  };
}
