import { type Dirent, statSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import ignore, { type Ignore } from 'ignore';
import * as z from 'zod';
import { layersOf, placeOf } from '../../../sandbox/locate.ts';
import type { Sandbox } from '../../../sandbox/sandbox.ts';
import { ifPresent, isInside, orNothing } from '../../../system/files.ts';
import { escapeRegExp, head, plural, someOf } from '../../../system/text.ts';
import { readable, shownPath } from './access.ts';
import { mapInSlices } from './slices.ts';
import { asShown, readTextBytes } from './text-file.ts';
import { defineTool, linesThatFit, type ToolContext } from './tool.ts';

const SKIPPED_NAMES = ['.git', 'node_modules', '.venv', '__pycache__'];
const MAX_FILES = 100_000;
const BATCH_LENGTH = 500_000;
const MAX_SLOW_LINES = 10;

/** Undefined for what is binary, huge or unreadable. */
function textOf({ view }: Sandbox, path: string): string | undefined {
  return orNothing(() => asShown(readTextBytes(placeOf(view, path))));
}

interface IgnoreFile {
  folder: string;
  rules: Ignore;
}

function ignoreFileIn(sandbox: Sandbox, folder: string): IgnoreFile[] {
  const text = textOf(sandbox, join(folder, '.gitignore'));
  return text ? [{ folder, rules: ignore({ ignorecase: false, allowRelativePaths: true }).add(text) }] : [];
}

/** The ignore files between the working directory and `folder`, the nearest first. */
const ignoreFilesAbove = (sandbox: Sandbox, folder: string): IgnoreFile[] =>
  folder !== sandbox.view.folder && isInside(sandbox.view.folder, folder)
    ? [...ignoreFileIn(sandbox, dirname(folder)), ...ignoreFilesAbove(sandbox, dirname(folder))]
    : [];

function isIgnored(files: IgnoreFile[], path: string, isFolder: boolean): boolean {
  for (const { folder, rules } of files) {
    const { ignored, unignored } = rules.test(shownPath(folder, path) + (isFolder ? '/' : ''));
    if (ignored || unignored) return ignored;
  }
  return false;
}

/** A rule of an ignore file can backtrack too. */
function areIgnored(
  files: IgnoreFile[],
  entries: { path: string; isFolder: boolean }[],
  { signal }: ToolContext,
): Promise<unknown[]> {
  const onTooSlow = (): never => {
    throw new Error('A rule in a .gitignore took too long to match. Name a file instead.');
  };
  return mapInSlices(entries, ({ path, isFolder }) => isIgnored(files, path, isFolder), { signal, onTooSlow });
}

/** Where a folder has layers, the entry in the topmost counts. */
async function entriesOf({ view }: Sandbox, folder: string): Promise<Dirent[]> {
  const layers = layersOf(view, folder).map((layer) => readdir(layer, { withFileTypes: true }).catch(() => []));
  const bottomFirst = (await Promise.all(layers)).reverse().flat();
  return [...new Map(bottomFirst.map((entry) => [entry.name, entry])).values()];
}

/** The files under a path that the model may see, shallow ones first. Symlinks are not followed. */
async function filesUnder(context: ToolContext, typed: string): Promise<string[]> {
  const { sandbox } = context;
  const { path: start, real } = readable(sandbox, typed);
  const stats = ifPresent(() => statSync(real));
  if (!stats) throw new Error('No such file or folder. `path` takes no wildcards.');
  if (!stats.isDirectory()) return [start];

  const files: string[] = [];
  const above = ignoreFilesAbove(sandbox, start);
  // An ignored folder that is asked for by name is shown.
  const [startIsIgnored] = await areIgnored(above, [{ path: start, isFolder: true }], context);
  const folders = [{ folder: start, inherited: startIsIgnored ? [] : above }];
  for (const { folder, inherited } of folders) {
    context.signal.throwIfAborted();
    if (files.length > MAX_FILES) throw new Error(`There are over ${MAX_FILES} files here. Name a smaller folder.`);
    const entries = await entriesOf(sandbox, folder);
    const rules = entries.some(({ name }) => name === '.gitignore')
      ? [...ignoreFileIn(sandbox, folder), ...inherited]
      : inherited;
    const listed = entries
      .filter((entry) => (entry.isFile() || entry.isDirectory()) && !SKIPPED_NAMES.includes(entry.name))
      .map((entry) => ({ path: join(folder, entry.name), isFolder: entry.isDirectory() }));
    const ignored = rules.length > 0 ? await areIgnored(rules, listed, context) : [];
    for (const [at, { path, isFolder }] of listed.entries()) {
      if (ignored[at] || sandbox.whyHidden(path)) continue;
      if (isFolder) folders.push({ folder: path, inherited: rules });
      else files.push(path);
    }
  }
  return files;
}

export const listFiles = defineTool({
  name: 'list_files',
  description: 'List the files under a folder.',
  input: { path: z.string().optional() },
  async run({ path = '.' }, context) {
    const names = (await filesUnder(context, path)).map((file) => shownPath(context.sandbox.view.folder, file));
    const shown = linesThatFit(names, context.outputLimit);
    if (shown.length === names.length) return shown.join('\n') || '(No files.)';
    const rest = names.slice(shown.length);
    const folders = someOf([...new Set(rest.map((name) => dirname(name)))]);
    return `${shown.join('\n')}\n[${plural(rest.length, 'more file')}. Call list_files with a folder: ${folders}.]`;
  },
});

interface Line {
  name: string;
  number: number;
  text: string;
}

/** Takes files off the end of `files` until it has a batch. */
function nextLines(files: string[], sandbox: Sandbox): Line[] {
  const lines: Line[] = [];
  for (let length = 0; files.length > 0 && length < BATCH_LENGTH; ) {
    const file = files.pop() as string;
    const [name, whole] = [shownPath(sandbox.view.folder, file), textOf(sandbox, file) ?? ''];
    for (const [at, text] of whole.split('\n').entries()) lines.push({ name, number: at + 1, text });
    length += whole.length + 1000;
  }
  return lines;
}

function describeMatch({ name, number, text }: Line, at: number | undefined): string {
  if (at === undefined) return `${name}:${number}: [Not searched: matching took too long.]`;
  return `${name}:${number}: ${head(text.length > 240 ? text.slice(Math.max(0, at - 80)) : text, 240)}`;
}

/** Models often mean `name(` literally, and write (?i) as other dialects do. */
function compile(pattern: string): RegExp {
  const flags = pattern.startsWith('(?i)') ? 'i' : '';
  // A leading .* matches the same lines, in time that grows with the square of their length.
  const source = (flags ? pattern.slice(4) : pattern).replace(/^\.\*\??/, '');
  try {
    return new RegExp(source, flags);
  } catch {
    return new RegExp(escapeRegExp(source), flags);
  }
}

export const search = defineTool({
  name: 'search',
  description: 'Find lines that match a regular expression, in a file or under a folder.',
  input: { pattern: z.string(), path: z.string().optional() },
  async run({ pattern, path = '.' }, context) {
    const expression = compile(pattern);
    const files = (await filesUnder(context, path)).reverse();
    const found: string[] = [];
    let slowLines = 0;
    const onTooSlow = (): void => {
      if (++slowLines > MAX_SLOW_LINES)
        throw new Error('Matching took too long. Use a simpler pattern, or a narrower path.');
    };
    const { signal } = context;
    while (files.length > 0) {
      const lines = nextLines(files, context.sandbox);
      const places = await mapInSlices(lines, ({ text }) => text.search(expression), { signal, onTooSlow });
      for (const [index, at] of places.entries()) if (at !== -1) found.push(describeMatch(lines[index] as Line, at));
      const shown = linesThatFit(found, context.outputLimit);
      if (shown.length < found.length)
        return `${shown.join('\n')}\n[More lines match. Narrow the pattern or the path.]`;
    }
    return found.join('\n') || '(No line matches.)';
  },
});
