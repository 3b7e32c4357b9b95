// A unified diff, taken apart by file.

export interface FilePatch {
  /** Its name after the change, or before it if it was deleted. */
  path: string;
  oldPath: string;
  /** All before the first hunk. */
  header: string;
  body: string;
}

const ESCAPES: Record<string, string> = { t: '\t', n: '\n', r: '\r', a: '\x07', b: '\b', f: '\f', v: '\v' };

/** Git quotes an unusual name as C would, and ends one that has a space with a tab. */
function nameIn(header: string, pattern: RegExp): string | undefined {
  const [, quote, name] = pattern.exec(header) ?? [];
  if (!quote) return name?.replace(/\t$/, '');
  return name
    ?.replace(/"\t?$/, '')
    .replace(/\\([0-7]{3}|.)/g, (_, code: string) =>
      code.length === 3 ? String.fromCharCode(Number.parseInt(code, 8)) : (ESCAPES[code] ?? code),
    );
}

export function filesOf(diff: string): FilePatch[] {
  // Not the `m` flag, for which a line also ends at a \r in a file's content.
  return diff.split(/(?<=\n)(?=diff --git )/).flatMap((text) => {
    if (!text) return [];
    const start = text.indexOf('\n@@ ') + 1 || text.length;
    const header = text.slice(0, start);
    const before = nameIn(header, /^--- ("?)a\/(.*)/m) ?? nameIn(header, /^rename from ("?)(.*)/m);
    const after = nameIn(header, /^\+\+\+ ("?)b\/(.*)/m) ?? nameIn(header, /^rename to ("?)(.*)/m);
    const path = after ?? before ?? nameIn(header, /^diff --git .* ("?)b\/(.*)/) ?? '';
    return { path, oldPath: before ?? path, header, body: text.slice(start) };
  });
}

/** Packs items into as few consecutive groups as `room` allows. One that is larger stands alone. */
function packed<T>(items: T[], sizeOf: (item: T) => number, room: number): T[][] {
  const groups: T[][] = [];
  let left = -1;
  for (const item of items) {
    if (sizeOf(item) > left) {
      groups.push([]);
      left = room;
    }
    groups.at(-1)?.push(item);
    left -= sizeOf(item);
  }
  return groups;
}

const lengthOf = ({ length }: string): number => length;

/** A file that is too large by itself goes on in further pieces, each under its header. They end at a hunk if they can. */
function piecesOf({ path, header, body }: FilePatch, length: number): { path: string; text: string }[] {
  const room = Math.max(length - header.length, length / 2);
  const units = body.split(/(?<=\n)(?=@@ )/).flatMap((hunk) => (hunk.length > room ? hunk.split(/(?<=\n)/) : hunk));
  return packed(units, lengthOf, room).map((group) => ({ path, text: header + group.join('') }));
}

export interface Part {
  paths: string[];
  text: string;
}

/** Parts of about `length` characters at most, which together hold every line of the diff. */
export function splitDiff(diff: string, length: number): Part[] {
  const pieces = filesOf(diff).flatMap((file) => piecesOf(file, length));
  return packed(pieces, ({ text }) => text.length, length).map((group) => ({
    paths: [...new Set(group.map(({ path }) => path))],
    text: group.map(({ text }) => text).join(''),
  }));
}

export interface HunkLine {
  text: string;
  isRemoved: boolean;
  isAdded: boolean;
  /** Where it stands after the change, or would. */
  line: number;
}

function hunksOf({ body }: FilePatch): HunkLine[][] {
  return body.split(/(?<=\n)(?=@@ )/).map((hunk) => {
    const [heading = '', ...lines] = hunk.split('\n');
    let line = Math.max(1, Number(/\+(\d+)/.exec(heading)?.[1] ?? 1));
    return lines.flatMap((text) => {
      const [isRemoved, isAdded] = [text.startsWith('-'), text.startsWith('+')];
      return /^[-+ ]/.test(text) ? { text: text.slice(1), isRemoved, isAdded, line: isRemoved ? line : line++ } : [];
    });
  });
}

/** Each hunk as it was before the change. */
export const oldSides = (patch: FilePatch): HunkLine[][] =>
  hunksOf(patch).map((lines) => lines.filter(({ isAdded }) => !isAdded));

export const addedLines = (patch: FilePatch): number[] =>
  hunksOf(patch).flatMap((lines) => lines.filter(({ isAdded }) => isAdded).map(({ line }) => line));
