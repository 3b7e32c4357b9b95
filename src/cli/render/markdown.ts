import { createContext, runInContext } from 'node:vm';
import type { MarkedToken, Token, Tokens } from 'marked';
import wrapAnsi from 'wrap-ansi';
import { loadCached } from '../../system/code-cache.ts';
import { packageFile } from '../../system/locations.ts';
import { plain } from '../../system/text.ts';
import { toWidth, widest } from '../columns.ts';
import { paint } from '../output.ts';

// Lays out Markdown for a terminal. Nothing that an agent wrote is left out: what has no layout is shown as written.

type Libraries = typeof import('./libraries.ts');

/** Nobody reads a longer answer on a terminal, and it would be slow to appear. */
const LONGEST = 300_000;
/** Some texts take a parser for ever. */
const TIME_LIMIT_MS = 2000;
const NARROWEST_COLUMN = 8;

const wrapped = (text: string, width: number): string[] =>
  wrapAnsi(text, Math.max(NARROWEST_COLUMN, width), { hard: true }).split('\n');

function inlineOne(token: MarkedToken): string {
  switch (token.type) {
    case 'strong':
    case 'em':
      // Underscores are far more often part of a name, such as __init__.py.
      return token.raw.startsWith('_')
        ? token.raw
        : paint(token.type === 'em' ? 'italic' : 'bold', inline(token.tokens));
    case 'codespan':
      return paint('cyan', token.text);
    case 'link': {
      if (!token.raw.startsWith('[')) return paint('underline', token.raw);
      return `${inline(token.tokens)} (${paint('underline', plain(token.href))})`;
    }
    case 'br':
      return '\n';
    case 'checkbox':
      return '';
    case 'text':
      return token.tokens ? inline(token.tokens) : token.raw;
    default:
      return token.raw;
  }
}

/** A star that follows a word or a slash is a product or a glob, as in a*b*c. */
const isNoEmphasis = (token: Token, before?: Token): boolean =>
  token.type === 'em' && /[\w/.)\]]$/.test(before?.raw.slice(-1) ?? '');

const inline = (tokens: Token[]): string =>
  tokens
    .map((token, index) => (isNoEmphasis(token, tokens[index - 1]) ? token.raw : inlineOne(token as MarkedToken)))
    .join('');

function table({ header, rows, align, raw }: Tokens.Table, width: number): string[] {
  const written = raw.trimEnd().split('\n');
  const cellCount = (line: string): number =>
    line
      .trim()
      .replace(/^\||\|$/g, '')
      .split(/(?<!\\)\|/).length;
  // The parser drops the cells that the heading has no column for.
  const hasExtraCells = written.some((line) => cellCount(line) > header.length);
  const room = width - 2 * (header.length - 1);
  if (hasExtraCells || room < NARROWEST_COLUMN * header.length) return written;

  const cells = [header, ...rows].map((row) => row.map(({ tokens }) => inline(tokens)));
  const natural = header.map((_, column) => widest(cells.map((row) => row[column] ?? '')));
  let most = Math.min(room, Math.max(...natural));
  while (natural.reduce((sum, one) => sum + Math.min(one, most), 0) > room) most--;
  const widths = natural.map((one) => Math.min(one, most));
  const [heading = [], ...body] = cells.map((row) => {
    const pieces = row.map((cell) => wrapped(cell, most));
    const cellAt = (line: number) => (size: number, column: number) =>
      toWidth(pieces[column]?.[line] ?? '', size, align[column] === 'right' ? 'right' : 'left');
    const length = Math.max(...pieces.map((lines) => lines.length));
    return Array.from({ length }, (_, line) => widths.map(cellAt(line)).join('  ').trimEnd());
  });
  const rule = paint('dim', widths.map((size) => '─'.repeat(size)).join('  '));
  return [...heading.map((line) => paint('bold', line)), rule, ...body.flat()];
}

export class Markdown {
  readonly #libraries: Libraries;
  readonly #highlighter: ReturnType<Libraries['createEmphasize']>;
  readonly #timed = createContext();

  constructor(libraries: Libraries = loadCached(packageFile('dist', 'render.cjs'), 'render')) {
    this.#libraries = libraries;
    this.#highlighter = libraries.createEmphasize(libraries.common);
  }

  /** The only escape codes in the result are its own colours. */
  render(text: string, width: number): string {
    const source = plain(text);
    if (source.length > LONGEST) return source;
    this.#timed.work = (): string => this.#blocks(this.#libraries.Lexer.lex(source), width).join('\n').trimEnd();
    try {
      return runInContext('work()', this.#timed, { timeout: TIME_LIMIT_MS });
    } catch {
      // It took too long, or is nested too deeply.
      return source;
    }
  }

  #blocks(tokens: Token[], width: number): string[] {
    return (tokens as MarkedToken[]).flatMap((token) => {
      if (token.type === 'space') return /\n.*\n/.test(token.raw) ? [''] : [];
      return [...this.#block(token, width), ...(token.raw.endsWith('\n\n') ? [''] : [])];
    });
  }

  #block(token: MarkedToken, width: number): string[] {
    switch (token.type) {
      case 'heading':
        return wrapped(inline(token.tokens), width).map((line) =>
          paint('bold', paint(token.depth <= 2 ? 'underline' : undefined, line)),
        );
      case 'paragraph':
      case 'text':
        return wrapped(inline(token.tokens ?? [token]), width);
      case 'blockquote':
        return this.#blocks(token.tokens, width - 2).map((line) => `${paint('dim', '│')} ${line}`);
      case 'list':
        return token.items.flatMap((item) => this.#item(item, width));
      case 'code':
        return this.#code(token);
      case 'table':
        return table(token, width);
      case 'hr':
        return [paint('dim', '─'.repeat(Math.max(3, width)))];
      case 'checkbox':
        return [];
      default:
        return token.raw.trimEnd().split('\n');
    }
  }

  /** An item keeps the number that it was given, since the text around it may refer to that. */
  #item({ raw, tokens, task, checked }: Tokens.ListItem, width: number): string[] {
    const marker = `${/^\s*(\d+[.)])/.exec(raw)?.[1] ?? '•'} ${task ? `[${checked ? 'x' : ' '}] ` : ''}`;
    const [first = '', ...rest] = this.#blocks(tokens, width - marker.length);
    const lines = [marker + first, ...rest.map((line) => line && ' '.repeat(marker.length) + line)];
    return raw.endsWith('\n\n') ? [...lines, ''] : lines;
  }

  /** Not wrapped and not indented, so that it can be copied. */
  #code({ text, lang = '', raw, codeBlockStyle }: Tokens.Code): string[] {
    if (codeBlockStyle === 'indented') return raw.trimEnd().split('\n');
    const [language = ''] = lang.split(/\s/);
    const code = this.#highlighter.registered(language) ? this.#highlighter.highlight(language, text).value : text;
    return [paint('dim', `\`\`\`${lang}`), ...code.split('\n'), paint('dim', '```')];
  }
}
