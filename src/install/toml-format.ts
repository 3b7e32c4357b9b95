import { type AST, getStaticTOMLValue, ParseError, parseTOML } from 'toml-eslint-parser';
import { type Edit, type Edited, type Format, fieldsOf, isFields, lineEndOf, splice } from './format.ts';

type Range = [start: number, end: number];

function treeOf(text: string): AST.TOMLProgram {
  try {
    return parseTOML(text, { tomlVersion: '1.1' });
  } catch (error) {
    throw error instanceof ParseError ? new Error(`near line ${error.lineNumber}: ${error.message}`) : error;
  }
}

/** Where the table at `path` and its sub-tables stand. Neighbours count as one range. */
function rangesOf(text: string, path: string[]): Range[] {
  const ranges: Range[] = [];
  let current: Range | undefined;
  for (const node of treeOf(text).body[0].body) {
    if (node.type !== 'TOMLTable' || path.some((key, depth) => node.resolvedKey[depth] !== key)) current = undefined;
    else if (current) current[1] = node.range[1];
    else {
      current = [...node.range];
      ranges.push(current);
    }
  }
  return ranges;
}

const renderKey = (key: string): string => (/^[\w-]+$/.test(key) ? key : JSON.stringify(key));

const renderPairs = (value: unknown): string[] =>
  Object.entries(fieldsOf(value)).map(([key, field]) => `${renderKey(key)} = ${renderValue(field)}`);

function renderValue(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(renderValue).join(', ')}]`;
  return isFields(value) ? `{ ${renderPairs(value).join(', ')} }` : JSON.stringify(value);
}

/** Cuts a table out with the blank line before it. */
function cut(text: string, [start, end]: Range): string {
  const [before, after] = [text.slice(0, start), text.slice(end)];
  return before ? before.replace(/(\r?\n){1,2}$/, '') + after : after.replace(/^\r?\n/, '');
}

function replace(text: string, [first, ...others]: Range[], table: string): string {
  return first ? splice(others.reduceRight(cut, text), ...first, table) : text;
}

/** Only whole tables are written, so `value` is an object. */
function set(text: string, path: string[], value: unknown): Edited {
  const lineEnd = lineEndOf(text);
  const table = [`[${path.map(renderKey).join('.')}]`, ...renderPairs(value)].join(lineEnd);
  const ranges = rangesOf(text, path);
  if (ranges.length > 0) {
    const was = ranges.map((range) => text.slice(...range)).join(lineEnd + lineEnd);
    return { text: replace(text, ranges, table), edits: [{ kind: 'entry', path, was }] };
  }
  const added = text === '' || text.endsWith('\n') ? table + lineEnd : lineEnd + table;
  return { text: text + (text && lineEnd) + added, edits: [{ kind: 'entry', path }] };
}

function revert(text: string, edit: Edit): string {
  const ranges = rangesOf(text, edit.path);
  return 'was' in edit && edit.was ? replace(text, ranges, edit.was) : ranges.reduceRight(cut, text);
}

export const tomlFormat: Format = { parse: (text) => getStaticTOMLValue(treeOf(text)), set, revert };
