// Figures as Markdown. A suite gives { table, goals?, chart? }; a goal is [what, measured, isMet].
import { median, quantile } from './measure.ts';

export const figure = (number) =>
  number.toLocaleString('en-US', { maximumFractionDigits: Math.abs(number) < 10 ? 1 : 0 });

export const times = (ratio) => `${ratio.toFixed(2)}x`;

/** The median, with the range of the middle half. */
export function spread(samples) {
  if (samples.length <= 1) return samples.map(figure).join() || '–';
  return `${figure(median(samples))} (${figure(quantile(samples, 0.25))}–${figure(quantile(samples, 0.75))})`;
}

/** The goal that `ours` is `speedUp` times as fast as the fastest other row. */
export function against(what, samples, ours, column, speedUp) {
  const others = [...samples.rows.keys()].filter((name) => name !== ours);
  const [own, fastest] = [
    samples.median(ours, column),
    Math.min(...others.map((name) => samples.median(name, column))),
  ];
  return [
    `${what}, ${speedUp}x`,
    `${figure(own)} ms against ${figure(fastest)}: ${times(fastest / own)}`,
    fastest / own >= speedUp,
  ];
}

function table([head, ...rows]) {
  const widths = head.map((_, column) => Math.max(3, ...[head, ...rows].map((row) => row[column].length)));
  const line = (cells) => `| ${cells.map((cell, column) => cell.padEnd(widths[column])).join(' | ')} |`;
  return [head, widths.map((width) => '-'.repeat(width)), ...rows].map(line).join('\n');
}

export function toMarkdown({ table: figures, goals = [] }) {
  const verdicts = goals.map(([what, measured, isMet]) => [what, measured, isMet ? 'met' : '**missed**']);
  const tables = goals.length > 0 ? [figures, [['Goal', 'Measured', 'Verdict'], ...verdicts]] : [figures];
  return tables.map(table).join('\n\n');
}

/** For rows of { name, samples } in milliseconds, or of { name, value, unit }. */
export const listOf = (rows) => [
  ['What', 'Measured'],
  ...rows.map(({ name, samples, value, unit }) => [
    name,
    samples ? `${spread(samples)} ms` : `${figure(value)} ${unit}`,
  ]),
];

/** Padding is for the terminal. In a page it would make each new figure change every line. */
export const unpadded = (markdown) => markdown.replace(/ {2,}/g, ' ').replace(/-{4,}/g, '---');

export function replaceBlock(page, name, content) {
  const [open, close] = [`<!-- bench:${name} -->`, `<!-- /bench:${name} -->`];
  const [from, to] = [page.indexOf(open), page.indexOf(close)];
  if (from < 0 || to < from) throw new Error(`The page needs the markers ${open} and ${close}.`);
  return `${page.slice(0, from + open.length)}\n${content}\n${page.slice(to)}`;
}
