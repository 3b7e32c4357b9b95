import { isUtf8 } from 'node:buffer';
import { createReadStream, existsSync, readFileSync, statSync } from 'node:fs';
import type { Image } from '../../agents/agent.ts';
import { denyTest } from '../../sandbox/denied.ts';
import { advice, field } from '../../system/advice.ts';
import { CrewError } from '../../system/errors.ts';
import { ifPresent, realPath } from '../../system/files.ts';
import { plural } from '../../system/text.ts';
import type { Caller } from '../caller.ts';
import type { TaskSpec } from '../record.ts';
import { checkFileCount, filesMatching, isGlob, showsUnnamed } from './globs.ts';
import { checkPromptSize } from './limits.ts';
import { requireKind, resolveFor } from './paths.ts';

// What a task's `files` stand for: files, lines of files, and globs. A file that really has such a name comes first.
// That is decided when the prompt is built, since an earlier task of a batch may yet write it.

/** Counted from 1, and inclusive. */
interface Lines {
  from: number;
  to: number;
}

export interface Attachment {
  path: string;
  lines?: Lines;
  /** A glob found it. */
  isMatch?: boolean;
}

/** Takes `path:10-20`, `path:10` and `path:10-`. */
function withoutLines(entry: string): Attachment {
  const [suffix, first, dash, last] = /:(\d{1,9})(?:(-)(\d{0,9}))?$/.exec(entry) ?? [];
  if (!suffix) return { path: entry };
  const lines = { from: Number(first), to: Number(dash ? last || Infinity : first) };
  if (lines.from < 1 || lines.to < lines.from) {
    throw new CrewError(
      'bad_input',
      advice`${field('files')}: ${entry} names no lines.`,
      'Count from 1 and go forwards, as in :10-20.',
    );
  }
  return { path: entry.slice(0, -suffix.length), lines };
}

/** An entry as it was typed, without its lines. */
export const pathOf = (entry: string, folder: string, caller: Caller): string =>
  entry.includes(':') && !existsSync(resolveFor(caller, folder, entry)) ? withoutLines(entry).path : entry;

/** The entries with real paths, if any of them names lines. */
export function entriesWithLines(typed: string[] = [], folder: string, caller: Caller): string[] | undefined {
  const paths = typed.map((entry) => pathOf(entry, folder, caller));
  if (paths.every((path, index) => path === typed[index])) return undefined;
  return paths.map((path, index) => resolveFor(caller, folder, path) + typed[index]?.slice(path.length));
}

async function attachmentsFor(entry: string, { rights }: TaskSpec, folder: string): Promise<Attachment[]> {
  const isDenied = denyTest(rights.denied);
  const { path, lines } = existsSync(entry) ? { path: entry, lines: undefined } : withoutLines(entry);
  if (!existsSync(path) && isGlob(path)) {
    const found = (await filesMatching(path, folder, rights)).filter((match) => !isDenied(match));
    if (found.length > 0) return found.map((match) => ({ path: match, lines, isMatch: true }));
    throw new CrewError(
      'bad_input',
      advice`${field('files')}: ${path} matches no file.`,
      'A glob leaves out links, secrets and what git ignores; name those one by one. Nothing was started.',
    );
  }
  requireKind(path, 'file', 'files');
  // The path was real when the task was accepted. A link that was put there since is no choice of the caller's.
  const real = realPath(path);
  if (real === path || ((await showsUnnamed(real, folder, rights)) && !isDenied(real))) return [{ path, lines }];
  throw new CrewError(
    'refused',
    advice`${field('files')}: ${path} has become a link to ${real}.`,
    'Name that file, if it is meant.',
  );
}

const entriesOf = (spec: TaskSpec): string[] => spec.files ?? spec.rights.files;

/** What the task's `files` stand for now, each once. It reads no file. */
export async function attachmentsOf(spec: TaskSpec, folder: string): Promise<Attachment[]> {
  const all = new Map<string, Attachment>();
  for (const entry of entriesOf(spec)) {
    for (const one of await attachmentsFor(entry, spec, folder)) {
      const key = JSON.stringify([one.path, one.lines]);
      if (!one.isMatch || !all.has(key)) all.set(key, one);
    }
    checkFileCount(all.size);
  }
  return [...all.values()];
}

export const sizeOfFiles = (paths: string[]): number =>
  paths.reduce((sum, path) => sum + (ifPresent(() => statSync(path, { throwIfNoEntry: false }))?.size ?? 0), 0);

/** The bytes of the files that are named whole and exist already. */
export const namedSize = (spec: TaskSpec): number => sizeOfFiles(entriesOf(spec));

/** A few lines of a large log are welcome, so it reads no further than it must. `last` is the last line that it found. */
export async function readLines(path: string, { from, to }: Lines): Promise<{ bytes: Buffer; last: number }> {
  const pieces: Buffer[] = [];
  let [line, last, size] = [1, 0, 0];
  for await (const chunk of createReadStream(path) as AsyncIterable<Buffer>) {
    let [start, at] = [0, 0];
    while (at < chunk.length && line <= to) {
      const newline = chunk.indexOf(10, at);
      at = newline < 0 ? chunk.length : newline + 1;
      last = line;
      if (line < from) start = at;
      if (newline >= 0) line++;
    }
    if (at > start) pieces.push(chunk.subarray(start, at));
    size += at - start;
    checkPromptSize(size, 'The prompt with its files');
    if (line > to) break;
  }
  if (last >= from) return { bytes: Buffer.concat(pieces), last };
  throw new CrewError(
    'bad_input',
    advice`${field('files')}: ${path} has only ${plural(last, 'line')}.`,
    `Start before line ${from}.`,
  );
}

export const isText = (bytes: Buffer): boolean => isUtf8(bytes) && !bytes.includes(0);

/** How each kind of image that all the agents take begins, read as Latin-1. */
const IMAGE_STARTS: Record<string, RegExp> = {
  'image/png': /^\x89PNG\r\n/,
  'image/jpeg': /^\xff\xd8\xff/,
  'image/gif': /^GIF8[79]a.{0,6}[^ -~\n]/s,
  'image/webp': /^RIFF.{4}WEBP/s,
};

export function asImage(bytes: Buffer): Image | undefined {
  const start = bytes.toString('latin1', 0, 16);
  const mediaType = Object.keys(IMAGE_STARTS).find((type) => IMAGE_STARTS[type]?.test(start));
  return mediaType === undefined ? undefined : { mediaType, bytes };
}

/** The images among those of a task's files that can still be had. */
export async function imagesOf(spec: TaskSpec, folder: string): Promise<Image[]> {
  const paths = new Set<string>();
  for (const entry of entriesOf(spec)) {
    for (const { path, lines } of await attachmentsFor(entry, spec, folder).catch(() => []))
      if (!lines) paths.add(path);
  }
  return [...paths].flatMap((path) => ifPresent(() => asImage(readFileSync(path))) ?? []);
}
