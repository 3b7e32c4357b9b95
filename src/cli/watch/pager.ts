import wrapAnsi from 'wrap-ansi';
import { plain } from '../../system/text.ts';
import { paint, type Style } from '../output.ts';

/** A longer line is taken in pieces, so that wrapping one screen never costs more than a few. */
const PIECE_LENGTH = 2000;
const PIECE = new RegExp(`.{1,${PIECE_LENGTH}}`, 'gsu');

interface Size {
  width: number;
  height: number;
}

/** A row of a wrapped line. */
interface Place {
  line: number;
  row: number;
}

/** Scrolls through text of any length, wrapping only what is on the screen. */
export class Pager {
  readonly #lines: string[] = [];
  readonly #styleOf: (line: string) => Style | undefined;
  /** Absent while it follows the end. */
  #top?: Place;

  constructor(start: 'top' | 'end', styleOf: (line: string) => Style | undefined) {
    this.#top = start === 'top' ? { line: 0, row: 0 } : undefined;
    this.#styleOf = styleOf;
  }

  get length(): number {
    return this.#lines.length;
  }

  /** Puts `text` in place of all from line `from` on. */
  write(text: string, from = this.length): void {
    this.#lines.length = from;
    for (const line of plain(text).replaceAll('\t', '    ').split('\n')) {
      for (const piece of line.match(PIECE) ?? ['']) this.#lines.push(piece);
    }
  }

  /** Puts text in place of all that there is. Its only escape codes must be colours. */
  writeColoured(text: string): void {
    this.#lines.length = 0;
    for (const line of text.replaceAll('\t', '    ').split('\n')) {
      // A cut could fall inside a colour's code.
      if (line.length > PIECE_LENGTH) this.write(line);
      else this.#lines.push(line);
    }
  }

  /** Further rows are indented, so that none can pass for the start of a line. */
  #rowsOf(line: number, width: number): string[] {
    const text = this.#lines[line] ?? '';
    const style = this.#styleOf(text);
    const rows = wrapAnsi(text, Math.max(4, width - 2), { hard: true, trim: false }).split('\n');
    return rows.map((row, index) => paint(style, index > 0 ? `  ${row}` : row));
  }

  #moved(from: Place, by: number, width: number): Place {
    let [line, row] = [from.line, from.row + by];
    while (row < 0 && line > 0) row += this.#rowsOf(--line, width).length;
    while (line < this.length && row >= this.#rowsOf(line, width).length) row -= this.#rowsOf(line++, width).length;
    return { line, row: Math.max(0, row) };
  }

  #lastPage({ width, height }: Size): Place {
    return this.#moved({ line: this.length, row: 0 }, -height, width);
  }

  /** By rows. An infinite number goes to the top or the end. */
  scroll(by: number, size: Size): void {
    const last = this.#lastPage(size);
    const edge = by < 0 ? { line: 0, row: 0 } : last;
    const next = Number.isFinite(by) ? this.#moved(this.#top ?? last, by, size.width) : edge;
    this.#top = (next.line - last.line || next.row - last.row) < 0 ? next : undefined;
  }

  /** Whether there is text below the page. */
  hasMore(size: Size): boolean {
    return this.page(size, 1).length > size.height;
  }

  page(size: Size, further = 0): string[] {
    const top = this.#top ?? this.#lastPage(size);
    const end = top.row + size.height + further;
    const rows: string[] = [];
    for (let line = top.line; line < this.length && rows.length < end; line++) {
      rows.push(...this.#rowsOf(line, size.width));
    }
    return rows.slice(top.row, end);
  }
}
