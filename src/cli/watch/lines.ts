import type { Scope } from '../../jobs/index.ts';
import { jobs } from '../jobs.ts';
import { print } from '../output.ts';
import { newsFilter, progressLine } from '../progress.ts';

/** `watch` in a pipe: a line for each job now, then one for each change, until the reader leaves. */
export function printChanges(scope: Scope): Promise<void> {
  const over = new AbortController();
  process.stdout.once('error', () => over.abort());
  const isNews = newsFilter();
  return jobs.watch(scope, over.signal, (records, changed) => {
    const latest = [...changed].flatMap((id) => records.get(id) ?? []).sort((a, b) => a.createdAt - b.createdAt);
    for (const record of latest.filter(isNews)) print(progressLine(record));
  });
}
