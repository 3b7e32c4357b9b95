import type { LoggedEntry } from '../jobs/index.ts';
import type { Rights } from '../sandbox/rights.ts';
import { inCliWords } from './wording.ts';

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
      return `${entry.status}${entry.text ? `: ${inCliWords(entry.advice ?? entry.text)}` : ''}`;
    default:
      return `${entry.type === 'text' ? 'said' : entry.type}: ${entry.text.trim()}`;
  }
}

/** Text that was streamed in pieces, as one entry. */
export function joinText(entries: LoggedEntry[]): LoggedEntry[] {
  const joined: LoggedEntry[] = [];
  for (const entry of entries) {
    const last = joined.at(-1);
    if (last?.type === 'text' && entry.type === 'text') last.text += entry.text;
    else joined.push({ ...entry });
  }
  return joined;
}

/** An entry's further lines are indented, so that none can pass for an entry. */
export const formatEntry = (entry: LoggedEntry): string =>
  `${new Date(entry.at).toTimeString().slice(0, 8)} ${describe(entry).replaceAll('\n', '\n         ')}`;

export const formatLog = (entries: LoggedEntry[]): string => joinText(entries).map(formatEntry).join('\n');
