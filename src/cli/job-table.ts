import type { Usage } from '../agents/agent.ts';
import { type JobRecord, type Status, totalUsage } from '../jobs/index.ts';
import { cost, elapsed, shortCount, whoWorks } from '../replies/headline.ts';
import { oneLine } from '../system/text.ts';
import { cut, toWidth, widest } from './columns.ts';
import { paint, type Style } from './output.ts';

/** From this width on there is room for the model, and for the task beside the step. */
const WIDE = 120;

export interface TreeRow {
  record: JobRecord;
  /** The lines that join it to its parent. */
  branch: string;
}

/** The newest tree first; under each job, those it started, in their order. */
export function treeOf(records: JobRecord[]): TreeRow[] {
  const ids = new Set(records.map(({ id }) => id));
  const places = new Map(records.flatMap(({ tasks = [] }) => tasks.map((id, place) => [id, place] as const)));
  const placeOf = ({ id, createdAt }: JobRecord): number => places.get(id) ?? createdAt;
  const children = new Map<string | undefined, JobRecord[]>();
  for (const record of records.toSorted((a, b) => placeOf(a) - placeOf(b))) {
    const parent = record.parent && ids.has(record.parent) ? record.parent : undefined;
    if (!children.get(parent)?.push(record)) children.set(parent, [record]);
  }
  const grow = (record: JobRecord, branch: string, indent: string): TreeRow[] => [
    { record, branch },
    ...(children.get(record.id) ?? []).flatMap((child, index, { length }) =>
      index === length - 1 ? grow(child, `${indent}└ `, `${indent}  `) : grow(child, `${indent}├ `, `${indent}│ `),
    ),
  ];
  const roots = (children.get(undefined) ?? []).sort((a, b) => b.createdAt - a.createdAt);
  return roots.flatMap((root) => grow(root, '', ''));
}

const COLOURS: Partial<Record<Status, Style>> = {
  queued: 'dim',
  running: 'cyan',
  needs_input: 'yellow',
  done: 'green',
  ready: 'yellow',
  skipped: 'dim',
};

export const colourOf = ({ status }: { status: Status }): Style => COLOURS[status] ?? 'red';

interface Column {
  title: string;
  of(row: TreeRow): string;
  align?: 'right';
  style?(record: JobRecord): Style;
}

const tokenPair = ({ inputTokens, outputTokens }: Usage): string =>
  (inputTokens ?? outputTokens) === undefined
    ? ''
    : [inputTokens, outputTokens].map((count) => (count === undefined ? '-' : shortCount(count))).join('/');

const taskOf = ({ taskId, summary }: JobRecord): string => oneLine(taskId ? `${taskId}: ${summary}` : summary);

const stepOf = (record: JobRecord): string => oneLine(record.question ?? record.activity ?? '', 200);

function taskOrStep(record: JobRecord): string {
  const step = stepOf(record);
  return step ? oneLine([record.taskId, step].filter(Boolean).join(': ')) : taskOf(record);
}

const figures = (isWide: boolean): Column[] => [
  { title: 'JOB', of: ({ record, branch }) => branch + record.id },
  { title: 'AGENT', of: ({ record }) => oneLine(isWide ? whoWorks(record) : record.agent, isWide ? 28 : 10) },
  { title: 'STATUS', of: ({ record }) => record.status, style: colourOf },
  { title: 'TIME', of: ({ record }) => elapsed(record), align: 'right' },
  { title: 'IN/OUT', of: ({ record }) => tokenPair(totalUsage(record)), align: 'right' },
  { title: 'COST', of: ({ record }) => cost(totalUsage(record)), align: 'right' },
];

/** A heading and a line for each row, none wider than `width`. */
export function tableLines(rows: TreeRow[], width: number): string[] {
  const isWide = width >= WIDE;
  const gap = isWide ? '  ' : ' ';
  const sized = figures(isWide).map((column) => ({ ...column, width: widest([column.title, ...rows.map(column.of)]) }));
  const rest = sized.reduce((left, column) => left - column.width - gap.length, width);
  const taskWidth = Math.min(Math.floor(rest / 2), widest(['TASK', ...rows.map(({ record }) => taskOf(record))]));
  const columns: typeof sized = isWide
    ? [
        ...sized,
        { title: 'TASK', of: ({ record }) => taskOf(record), width: taskWidth },
        { title: 'STEP', of: ({ record }) => stepOf(record), width: rest - taskWidth - gap.length },
      ]
    : [...sized, { title: 'STEP OR TASK', of: ({ record }) => taskOrStep(record), width: rest }];

  const line = (cells: string[]): string => cut(cells.join(gap).trimEnd(), width);
  const cell = (row: TreeRow, { of, width, align, style }: (typeof columns)[number]): string =>
    paint(style?.(row.record), toWidth(of(row), width, align));
  return [
    paint('dim', line(columns.map(({ title, width, align }) => toWidth(title, width, align)))),
    ...rows.map((row) => line(columns.map((column) => cell(row, column)))),
  ];
}
