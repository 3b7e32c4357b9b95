import { statSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { setImmediate as letOthersRun } from 'node:timers/promises';
import { createContext, Script } from 'node:vm';
import ignore, { type Ignore } from 'ignore';
import * as z from 'zod';
import { errnoOf } from '../../system/errors.ts';
import { ifPresent, isInside } from '../../system/files.ts';
import { head, plural, someOf } from '../../system/text.ts';
import { readablePath, shownPath, whyHidden } from './access.ts';
import { asShown, readTextBytes } from './text-file.ts';
import { defineTool, linesThatFit, type ToolContext } from './tool.ts';

const SKIPPED_FOLDERS = ['node_modules', '.venv', '__pycache__'];
const MAX_FILES = 100_000;
const BATCH_LENGTH = 500_000;
const MATCH_TIMEOUT_MS = 1000;

const timed = { script: new Script('work()'), context: createContext() };

/** A pattern can backtrack for years, and only a script's time limit can stop one that is running. */
function withinTimeLimit<T>(work: () => T): T {
  timed.context.work = work;
  try {
    return timed.script.runInContext(timed.context, { timeout: MATCH_TIMEOUT_MS });
  } catch (error) {
    if (errnoOf(error) !== 'ERR_SCRIPT_EXECUTION_TIMEOUT') throw error;
    throw new Error('Matching took too long. Use a simpler pattern, without nested repeats.');
  } finally {
    timed.context.work = undefined;
  }
}

/** Undefined for what is binary, huge or unreadable. */
function textOf(path: string): string | undefined {
  try {
    return asShown(readTextBytes(path));
  } catch {
    return undefined;
  }
}

interface IgnoreFile {
  folder: string;
  rules: Ignore;
}

function ignoreFileIn(folder: string): IgnoreFile[] {
  const text = textOf(join(folder, '.gitignore'));
  return text ? [{ folder, rules: ignore({ ignorecase: false, allowRelativePaths: true }).add(text) }] : [];
}

/** The ignore files between the working directory and `folder`, the nearest first. */
const ignoreFilesAbove = (top: string, folder: string): IgnoreFile[] =>
  folder !== top && isInside(top, folder)
    ? [...ignoreFileIn(dirname(folder)), ...ignoreFilesAbove(top, dirname(folder))]
    : [];

function isIgnored(files: IgnoreFile[], path: string, isFolder: boolean): boolean {
  for (const { folder, rules } of files) {
    const { ignored, unignored } = rules.test(shownPath(folder, path) + (isFolder ? '/' : ''));
    if (ignored || unignored) return ignored;
  }
  return false;
}

/** The files under a path that the model may see, shallow ones first. Symlinks are not followed. */
async function filesUnder(context: ToolContext, typed: string): Promise<string[]> {
  const start = readablePath(context, typed);
  const stats = ifPresent(() => statSync(start));
  if (!stats) throw new Error('No such file or folder. `path` takes no wildcards.');
  if (!stats.isDirectory()) return [start];

  const files: string[] = [];
  const above = ignoreFilesAbove(context.folder, start);
  // An ignored folder that is asked for by name is shown.
  const folders = [{ folder: start, inherited: withinTimeLimit(() => isIgnored(above, start, true)) ? [] : above }];
  for (const { folder, inherited } of folders) {
    context.signal.throwIfAborted();
    if (files.length > MAX_FILES) throw new Error(`There are over ${MAX_FILES} files here. Name a smaller folder.`);
    const entries = await readdir(folder, { withFileTypes: true }).catch(() => []);
    const rules = entries.some(({ name }) => name === '.gitignore')
      ? [...ignoreFileIn(folder), ...inherited]
      : inherited;
    const wanted = (): typeof entries =>
      entries.filter((entry) => !isIgnored(rules, join(folder, entry.name), entry.isDirectory()));
    for (const entry of rules.length > 0 ? withinTimeLimit(wanted) : entries) {
      const path = join(folder, entry.name);
      if (SKIPPED_FOLDERS.includes(entry.name) || whyHidden(context, path)) continue;
      if (entry.isDirectory()) folders.push({ folder: path, inherited: rules });
      else if (entry.isFile()) files.push(path);
    }
  }
  return files;
}

export const listFiles = defineTool({
  name: 'list_files',
  description: 'List the files under a folder.',
  input: { path: z.string().optional() },
  async run({ path = '.' }, context) {
    const names = (await filesUnder(context, path)).map((file) => shownPath(context.folder, file));
    const shown = linesThatFit(names, context.outputLimit);
    if (shown.length === names.length) return shown.join('\n') || '(No files.)';
    const rest = names.slice(shown.length);
    const folders = someOf([...new Set(rest.map((name) => dirname(name)))]);
    return `${shown.join('\n')}\n[${plural(rest.length, 'more file')}. Call list_files with a folder: ${folders}.]`;
  },
});

function matchingLines(name: string, text: string, pattern: RegExp): string[] {
  return text.split('\n').flatMap((line, index) => {
    const at = line.search(pattern);
    if (at < 0) return [];
    return `${name}:${index + 1}: ${head(line.length > 240 ? line.slice(Math.max(0, at - 80)) : line, 240)}`;
  });
}

/** Models often mean `name(` literally, and write (?i) as other dialects do. */
function compile(pattern: string): RegExp {
  const flags = pattern.startsWith('(?i)') ? 'i' : '';
  const source = flags ? pattern.slice(4) : pattern;
  try {
    return new RegExp(source, flags);
  } catch {
    return new RegExp(source.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&'), flags);
  }
}

export const search = defineTool({
  name: 'search',
  description: 'Find lines that match a regular expression, in a file or under a folder.',
  input: { pattern: z.string(), path: z.string().optional() },
  async run({ pattern, path = '.' }, context) {
    const expression = compile(pattern);
    const files = (await filesUnder(context, path)).reverse();
    let found: string[] = [];
    while (files.length > 0) {
      const batch: [name: string, text: string][] = [];
      for (let length = 0; files.length > 0 && length < BATCH_LENGTH; ) {
        const file = files.pop() as string;
        const text = textOf(file) ?? '';
        batch.push([shownPath(context.folder, file), text]);
        length += text.length + 1000;
      }
      found = found.concat(
        withinTimeLimit(() => batch.flatMap(([name, text]) => matchingLines(name, text, expression))),
      );
      const shown = linesThatFit(found, context.outputLimit);
      if (shown.length < found.length)
        return `${shown.join('\n')}\n[More lines match. Narrow the pattern or the path.]`;
      await letOthersRun(undefined, { signal: context.signal });
    }
    return found.join('\n') || '(No line matches.)';
  },
});
