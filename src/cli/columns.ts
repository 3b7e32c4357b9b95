import cliTruncate from 'cli-truncate';
import stringWidth from 'string-width';

// Widths are terminal cells, of which a Korean letter takes two.

export const widest = (cells: string[]): number => cells.reduce((most, cell) => Math.max(most, stringWidth(cell)), 0);

export function cut(text: string, width: number, position: 'start' | 'end' = 'end'): string {
  if (width <= 0) return '';
  const shown = cliTruncate(text, width, { position });
  // The library keeps a wide letter that lies across the edge.
  return shown !== text && stringWidth(shown) > width ? cut(text, width - 1, position) : shown;
}

/** Exactly `width` cells wide. */
export function toWidth(text: string, width: number, align: 'left' | 'right' = 'left'): string {
  const shown = cut(text, width);
  const padding = ' '.repeat(Math.max(0, width - stringWidth(shown)));
  return align === 'left' ? shown + padding : padding + shown;
}

/** Rows of cells as lines, with nothing cut. */
export function aligned(table: string[][], isFigure: (column: number) => boolean): string {
  const widths = table[0]?.map((_, column) => widest(table.map((cells) => cells[column] ?? ''))) ?? [];
  const padded = (cell: string, column: number): string =>
    toWidth(cell, widths[column] ?? 0, isFigure(column) ? 'right' : 'left');
  return table.map((cells) => cells.map(padded).join('  ').trimEnd()).join('\n');
}
