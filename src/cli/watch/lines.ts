import { print } from '../output.ts';
import { newsFilter, progressLine } from '../progress.ts';
import { followJobs, type Scope } from './feed.ts';

/** `watch` in a pipe: a line for each job now, then one for each change, until the reader leaves. */
export function printChanges(scope: Scope): Promise<void> {
  const over = new AbortController();
  process.stdout.once('error', () => over.abort());
  const isNews = newsFilter();
  return followJobs(scope, over.signal, (jobs, changed) => {
    const records = [...changed].flatMap((id) => jobs.get(id) ?? []).sort((a, b) => a.createdAt - b.createdAt);
    for (const record of records.filter(isNews)) print(progressLine(record));
  });
}
