import { hasFailed, type JobRecord } from '../../jobs/index.ts';
import { headline } from '../../replies/headline.ts';
import { describeChanges } from '../../replies/job-reply.ts';
import { oneLine, tail } from '../../system/text.ts';
import { cut } from '../columns.ts';
import { colourOf, type TreeRow, tableLines } from '../job-table.ts';
import { paint } from '../output.ts';
import { inCliWords } from '../wording.ts';
import type { Pane } from './panes.ts';
import { screenSize } from './screen.ts';

// What the live view shows, as lines.

export interface View {
  title: string;
  rows: TreeRow[];
  /** An id, so that jobs that come and go never move the choice to another. */
  chosen?: string;
  /** The first row on the screen. */
  top: number;
  pane?: Pane;
  /** A question on the last line, which takes the keys. */
  asking?: { action: 'kill' | 'message'; id: string; typed: string };
  /** How the last action went. */
  notice?: string;
}

const LIST_KEYS = '↑↓ choose · enter log · d diff · m message · x kill · q quit';
const PANE_KEYS = '↑↓ scroll · enter log · d diff · m message · x kill · esc back · q quit';

export const chosenIndex = ({ rows, chosen }: View): number => rows.findIndex(({ record }) => record.id === chosen);

/** The room for rows, or for a pane's text. */
export function bodySize({ pane }: View): { width: number; height: number } {
  const { width, height } = screenSize();
  return { width, height: Math.max(1, height - (pane ? 4 : 6)) };
}

/** A batch counts through its tasks. */
function counts(rows: TreeRow[]): string {
  const kinds = rows
    .filter(({ record }) => !record.tasks)
    .map(({ record }) => (hasFailed(record) ? 'failed' : record.status));
  return ['needs_input', 'running', 'queued', 'done', 'failed']
    .map((kind) => `${kinds.filter((one) => one === kind).length} ${kind}`)
    .filter((part) => !part.startsWith('0'))
    .join(' · ');
}

function latestOf({ question, failure, advice, changes, lastWords, activity }: JobRecord): string {
  if (question) return `asks: ${question}`;
  if (failure) return inCliWords(advice ?? failure);
  if (changes?.length) return `changed: ${describeChanges(changes, 5)}`;
  return activity ? `now: ${activity}` : lastWords ? `said: ${lastWords}` : '';
}

const padded = (lines: string[], height: number): string[] =>
  Array.from({ length: height }, (_, row) => lines[row] ?? '');

const rule = (label: string, width: number): string => paint('dim', `── ${label} `.padEnd(width, '─'));

function listLines(view: View): string[] {
  const { width, height } = bodySize(view);
  const { rows, title } = view;
  const index = chosenIndex(view);
  view.top = Math.max(0, Math.min(view.top, index, rows.length - height), index - height + 1);
  const [heading, ...table] = tableLines(rows.slice(view.top, view.top + height), width - 2);
  const marked = table.map((line, row) => (view.top + row === index ? paint('bold', `▸ ${line}`) : `  ${line}`));
  const body = rows.length > 0 ? marked : ['  No jobs yet. They appear here as they start.'];
  const record = rows[index]?.record;
  return [
    [paint('bold', 'crewmesh'), title, counts(rows)].filter(Boolean).join(' · '),
    `  ${heading}`,
    ...padded(body, height),
    record ? rule(`${index + 1} of ${rows.length}`, width) : '',
    record ? oneLine(`${record.caller} asked: ${record.summary}`, 300) : '',
    record ? oneLine(latestOf(record), 300) : '',
  ];
}

function paneLines(view: View, { id, kind, pager }: Pane): string[] {
  const size = bodySize(view);
  const record = view.rows[chosenIndex(view)]?.record;
  return [
    record?.id === id ? paint(colourOf(record), oneLine(headline(record), 300)) : id,
    rule(kind, size.width),
    ...padded(pager.page(size), size.height),
    '',
  ];
}

function lastLine({ asking, notice, pane }: View, width: number): string {
  if (!asking) return notice ? paint('yellow', oneLine(notice, 300)) : paint('dim', pane ? PANE_KEYS : LIST_KEYS);
  if (asking.action === 'kill') return paint('yellow', `Kill ${asking.id} and all that it started? y/n`);
  const label = `To ${asking.id}: `;
  const typed = `${tail(asking.typed, 2 * width)
    .replaceAll('\n', '↵')
    .replaceAll('\t', ' ')}▏`;
  return paint('yellow', label) + cut(typed, width - label.length, 'start');
}

export function frameOf(view: View): string[] {
  const { width, height } = screenSize();
  const lines = view.pane ? paneLines(view, view.pane) : listLines(view);
  return [...lines.slice(0, height - 1), lastLine(view, width)];
}
