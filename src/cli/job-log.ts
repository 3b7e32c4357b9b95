import type { LoggedEntry } from '../jobs/store.ts';
import type { Rights } from '../workspace/rights.ts';

function describeRights({ write, shell, owns, directories, allow }: Rights): string {
  return [
    write ? `writes ${owns?.join(' ') ?? 'its folder'}` : 'read-only',
    !shell && 'no shell',
    directories.length > 0 && `also reads ${directories.join(' ')}`,
    allow.network && 'network',
    allow.shell && 'unconfined shell allowed',
    allow.write.length > 0 && write && `also writes ${allow.write.join(' ')}`,
    allow.env.length > 0 && `sees ${allow.env.join(' ')}`,
  ]
    .filter(Boolean)
    .join(', ');
}

function describe(entry: LoggedEntry): string {
  switch (entry.type) {
    case 'asked':
      return `${entry.from} asked ${entry.agent}${entry.rights ? ` (${describeRights(entry.rights)})` : ''}: ${entry.prompt}`;
    case 'message':
      return `message from ${entry.from}: ${entry.text}`;
    case 'ended':
      return `${entry.status}${entry.text ? `: ${entry.text}` : ''}`;
    default:
      return `${entry.type === 'text' ? 'said' : entry.type}: ${entry.text.trim()}`;
  }
}

/** A job's log for people. An entry's further lines are indented, so that none can pass for an entry. */
export function formatLog(entries: LoggedEntry[]): string {
  const joined: LoggedEntry[] = [];
  for (const entry of entries) {
    const last = joined.at(-1);
    if (last?.type === 'text' && entry.type === 'text') last.text += entry.text;
    else joined.push({ ...entry });
  }
  const timeOf = (at: number): string => new Date(at).toTimeString().slice(0, 8);
  return joined.map((entry) => `${timeOf(entry.at)} ${describe(entry).replaceAll('\n', '\n         ')}`).join('\n');
}
