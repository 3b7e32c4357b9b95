import wrapAnsi from 'wrap-ansi';
import { hasFailed, isFinished, type JobRecord } from '../../jobs/index.ts';
import { headline } from '../../replies/headline.ts';
import { describeChanges } from '../../replies/job-reply.ts';
import { oneLine, tail } from '../../system/text.ts';
import { cut } from '../columns.ts';
import { colourOf, type TreeRow, tableLines } from '../job-table.ts';
import { jobs } from '../jobs.ts';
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
  asking?: { action: keyof typeof QUESTIONS | 'message'; id: string; typed: string };
  /** How the last action went. */
  notice?: string;
}

const QUESTIONS = {
  kill: (id: string): string => `Kill ${id} and all that it started?`,
  apply: (id: string): string => `Apply the work of ${id} to the project?`,
  undo: (id: string): string => `Take the work of ${id} back out of the project?`,
};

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
  return ['needs_input', 'running', 'queued', 'ready', 'done', 'failed']
    .map((kind) => `${kinds.filter((one) => one === kind).length} ${kind}`)
    .filter((part) => !part.startsWith('0'))
    .join(' · ');
}

function latestOf(record: JobRecord): string {
  const { question, failure, advice, changes, lastWords, activity, undone } = record;
  if (question) return `asks: ${question}`;
  if (failure) return inCliWords(advice ?? failure);
  const fate = undone ? 'undone' : jobs.hasUnlandedWork(record) ? 'not landed' : 'changed';
  if (changes?.length) return `${fate}: ${describeChanges(changes, 5)}`;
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
    pager.hasMore(size) ? paint('dim', '↓ more') : '',
  ];
}

/** Those that do something for the chosen job. */
function keysOf(view: View): string {
  const record = view.rows[chosenIndex(view)]?.record;
  if (!record) return 'q quit';
  const hasEnded = isFinished(record);
  const hasWork = hasEnded && Boolean(record.changes?.length || record.work?.runs.length || record.spec?.outputFile);
  const kind = view.pane?.kind;
  return [
    hasEnded ? kind !== 'answer' && 'enter answer' : kind !== 'log' && 'enter log',
    hasEnded && kind !== 'log' && 'l log',
    record.spec?.rights.write && kind !== 'diff' && 'd diff',
    hasWork && (jobs.hasUnlandedWork(record) ? 'a apply' : 'u undo'),
    !(hasEnded && record.tasks) && 'm message',
    !hasEnded && 'x kill',
    kind && 'esc back',
    'q quit',
  ]
    .filter(Boolean)
    .join(' · ');
}

/** A notice may say what to do next, so it takes the lines that it needs. */
function lastLines(view: View, width: number): string[] {
  const { asking, notice } = view;
  if (asking) return [askingLine(asking, width)];
  if (!notice) return [paint('dim', `↑↓ · ${keysOf(view)}`)];
  return wrapAnsi(oneLine(notice, 3 * width), width, { hard: true })
    .split('\n')
    .map((line) => paint('yellow', line));
}

function askingLine(asking: NonNullable<View['asking']>, width: number): string {
  if (asking.action !== 'message') return paint('yellow', `${QUESTIONS[asking.action](asking.id)} y/n`);
  const label = `To ${asking.id}: `;
  const typed = `${tail(asking.typed, 2 * width)
    .replaceAll('\n', '↵')
    .replaceAll('\t', ' ')}▏`;
  return paint('yellow', label) + cut(typed, width - label.length, 'start');
}

export function frameOf(view: View): string[] {
  const { width, height } = screenSize();
  const lines = view.pane ? paneLines(view, view.pane) : listLines(view);
  const last = lastLines(view, width).slice(0, height);
  return [...lines.slice(0, height - last.length), ...last];
}
