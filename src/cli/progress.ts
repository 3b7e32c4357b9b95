import cliTruncate from 'cli-truncate';
import type { JobRecord } from '../jobs/record.ts';
import { headline } from '../mcp/headline.ts';
import { oneLine, plain } from '../system/text.ts';

/** On stderr: one line that is rewritten on a terminal, a plain line for each new step in a pipe. */
export function showProgress(): { update(record: JobRecord): void; stop(): void } {
  const { stderr } = process;
  const told = new Map<string, string>();
  let latest: JobRecord | undefined;
  const clear = (): void => void (stderr.isTTY && latest && stderr.write('\r\x1b[K'));
  const lineOf = (record: JobRecord): string =>
    oneLine([headline(record), record.activity].filter(Boolean).join(' · '), 300);
  const draw = (): void =>
    void (latest && stderr.write(`\r\x1b[K${cliTruncate(lineOf(latest), (stderr.columns || 80) - 1)}`));
  const clock = stderr.isTTY ? setInterval(draw, 1000).unref() : undefined;

  return {
    update(record) {
      const state = [record.status, record.activity, record.question].join();
      const isNews = told.get(record.id) !== state;
      told.set(record.id, state);
      if (isNews && record.question) {
        clear();
        stderr.write(
          `${record.id} asks: ${plain(record.question)}\nAnswer from another terminal: crewmesh message ${record.id} "…"\n`,
        );
      }
      latest = record;
      if (stderr.isTTY) draw();
      else if (isNews) stderr.write(`${lineOf(record)}\n`);
    },
    stop() {
      clearInterval(clock);
      clear();
    },
  };
}
